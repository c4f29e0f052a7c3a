"""Carries rows to a log file on a background thread, so that no run waits for the disk."""

from __future__ import annotations

import logging
import os
import signal
import sqlite3
import sys
import threading
import time
from pathlib import Path
from types import FrameType

from guardpipe.log import tables

BACKLOG_BYTES = 32 * 2**20
PATIENCE_SECONDS = 10.0
"""How long an exit or a flush waits for a locked file."""

_GATHER_SECONDS = 0.05
_QUIET_SECONDS = 60.0
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)

_logger = logging.getLogger("guardpipe.log")
_writers: dict[Path, Writer] = {}

connection_lock = threading.Lock()
"""Held while a connection is open and during a fork: SQLite's locks do not survive one."""


def writer_for(path: Path) -> Writer:
    """Return this process's one writer for the file."""
    return _writers.get(path) or _writers.setdefault(path, Writer(path))


class Writer:
    """A bounded backlog, and a thread that lives only while there is one.

    The thread is no daemon, so every normal exit waits for it. An `atexit` hook would not run in
    a `multiprocessing` worker.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lost = 0
        self._noted = 0  # How many of the lost runs the file knows of.
        self._rows: list[tables.Row] = []
        self._bytes = 0
        self._running = False
        self._lock = threading.RLock()  # A signal handler may need it while its thread has it.
        self._warned: dict[str, float] = {}

    def add(self, row: tables.Row) -> None:
        """Queue the row, or count it as lost if the backlog is full."""
        with self._lock:
            full = self._bytes > BACKLOG_BYTES
            if not full:
                self._rows.append(row)
                self._bytes += _size(row)
            idle, self._running = not self._running, True
        if full:
            self.lose(1, "too many runs are waiting to be written")
        if idle:
            self._start()

    def lose(self, runs: int, why: object) -> None:
        """Count runs that will never be written, and say so."""
        with self._lock:
            self.lost += runs
        self._warn(f"is losing runs: {why}")

    def flush(self, timeout: float = PATIENCE_SECONDS) -> bool:
        """Write the backlog on this thread. False if the file stayed locked."""
        deadline = time.monotonic() + timeout
        while not self._store(timeout):
            if time.monotonic() >= deadline:
                self._warn("is locked by another program; runs are waiting in memory")
                return False
            time.sleep(0.01)
        return True

    def _start(self) -> None:
        main = threading.main_thread()
        if threading.current_thread() is main:
            if not main.is_alive():
                # Inside an `atexit` hook, nothing would wait for a new thread.
                self._work()
                return
            _flush_when_terminated()
        try:
            threading.Thread(target=self._work, name="guardpipe-log", daemon=False).start()
        except RuntimeError:
            self._work()

    def _work(self) -> None:
        while True:
            time.sleep(_GATHER_SECONDS)
            exiting = not threading.main_thread().is_alive()
            if not self.flush(PATIENCE_SECONDS if exiting else 1) and exiting:
                with connection_lock:
                    waiting = len(self._rows)
                    self._forget(waiting)
                self.lose(waiting, "it stayed locked while the program was ending")
            with self._lock:
                if not self._rows:
                    self._running = False
                    return

    def _store(self, timeout: float) -> bool:
        """Write the backlog or lose it, unless the file is locked: then keep it and say False."""
        if not connection_lock.acquire(timeout=timeout):
            return False
        failure = None
        try:
            rows, lost = self._rows[:], self.lost
            try:
                if rows:
                    tables.store(self.path, rows, lost - self._noted)
                    self._noted = lost
            except Exception as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _LOCKED:
                    return False
                failure = error
                with self._lock:
                    self.lost += len(rows)
            self._forget(len(rows))
        finally:
            connection_lock.release()
        if failure:
            self._warn(f"is losing runs: {failure}")
        return True

    def _forget(self, count: int) -> None:
        with self._lock:
            self._bytes -= sum(map(_size, self._rows[:count]))
            del self._rows[:count]

    def _warn(self, trouble: str) -> None:
        now = time.monotonic()
        if now >= self._warned.get(trouble, now):
            self._warned[trouble] = now + _QUIET_SECONDS
            _logger.warning("The log %s %s (%d lost so far).", self.path, trouble, self.lost)


def _size(row: tables.Row) -> int:
    return len(row.columns) + len(row.summary)


def _flush_when_terminated() -> None:
    """In a pool's worker, flush on SIGTERM: that is how `with Pool()` normally ends them."""
    processes = sys.modules.get("multiprocessing")
    in_worker = processes is not None and processes.current_process().daemon
    if in_worker and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _flush_and_die)


def _flush_and_die(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)
    for writer in list(_writers.values()):
        writer.flush()
    signal.raise_signal(number)


def _start_afresh() -> None:
    # The parent writes the rows that the child inherited.
    _writers.clear()
    connection_lock.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=connection_lock.acquire,
        after_in_parent=connection_lock.release,
        after_in_child=_start_afresh,
    )
