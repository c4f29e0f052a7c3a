"""A log that emits OpenTelemetry spans and metrics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from guardpipe.errors import UsageError
from guardpipe.log.records import FIRED, outcome_of, read_tags
from guardpipe.results import RunRecord

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

_SECONDS_BUCKETS = (0.01, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)


class OpenTelemetryLog:
    """Emits a span for each run, and counts runs, firings and tokens.

    No prompt, reply, value, place or reason is exported.

    Args:
        tags: Put on every span and metric as `guardpipe.tag.NAME`.
        tracer_provider: The global one by default.
        meter_provider: The global one by default. Only a log on the global providers pickles.
    """

    def __init__(
        self,
        *,
        tags: Mapping[str, object] | None = None,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
    ) -> None:
        try:
            from opentelemetry import metrics, trace
        except ImportError:
            raise UsageError(
                "OpenTelemetryLog needs the package opentelemetry-api. Install it."
            ) from None
        self.tags = read_tags(tags)
        self._providers = {"tracer_provider": tracer_provider, "meter_provider": meter_provider}
        self._tracer = trace.get_tracer("guardpipe", tracer_provider=tracer_provider)
        self._failed = trace.StatusCode.ERROR
        meter = metrics.get_meter("guardpipe", meter_provider=meter_provider)
        self._runs = meter.create_counter("guardpipe.runs", "{run}", "Runs, by outcome")
        self._firings = meter.create_counter("guardpipe.firings", "{firing}", "Rules' verdicts")
        self._tokens = meter.create_counter("guardpipe.tokens", "{token}", "Tokens spent")
        self._retry_tokens = meter.create_counter(
            "guardpipe.retry_tokens", "{token}", "The part of the tokens spent on asking again"
        )
        self._duration = meter.create_histogram(
            "guardpipe.run.duration",
            "s",
            "How long runs take",
            explicit_bucket_boundaries_advisory=_SECONDS_BUCKETS,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = {"tags": self.tags, **self._providers}
        return partial(type(self), **options), ()

    def write(self, run: RunRecord, /) -> None:
        """Hand the run to the SDK. Its batching processors keep the export off this thread."""
        labels = {
            "guardpipe.pipeline": run.pipeline,
            "guardpipe.section": run.section,
            "guardpipe.verb": run.verb,
            "gen_ai.request.model": run.model,
            **{f"guardpipe.tag.{key}": value for key, value in self.tags.items()},
        }
        labels = {key: value for key, value in labels.items() if value}
        ending = {**labels, "guardpipe.outcome": outcome_of(run)}
        if run.error:
            ending["error.type"] = run.error
        usage = run.usage
        span = self._tracer.start_span(
            f"invoke_workflow {run.pipeline}",
            start_time=round(run.started * 1e9),
            attributes={
                **ending,
                "gen_ai.operation.name": "invoke_workflow",
                "gen_ai.usage.input_tokens": usage.input_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
                "guardpipe.retry_tokens": usage.retry_tokens,
                "guardpipe.attempts": run.attempts,
            },
        )
        ended = round((run.started + run.seconds) * 1e9)
        verdicts = Counter((f.rule, f.kind, f.outcome, f.cause) for f in run.firings)
        for (rule, kind, outcome, cause), count in verdicts.items():
            verdict = {"guardpipe.rule": rule, "guardpipe.kind": kind, "guardpipe.outcome": outcome}
            if cause:
                verdict["guardpipe.cause"] = cause
            self._firings.add(count, labels | verdict)
            if outcome in FIRED:
                span.add_event("guardpipe.firing", {**verdict, "guardpipe.count": count}, ended)
        if run.error:
            span.set_status(self._failed)
        span.end(ended)
        self._runs.add(1, ending)
        self._duration.record(run.seconds, ending)
        self._tokens.add(usage.input_tokens, labels | {"gen_ai.token.type": "input"})
        self._tokens.add(usage.output_tokens, labels | {"gen_ai.token.type": "output"})
        self._retry_tokens.add(usage.retry_tokens, labels)
