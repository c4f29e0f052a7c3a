"""Run `Sections` as asyncio tasks. The sync verbs drive the same code on the background loop."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import perf_counter
from typing import Any, Self, TypeAlias

from attrs import evolve

from guardpipe.errors import ModelError, UsageError
from guardpipe.models import as_model
from guardpipe.pipeline import in_hand, threads
from guardpipe.pipeline.binding import NO_CONTEXT, ContextFunction, Function
from guardpipe.pipeline.budget import Budget, LimitReached, enclosing
from guardpipe.pipeline.display import Display
from guardpipe.pipeline.driver import Done, Driver, Flow
from guardpipe.pipeline.run import Run
from guardpipe.pipeline.sections import (
    Section,
    SectionEvent,
    SectionResult,
    Sections,
    SectionsResult,
)
from guardpipe.pipeline.writing import Writing
from guardpipe.results import Problem, Result

SectionsEvent: TypeAlias = SectionEvent | SectionResult | SectionsResult


class _Part:
    """One section on its way to a result. It has passed so far if it has no problems."""

    def __init__(self, name: str, section: Section) -> None:
        self.name, self.section = name, section
        self.run = Run(section.pipeline._book, "verify" if section.build else "run", None, name)
        self.result: Result[Any] = Result(None)
        self.error: Exception | None = None

    def fail(self, error: Exception) -> None:
        if isinstance(error, UsageError) or (isinstance(error, ModelError) and error.is_auth):
            raise error
        if isinstance(error, LimitReached):
            self.refuse(self.run.refuse("limit", [error.problem]))
        else:
            self.error = error
            self.refuse([Problem(f"{type(error).__name__}: {error}", "", "error")])

    def refuse(self, problems: list[Problem]) -> None:
        self.result = Result(None, tuple(problems))

    def final(self) -> SectionResult:
        run, ok = self.run, self.result.ok
        run.report(ok, type(self.error).__name__ if self.error else "")
        result = evolve(self.result, firings=tuple(run.firings), usage=run.budget.usage)
        return SectionResult(self.name, result, None if ok else self.section.notice, self.error)


class Fanout:
    """One run of a `Sections`. `early` is `None` when nobody reads the sections' own events."""

    def __init__(
        self, sections: Sections, model: Any, context: Any, early: bool | None, is_async: bool
    ) -> None:
        self._sections, self._steps = sections._sections, sections._steps
        asks = any(section.build is None for section in self._sections.values())
        self._model = as_model(model) if asks else None
        self._context, self._early, self._is_async = context, early, is_async
        self._limits = sections._limits
        self._slots = asyncio.Semaphore(sections._concurrency)
        for step, _ in self._steps:
            step.require(context)
        self._parts: dict[str, _Part] = {}
        self._written: dict[str, Awaitable[None]] = {}
        self._settled: dict[str, Awaitable[None]] = {}
        self._finals: dict[str, asyncio.Task[SectionResult]] = {}
        self.emit: Callable[[SectionsEvent], None]

    async def run(self) -> SectionsResult:
        self._budget = budget = Budget.for_run(self._limits)
        enclosing.set(budget)
        try:
            async with asyncio.TaskGroup() as tasks:
                for name in self._sections:
                    self._written[name] = self._settled[name] = tasks.create_task(self._write(name))
                for step, names in self._steps:
                    waits = [self._settled[name] for name in names]
                    task = tasks.create_task(self._settle(step, names, waits))
                    self._settled.update(dict.fromkeys(names, task))
                for name in self._sections:
                    self._finals[name] = tasks.create_task(self._deliver(name))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        finally:
            budget.close()
        return SectionsResult(
            {name: task.result() for name, task in self._finals.items()}, budget.usage
        )

    async def _write(self, name: str) -> None:
        section = self._sections[name]
        for needed in section.needs:
            # A step across both sections has to wait for this one, so this one cannot wait for it.
            await (self._written if name in self._behind(needed, set()) else self._settled)[needed]
        async with self._slots:
            part = self._parts[name] = _Part(name, section)
            if self._lacks_needs(part):
                return
            try:
                part.result = await self._drive(self._flow(part), name)
            except Exception as error:
                part.fail(error)

    def _flow(self, part: _Part) -> Flow[Result[Any]]:
        run, section = part.run, part.section
        earlier = {name: copy.deepcopy(self._parts[name].result.value) for name in section.needs}
        given = None if self._context is NO_CONTEXT else self._context

        def make(function: Any) -> Flow[Any]:
            if not callable(function):
                return function
            return (yield from Function(function, "function").call(run.budget, given, earlier))

        run.context = (yield from make(section.context)) if section.context else self._context
        run.book.require_context(run.context)
        is_held = not self._early and any(part.name in names for _, names in self._steps)
        if self._early is not None and not is_held:
            run.display = Display(run, self._early)
        if section.build:
            work = in_hand.verify(run, (yield from make(section.build)))
        else:
            prompt = yield from make(section.prompt)
            work = Writing(run, self._model, prompt, self._is_async).flow()
        return (yield from run.conclude(work))

    async def _settle(
        self, step: ContextFunction, names: list[str], waits: list[Awaitable[None]]
    ) -> None:
        for wait in waits:
            await wait
        parts = [self._parts[name] for name in names if self._parts[name].result.ok]
        if not parts:
            return
        values, start = {p.name: copy.deepcopy(p.result.value) for p in parts}, perf_counter()
        # Sections that passed in time are not lost to one that used up the deadline.
        budget = Budget(self._limits, None) if self._budget.seconds_left() <= 0 else self._budget
        try:
            settled = await self._drive(step.apply(budget, values, self._context))
            if not isinstance(settled, dict) or settled.keys() != {part.name for part in parts}:
                raise UsageError(f"{step} must return a dict of the sections that it was given.")
        except Exception as error:
            # A step is never skipped, so nothing that it should have seen may be shown.
            for part in parts:
                part.fail(error)
            return
        seconds = (perf_counter() - start) / len(parts)
        for part in parts:
            try:
                await self._drive(self._recheck(part, step, settled[part.name], seconds, budget))
            except Exception as error:
                part.fail(error)

    def _recheck(
        self, part: _Part, step: ContextFunction, value: Any, seconds: float, budget: Budget
    ) -> Flow[None]:
        run, before = part.run, part.result.value
        outcome = run.outcome(run.form.snapshot(before), value)
        run.rules += ((step.name, "step"),)
        run.fire(step.name, "step", outcome, seconds=seconds)
        # The step may have put one object in several sections.
        (value, problems), refusals = yield from run.trial(before, copy.deepcopy(value), budget)
        run.firings += refusals
        part.result = Result(None, tuple(problems)) if problems else Result(value)

    async def _deliver(self, name: str) -> SectionResult:
        await self._settled[name]
        part = self._parts[name]
        for needed in part.section.needs:
            await self._finals[needed]
        if part.result.ok:
            self._lacks_needs(part)
        final = part.final()
        self.emit(final)
        return final

    def _lacks_needs(self, part: _Part) -> bool:
        """Degrade a section if one that it needs has degraded."""
        failed = [needed for needed in part.section.needs if not self._parts[needed].result.ok]
        if failed:
            part.refuse([Problem(f"It needs {failed[0]!r}, which degraded.", "", "needs")])
        return bool(failed)

    async def _drive(self, flow: Flow[Any], name: str = "") -> Any:
        driver = Driver(flow)
        while not isinstance(step := await driver.aadvance(), Done):
            self.emit(SectionEvent(name, step))
        return step.unwrap()

    def _behind(self, name: str, found: set[str]) -> set[str]:
        """The sections that must be written before this one can be final."""
        if name not in found:
            found.add(name)
            together = [other for _, names in self._steps if name in names for other in names]
            for other in [*self._sections[name].needs, *together]:
                self._behind(other, found)
        return found


class AsyncSectionsStream:
    """The events of a `Sections` run. Leaving the `async with` block stops every section."""

    def __init__(self, fanout: Fanout) -> None:
        self._fanout = fanout
        self._events: asyncio.Queue[SectionsEvent | None] = asyncio.Queue()
        self._task: asyncio.Task[SectionsResult] | None = None
        self._is_over = False
        fanout.emit = self._events.put_nowait

    @property
    def result(self) -> SectionsResult:
        """The result, once every event has been read."""
        if self._task is None or not self._task.done() or self._task.cancelled():
            raise UsageError("The stream has no result yet. Read its events to the end first.")
        return self._task.result()

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._fanout.run())
        self._task.add_done_callback(lambda _: self._events.put_nowait(None))
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
            with suppress(asyncio.CancelledError):
                self._task.exception()  # Raised by `__anext__` if the caller read that far.

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SectionsEvent:
        if self._task is None:
            raise UsageError("Read a stream inside its `with` block, which stops the sections.")
        if self._is_over:
            raise StopAsyncIteration
        event = await self._events.get()
        self._is_over = event is None
        return event or self.result


class SectionsStream:
    """The same as `AsyncSectionsStream`, for `with` and `for`."""

    def __init__(self, stream: AsyncSectionsStream) -> None:
        self._stream = stream

    @property
    def result(self) -> SectionsResult:
        """The result, once every event has been read."""
        return self._stream.result

    def __enter__(self) -> Self:
        threads.on_loop(self._stream.__aenter__()).result()
        return self

    def __exit__(self, *exception: object) -> None:
        threads.on_loop(self._stream.__aexit__()).result()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> SectionsEvent:
        try:
            return threads.on_loop(self._stream.__anext__()).result()
        except StopAsyncIteration:
            raise StopIteration from None
