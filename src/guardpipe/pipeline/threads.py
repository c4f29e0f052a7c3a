"""Worker threads and a background event loop. All are daemons: a hung rule never delays exit."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Coroutine
from contextvars import ContextVar, copy_context
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")
_Job = tuple[Callable[[], None], Callable[[], None]]

_IDLE_SECONDS = 1.0

_idle: list[SimpleQueue[_Job]] = []
_loops: dict[int, AbstractEventLoop] = {}
# Code on one background loop that makes a sync call needs the next loop, or it would deadlock.
_loop_depth: ContextVar[int] = ContextVar("guardpipe_loop_depth", default=0)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_loops.clear)


def on_worker(work: Callable[[], None], then: Callable[[], None]) -> None:
    """Call two functions that never raise, on a free thread, in the caller's context."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="guardpipe-worker", daemon=True).start()
    context = copy_context()
    inbox.put((lambda: context.run(work), then))


def _serve(inbox: SimpleQueue[_Job]) -> None:
    while True:
        try:
            work, then = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            try:
                return _idle.remove(inbox)
            except ValueError:
                continue  # Just claimed; its job is on the way.
        work()
        _idle.append(inbox)
        then()
        del work, then


def _daemon_executor() -> ThreadPoolExecutor:
    """For `asyncio.to_thread`. The standard pool is small, and is waited for at exit."""
    from concurrent.futures import Future, ThreadPoolExecutor

    class Executor(ThreadPoolExecutor):
        def submit(self, function: Callable[..., T], /, *args: Any, **options: Any) -> Future[T]:
            future: Future[T] = Future()

            def work() -> None:
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function(*args, **options))
                    except BaseException as error:
                        future.set_exception(error)

            on_worker(work, then=lambda: None)
            return future

    return Executor()


def on_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Start a coroutine on the background loop, which lasts, as async clients are tied to one."""
    import asyncio

    depth = _loop_depth.get()
    if depth not in _loops:
        loop = asyncio.new_event_loop()
        loop.set_default_executor(_daemon_executor())
        if _loops.setdefault(depth, loop) is loop:
            threading.Thread(target=loop.run_forever, name="guardpipe-loop", daemon=True).start()
        else:
            loop.close()
    token = _loop_depth.set(depth + 1)
    try:
        return asyncio.run_coroutine_threadsafe(coroutine, _loops[depth])
    finally:
        _loop_depth.reset(token)
