"""Time every feature at three sizes, then measure memory and the commands' start-up."""

import argparse
import gc
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import tables
from benchmarks.wide import commands, core, memory, rules, tools, trip
from benchmarks.wide.inputs import Workload
from benchmarks.worker import WrongResult, timed

WORKLOADS = core.WORKLOADS | rules.WORKLOADS | tools.WORKLOADS | trip.WORKLOADS
_REPORTS = {
    "peak memory": memory.print_peaks,
    "memory over runs": memory.print_growth,
    "commands": commands.print_times,
}
_SCALES = (1, 10, 100)
_SAMPLE_SECONDS = 0.15
_TOO_SLOW_TO_SCALE = 2
_STEEP = 20


def measure(name: str, workload: Workload, scale: int) -> float:
    """Return the median CPU seconds. A first run is left out, unless it is slow."""
    # The collector's full passes would otherwise charge it for all that other workloads imported.
    gc.collect()
    gc.freeze()
    with TemporaryDirectory() as folder:
        work = workload(scale, Path(folder))
        times: list[float] = []
        while len(times) < 3 or sum(times[1:]) < _SAMPLE_SECONDS:
            seconds, is_right = timed(work, is_async=False)
            if not is_right:
                raise WrongResult(f"{name} gave the wrong result at {scale}×.")
            if seconds > _TOO_SLOW_TO_SCALE:
                return seconds
            times.append(seconds)
    return median(times[1:])


def _print_row(name: str) -> None:
    times: list[float] = []
    for scale in _SCALES:
        if not times or times[-1] < _TOO_SLOW_TO_SCALE:
            times.append(measure(name, WORKLOADS[name], scale))
    cells = [tables.figure(1000 * seconds) for seconds in times]
    cells += ["not run"] * (len(_SCALES) - len(times))
    growth = times[-1] / times[-2] if len(times) > 1 else 0
    tables.row(name, *cells, f"**{growth:.0f}**" if growth > _STEEP else f"{growth:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("rows", nargs="*", help="words in the names of the rows or tables to run")
    names = tables.chosen([*WORKLOADS, *_REPORTS], parser.parse_args().rows)
    print(tables.machine())
    if rows := [name for name in names if name in WORKLOADS]:
        tables.heading("CPU ms", *(f"{scale}×" for scale in _SCALES), "Last growth")
    for name in rows:
        _print_row(name)
    for name in filter(_REPORTS.__contains__, names):
        with TemporaryDirectory() as folder:
            _REPORTS[name](Path(folder))


if __name__ == "__main__":
    main()
