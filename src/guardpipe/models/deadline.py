"""A run's deadline, as an HTTP time-out."""

from __future__ import annotations

import time
from typing import Any

import httpx2


def _capped(phase: str) -> Any:
    def seconds(self: Deadline) -> float:
        own: float | None = getattr(self.own, phase, self.own)
        return self._left() if own is None else min(own, self._left())

    return property(seconds)


class Deadline(httpx2.Timeout):
    """The client's `own` time-outs, each cut to the time that is left whenever it is read.

    With fixed numbers, each of the SDK's retries would get the run's whole time again.
    """

    connect = _capped("connect")
    read = _capped("read")
    write = _capped("write")
    pool = _capped("pool")

    def __init__(self, own: Any, end: float) -> None:
        self.own = own
        self._end = end

    def _left(self) -> float:
        """Return the seconds left, or raise `TimeoutError` if there are none."""
        left = self._end - time.monotonic()
        if left <= 0:
            raise TimeoutError("the run's time was up")
        return left
