"""Time one library inside its own environment.

Each line of input names a case, and gets a line of JSON: the CPU seconds of some runs, or `null` if
the library has no such form. Imports stay inside functions, so that a cold start pays for its own.
"""

import atexit
import importlib
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from benchmarks import itinerary
from benchmarks.cases import CASES, THREADS, Case

LIMIT_SECONDS = 10
PAST_THE_LIMIT = 3
_SAMPLE_SECONDS = 0.05

Work = Callable[[], Any]


class WrongResult(Exception):
    """A library did not do the work that it is being timed on."""


def prepare(library: str, case: Case, text: str) -> Work | None:
    """Return the work of `case.calls` calls, which gives a list of their results."""
    call = _one_call(library, case, text)
    if call is None:
        return None
    if case.is_async:
        return partial(_gather if case.calls > 1 else _await, call, case.calls)
    return partial(_on_threads, call, case.calls) if case.calls > 1 else lambda: [call()]


def _one_call(library: str, case: Case, text: str) -> Work | None:
    module = importlib.import_module(f"benchmarks.libraries.{library}")
    method = f"a{case.verb}" if case.is_async else case.verb
    if case.verb == "parse":
        return partial(getattr(module, method), text) if hasattr(module, method) else None

    from benchmarks import server

    kind = module.Library
    if case.verb == "stream" and hasattr(kind, "streamed_list"):
        text = text.replace("days", kind.streamed_list, 1)
    instance = kind(server.client(text, case.is_async or hasattr(kind, "needs_async_client")))
    # What follows the underscore is a form of guardpipe's. The others do their usual call.
    return getattr(instance, method, None) or getattr(instance, method.partition("_")[0], None)


async def _await(call: Work, calls: int) -> list[Any]:
    return [await call()]


async def _gather(call: Work, calls: int) -> list[Any]:
    import asyncio

    return await asyncio.gather(*(call() for _ in range(calls)))


def _on_threads(call: Work, calls: int) -> list[Any]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda _: call(), range(calls)))


@cache
def _loop() -> Any:
    import asyncio

    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop


def timed(work: Work, is_async: bool) -> tuple[float, Any]:
    """Return the CPU seconds of all threads, and the result. Starting the loop is not counted."""

    async def on_loop() -> tuple[float, Any]:
        start = time.process_time()
        result = await work()
        return time.process_time() - start, result

    if is_async:
        outcome: tuple[float, Any] = _loop().run_until_complete(on_loop())
        return outcome
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def check(results: list[Any], case: Case) -> None:
    """Raise unless every call gave every day, unchanged."""
    from pydantic_core import to_jsonable_python

    if to_jsonable_python(results) != [_expected(case.days)] * case.calls:
        raise WrongResult(f"{case.title}: the days are not those of the reply.")


@cache
def _expected(days: int) -> Any:
    return json.loads(itinerary.reply(days))["days"]


def check_refusal(work: Work, is_async: bool) -> None:
    """Raise unless the work, on a reply with a bad day, fails for the check's reason."""
    import traceback

    try:
        timed(work, is_async)
    except Exception as error:
        if itinerary.OVERLAP in "".join(traceback.format_exception(error)):
            return
        raise
    raise WrongResult("A bad day was let through.")


@cache
def _checked_work(library: str, case: Case) -> Work | None:
    if bad := prepare(library, case._replace(calls=1), itinerary.reply(bad=itinerary.DAYS - 1)):
        check_refusal(bad, case.is_async)
    return prepare(library, case, itinerary.reply(case.days))


@contextmanager
def _limited() -> Iterator[None]:
    """End the process at the CPU limit. Linux's own CPU timers would make the clock coarse."""
    deadline = time.process_time() + LIMIT_SECONDS

    def look(*_: object) -> None:
        if time.process_time() > deadline:
            os._exit(PAST_THE_LIMIT)

    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, LIMIT_SECONDS, 0.2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def sample(library: str, case: Case) -> list[float] | None:
    if case.is_first:
        work = prepare(library, case, itinerary.reply(case.days))
        if work is None:
            return None
        results, seconds = work(), time.process_time()
        check(results, case)
        return [seconds]
    work = _checked_work(library, case)
    if work is None:
        return None
    times: list[float] = []
    while sum(times) < _SAMPLE_SECONDS:
        with _limited():
            seconds, results = timed(work, case.is_async)
        check(results, case)
        times.append(seconds)
    return times


def main(library: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    attempts = []

    def refuse(*arguments: Any, **options: Any) -> Any:
        attempts.append(arguments)
        raise OSError("A benchmark uses no network.")

    socket.getaddrinfo = socket.socket.connect = socket.socket.connect_ex = refuse  # type: ignore[method-assign]
    for line in sys.stdin:
        times = sample(library, CASES[line.strip()])
        if attempts:
            raise WrongResult(f"{library} tried to reach the network: {attempts[0]}")
        print(json.dumps(times), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
