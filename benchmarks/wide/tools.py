"""The logs, the report, batches, and record and replay."""

import itertools
from functools import partial
from pathlib import Path

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

from benchmarks.wide.inputs import CHECKED, PLAIN, Replies, Work, Workload, as_text, inbox, prose
from guardpipe.batch import run_batch
from guardpipe.log import OpenTelemetryLog, SQLiteLog
from guardpipe.log.report import read_report
from guardpipe.log.report.page import render
from guardpipe.results import Log
from guardpipe.testing import record, replay

_RUNS = 50
_REPLY = as_text(inbox(5))


def _parse_all(log: Log | None, scale: int) -> bool:
    pipeline = CHECKED.replace(log=log)
    return all(pipeline.parse(_REPLY).ok for _ in range(_RUNS * scale))


def _sqlite(scale: int, folder: Path) -> Work:
    log = SQLiteLog(folder / "runs.db")

    def work() -> bool:
        is_right = _parse_all(log, scale)
        log.flush()
        return is_right

    return work


def _telemetry(scale: int, folder: Path) -> Work:
    meters = MeterProvider([InMemoryMetricReader()])
    log = OpenTelemetryLog(tracer_provider=TracerProvider(), meter_provider=meters)
    return lambda: _parse_all(log, scale)


def _report(scale: int, folder: Path) -> Work:
    _sqlite(scale, folder)()

    def work() -> bool:
        report = read_report(folder / "runs.db")
        return report["runs"] == _RUNS * scale and f"{_RUNS * scale:,}" in render(report)

    return work


def _prompts(count: int) -> list[str]:
    return [f"{number}. {prose(3, number)}" for number in range(count)]


def _batch(scale: int, folder: Path) -> Work:
    source, turns = folder / "prompts.jsonl", itertools.count()
    source.write_text("\n".join(map(as_text, _prompts(_RUNS * scale))), encoding="utf-8")
    model = Replies(_REPLY)
    return lambda: run_batch(PLAIN, model, source, folder / f"{next(turns)}").ok == _RUNS * scale


def _replay(addition: str, scale: int, folder: Path) -> Work:
    path, prompts = folder / "recording.jsonl", _prompts(5 * scale)
    recorder = record(Replies(_REPLY), path)
    for prompt in prompts:
        PLAIN.run(recorder, prompt)

    def work() -> bool:
        model = replay(path)
        return all(PLAIN.run(model, prompt + addition).ok for prompt in prompts)

    return work


WORKLOADS: dict[str, Workload] = {
    "50 runs, no log": lambda scale, folder: lambda: _parse_all(None, scale),
    "50 runs, `SQLiteLog`": _sqlite,
    "50 runs, `OpenTelemetryLog`": _telemetry,
    "the report and its page, 50 runs": _report,
    "a batch of 50": _batch,
    "replay, 5 calls": partial(_replay, ""),
    "replay, 5 calls, each prompt reworded": partial(_replay, " Be brief."),
}
