"""Bounded concurrency for a batch, and when to give up."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from attrs import evolve

from guardpipe.batch.prompts import Job
from guardpipe.batch.rows import Progress
from guardpipe.errors import ModelError

_FAILURES_IN_A_ROW = 20


class Workers:
    """Threads that take one job at a time, and write its row the moment that it is done."""

    def __init__(
        self,
        jobs: Iterator[Job],
        answer: Callable[[Job], dict[str, Any]],
        file: BinaryIO,
        progress: Progress,
        on_progress: Callable[[Progress], object],
    ) -> None:
        self._jobs, self._answer, self._file = jobs, answer, file
        self._progress, self._on_progress = progress, on_progress
        self._lock = threading.Lock()
        self._error: BaseException | None = None
        self._streak = 0
        self._taking = self._writing = True

    def run(self, concurrency: int) -> Progress:
        self._on_progress(self._progress)
        # Daemons, so that Ctrl-C does not wait for the replies under way.
        count = min(concurrency, self._left())
        threads = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        finally:
            with self._lock:
                self._taking = self._writing = False
        if self._error:
            self._error.add_note(
                f"{self._left()} of {self._progress.total} prompts have no row in "
                f"{self._file.name} yet. Run the batch again to do only those."
            )
            raise self._error
        return self._progress

    def _left(self) -> int:
        return self._progress.total - self._progress.ok - self._progress.refused

    def _work(self) -> None:
        try:
            while job := self._take():
                try:
                    row = self._answer(job)
                    text = json.dumps(row)
                except Exception as error:
                    self._fail(job, error)
                else:
                    self._write(text, row["ok"])
        except BaseException as error:
            self._error, self._taking = error, False

    def _take(self) -> Job | None:
        with self._lock:
            return next(self._jobs, None) if self._taking else None

    def _write(self, text: str, ok: bool) -> None:
        with self._lock:
            if self._writing:
                # Stays off if the write fails, so that only the last line can be torn.
                self._writing = False
                self._file.write(f"{text}\n".encode())
                self._file.flush()
                self._writing, self._streak = True, 0
                self._count("ok" if ok else "refused")

    def _fail(self, job: Job, error: Exception) -> None:
        status = error.status if isinstance(error, ModelError) else None
        with self._lock:
            if self._error is None:
                error.add_note(f"This was at line {job.line} of the prompts.")
                self._error = error
            # These blame one prompt. A run of such prompts must not bar the way to the rest.
            self._streak += status not in (400, 413, 422)
            if self._streak >= _FAILURES_IN_A_ROW or (
                isinstance(error, ModelError) and error.is_auth
            ):
                self._taking = False
            self._count("failed")

    def _count(self, name: str) -> None:
        self._progress = evolve(self._progress, **{name: getattr(self._progress, name) + 1})
        if self._writing:
            self._on_progress(self._progress)
