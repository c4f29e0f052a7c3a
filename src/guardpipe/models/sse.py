"""Server-sent events, from bytes to JSON."""

from __future__ import annotations

import json
from typing import Any

import jiter


def parse_json(data: bytes) -> Any:
    try:
        return jiter.from_json(data, cache_mode="keys")
    except ValueError:
        return json.loads(data)  # It also reads half a surrogate pair, which a delta may hold.


class EventReader:
    """Takes a stream's bytes, cut anywhere, and gives the JSON data of each whole event."""

    def __init__(self) -> None:
        self.pending = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        is_one_line = not self.pending and data.find(b"\n") == len(data) - 2
        if is_one_line and data.startswith(b"data: {") and data.endswith(b"}\n\n"):
            return [parse_json(data[6:])]  # On a live stream, most reads are one such event.
        searched = max(len(self.pending) - 1, 0)
        self.pending += data.replace(b"\r", b"")
        end = self.pending.rfind(b"\n\n", searched)
        if end < 0:
            return []
        events = bytes(self.pending[:end]).split(b"\n\n")
        del self.pending[: end + 2]
        return [parse_json(data) for data in map(_data, events) if data not in (b"", b"[DONE]")]

    def close(self) -> list[Any]:
        """Give a last event that lacks its blank line, unless it was cut short."""
        try:
            return self.feed(b"\n\n")
        except ValueError:
            return []


def _data(event: bytes) -> bytes:
    if event.startswith(b"data: {") and b"\n" not in event:
        return event[6:]
    return b"\n".join([line[5:] for line in event.split(b"\n") if line[:5] == b"data:"]).strip()
