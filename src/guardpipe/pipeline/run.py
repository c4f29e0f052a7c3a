"""What every verb does round its own work: limits, repairs, the result and the log."""

from __future__ import annotations

import copy
import logging
import time
from typing import Any, Literal

import jiter

from guardpipe.errors import UsageError
from guardpipe.formats.format import Format
from guardpipe.formats.pardons import Original
from guardpipe.pipeline.budget import Budget, LimitReached
from guardpipe.pipeline.display import Display
from guardpipe.pipeline.driver import Flow
from guardpipe.pipeline.guard import Guard, Verdict
from guardpipe.pipeline.repairing import try_repair
from guardpipe.pipeline.rulebook import Rulebook
from guardpipe.replies.loading import Loaded, load
from guardpipe.replies.reader import Load, read_json, read_text
from guardpipe.replies.syntax import Decoded, Unreadable
from guardpipe.results import Problem, Result, RunRecord, Usage

Verb = Literal["run", "edit", "parse", "verify"]

logger = logging.getLogger("guardpipe")
logger.addHandler(logging.NullHandler())

_LEVELS = {"changed": logging.INFO, "refused": logging.INFO, "dropped": logging.WARNING}


class Run(Guard):
    """One call of a verb.

    Attributes:
        display: Present if someone is reading the run's events.
        draft: The last reply's text.
        usage: What this run's own calls spent; the budget also counts nested runs.
    """

    def __init__(self, book: Rulebook, verb: Verb, context: Any, section: str = "") -> None:
        book.require_context(context)
        super().__init__(book, context, Budget.for_run(book.limits))
        self.verb = verb
        self.rules = book.rules
        self.section = section
        self.display: Display | None = None
        self.draft: str | None = None
        self.model_name = ""
        self.usage = self.budget.usage
        self._started = time.time(), time.perf_counter()

    def finish(self, work: Flow[Verdict]) -> Flow[Result[Any]]:
        """Conclude a verb's work, and report it however it ends."""
        try:
            result = yield from self.conclude(work)
        except BaseException as error:
            self.report(ok=False, error=type(error).__name__)
            raise
        self.report(result.ok)
        return result

    def conclude(self, work: Flow[Verdict]) -> Flow[Result[Any]]:
        """Do a verb's work, and repair its value if that passed."""
        try:
            value, problems = yield from self._repaired(work)
            if problems and self.display:
                yield from self.display.withdraw()
        except BaseException as error:
            self.budget.abandon()
            if isinstance(error, Exception) and self.display:
                yield from self.display.withdraw()
            raise
        self.budget.close()
        firings, usage = tuple(self.firings), self.budget.usage
        if problems:
            return Result(None, tuple(problems), self.draft, firings, usage)
        return Result(value, (), None, firings, usage)

    def parse(self, text: str, finished: bool) -> Flow[Verdict]:
        if not isinstance(text, str):
            raise UsageError(
                f"parse takes a str, not {type(text).__name__}. For a value, use verify."
            )
        limit = self.book.limits.reply_bytes
        if len(text) > limit or byte_size(text) > limit:
            raise too_large(limit)
        self.draft = text
        if not finished:
            return Verdict(None, self.refuse("model", [CUT_OFF]))
        loaded = self.read(text, self.load)
        if loaded.problems:
            return Verdict(None, loaded.problems)
        return (yield from self.whole(loaded.value, self.reloader(loaded.data)))

    def verify(self, given: Any) -> Flow[Verdict]:
        value, problems = self.adopt(given)
        if problems:
            return Verdict(None, self.refuse("schema", problems))
        self.fire("schema", "schema", "passed")
        return (yield from self.whole(value, lambda: self.adopt(given).value))

    def adopt(self, given: Any) -> Verdict:
        """Copy a value in hand, or make one of its JSON data, and mend nothing."""
        try:
            problems = self.form.judge(given, None)
            if not problems:
                return Verdict(copy.deepcopy(given), [])
            raw = _as_json(given)
        except RecursionError:
            too_deep = Problem("The value's nesting is too deep, or circular.", rule="schema")
            return Verdict(None, [too_deep])
        return (
            Verdict(*self.form.validate(raw, (), strict=True)) if raw else Verdict(None, problems)
        )

    def adopt_unjudged(self, given: Any) -> Any:
        """Like `adopt`, but keep a value of the right kind even if its type has a fault to find."""
        value, problems = self.adopt(given)
        is_data = isinstance(given, dict | list) and not self.form.holds_data
        if problems and (is_data or any(not problem.at for problem in problems)):
            raise UsageError(f"The value to edit does not fit the pipeline's output: {problems[0]}")
        return copy.deepcopy(given) if problems else value

    def load(self, decoded: Decoded) -> Loaded:
        # A reply may hold a great many fragments to try.
        if self.budget.seconds_left() <= 0:
            raise self.budget.out_of_time()
        return load(self.form, decoded, self.book.limits.nesting)

    def reloader(self, data: Any) -> Original:
        """Give the value that this data made, as it was before any step touched it."""
        return lambda: self.load(Decoded(data)).value

    def read(
        self, text: str, load: Load, form: Format | None = None, is_part: bool = False
    ) -> Loaded:
        """Read a whole reply, and record how that went. Unreadable text has no `data`."""
        start = time.perf_counter()
        try:
            nesting = self.book.limits.nesting
            loaded = (
                read_text(text)
                if self.book.is_text
                else read_json(text, form or self.form, load, nesting)
            )
        except Unreadable as error:
            return Loaded(None, UNREAD, self.refuse("reading", [error.problem]), [])
        return self.record(loaded, time.perf_counter() - start, is_part)

    def record(self, loaded: Loaded, seconds: float = 0.0, is_part: bool = False) -> Loaded:
        for mending in loaded.mendings:
            self.fire(mending.rule, "reading", "changed", mending.at)
        if loaded.problems:
            self.refuse("schema", loaded.problems)
        elif not is_part:
            self.fire("schema", "schema", "passed", seconds=seconds)
        return loaded

    def charge(self, usage: Usage) -> None:
        self.usage += usage
        self.budget.charge(usage)

    def _repaired(self, work: Flow[Verdict]) -> Flow[Verdict]:
        try:
            value, problems = yield from work
        except LimitReached as limit:
            return Verdict(None, self.refuse("limit", [limit.problem]))
        if problems:
            return Verdict(value, problems)
        if self.display:
            yield from self.display.show_all(value)
        for repair in self.book.repairs:
            value, event = yield from try_repair(self, repair, value)
            if self.display:
                yield event
                yield from self.display.show_all(value)
        return Verdict(value, [])

    def report(self, ok: bool, error: str = "") -> None:
        """Tell `logging` and the log. Reasons may quote users' data, so `logging` gets none."""
        book = self.book
        if book.repairs or logger.isEnabledFor(logging.INFO):
            for firing in self.firings:
                level = _LEVELS.get(firing.outcome, logging.DEBUG)
                cause = f" ({firing.cause})" if firing.cause else ""
                words = (book.name, firing.kind, firing.rule, firing.outcome, cause, firing.attempt)
                logger.log(level, "%s: %s %s %s%s, attempt %d", *words)
        if book.log is None:
            return
        record = RunRecord(
            pipeline=book.name,
            section=self.section,
            verb=self.verb,
            model=self.model_name,
            started=self._started[0],
            seconds=time.perf_counter() - self._started[1],
            ok=ok,
            error=error,
            attempts=self.attempt,
            rules=self.rules,
            firings=tuple(self.firings),
            usage=self.usage,
        )
        try:
            book.log.write(record)
        except Exception:
            logger.exception("%s: the log failed to take a run", book.name)


UNREAD: Any = object()
CUT_OFF = Problem("The reply was cut off before the model finished.", "", "no_finish")


def _as_json(value: Any) -> bytes | None:
    """The text of a value that is plain JSON data."""
    try:
        raw = jiter.to_json(value, allow_inf_nan=False)
    except (TypeError, ValueError):
        return None
    return raw if jiter.from_json(raw) == value else None


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def too_large(limit: int) -> LimitReached:
    return LimitReached("reply_bytes", f"The reply's size is over the limit of {limit:,} bytes.")
