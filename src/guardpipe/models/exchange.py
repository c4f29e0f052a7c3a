"""One request to a hosted model and its reply, apart from the I/O."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import jiter

from guardpipe.errors import ModelError
from guardpipe.models.protocol import Finish, FinishReason, ReplyTooLarge, Request
from guardpipe.models.sse import EventReader, parse_json
from guardpipe.results import Usage

# The runner limits a reply's text, but cannot see a body or an event until it has ended.
# Either is larger than its text by its escapes, and by whatever else it holds.
_ESCAPES = 2
_ENVELOPE_BYTES = 1_000_000


class Reader(ABC):
    """Gathers one reply from a provider's JSON, whole or event by event."""

    reasons: ClassVar[Mapping[str, FinishReason]]

    def __init__(self) -> None:
        self.reason = ""
        self.refusal = ""
        self.usage: Usage | None = None

    @abstractmethod
    def whole(self, body: Any) -> str:
        """Return the text of a reply that was not streamed."""

    @abstractmethod
    def event(self, event: Any) -> str:
        """Return the text that one event adds."""

    def finish(self) -> Finish:
        if self.refusal:
            return Finish("refusal", self.usage, self.refusal)
        reason = self.reasons.get(self.reason, "no_finish")
        return Finish(reason, self.usage, "" if reason == "stop" else self.reason)


class Exchange:
    """Holds the `arguments` for an SDK's `post`, and turns the response's bytes into text."""

    def __init__(
        self, request: Request, body: dict[str, Any], options: dict[str, Any], reader: Reader
    ) -> None:
        import httpx2

        from guardpipe.models.deadline import Deadline

        self._end = time.monotonic() + (math.inf if request.timeout is None else request.timeout)
        if math.isfinite(self._end):
            options["timeout"] = Deadline(options["timeout"], self._end)
        self.arguments = {
            "body": body,
            "options": options,
            "stream": True,
            "cast_to": httpx2.Response,
        }
        self._is_events = body.get("stream", False)
        self._most_bytes = (request.max_bytes or math.inf) * _ESCAPES + _ENVELOPE_BYTES
        self._reader = reader
        self._events = EventReader()
        self._body = bytearray()

    def encode_body(self) -> None:
        """Send the body as bytes: the SDK's own encoder costs as much as validating the reply."""
        with suppress(TypeError, ValueError):  # The SDK also knows its own objects.
            self.arguments["content"] = jiter.to_json(self.arguments["body"], allow_inf_nan=False)
            del self.arguments["body"]

    def start(self, response: Any) -> None:
        # Some servers answer a request for a stream with one body.
        if response.headers.get("content-type", "").startswith(("application/json", "text/html")):
            self._is_events = False

    def read(self, data: bytes) -> str:
        """Return the text that one read from the network adds."""
        if time.monotonic() > self._end:
            raise TimeoutError("the run's time was up")
        if len(self._body or self._events.pending) > self._most_bytes:
            raise ReplyTooLarge(f"the server sent over {self._most_bytes:,} bytes in one piece.")
        if self._is_events:
            return "".join(map(self._reader.event, self._events.feed(data)))
        self._body += data
        return ""

    def end(self) -> list[str | Finish]:
        if self._is_events:
            text = "".join(map(self._reader.event, self._events.close()))
        else:
            text = self._reader.whole(_parse_body(bytes(self._body)))
        return [text, self._reader.finish()] if text else [self._reader.finish()]


def _parse_body(data: bytes) -> Any:
    with suppress(ValueError):
        if isinstance(body := parse_json(data), dict):
            return body
    raise ModelError("the server's answer is not a JSON object. Check the base URL.")
