"""A polite, bounded JSON client for one server."""

from __future__ import annotations

import json
import threading
import time
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from pydantic import BaseModel, ValidationError

from guardpipe_trip.errors import TripError

M = TypeVar("M", bound=BaseModel)

USER_AGENT = "guardpipe-trip/0.1"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CACHE_ENTRIES = 512
_CACHE_SECONDS = 3600
_BACK_OFF_SECONDS = 60


class ServiceError(Exception):
    """A look-up failed.

    `status` is the HTTP status, or `None` if there was no reply. `code` is the server's own name
    for the error, if it gave one.
    """

    def __init__(self, message: str, status: int | None = None, code: object = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Service:
    """One server that the user named. Safe to share between threads.

    Requests go out one at a time. Redirects are not followed, since they lead to a server that
    nobody named. Good replies are kept in memory for an hour.

    Args:
        url: The address that every path is added to.
        timeout: The seconds that one request may take.
        interval: The least seconds between two requests: by default 1, or 0 on this machine.
        max_bytes: A longer reply is refused.
        contact: An e-mail address or a URL for the User-Agent, as public servers ask.

    Raises:
        TripError: If `url` is not a plain http or https address.
    """

    def __init__(
        self,
        url: str,
        *,
        timeout: float = 10,
        interval: float | None = None,
        max_bytes: int = 5_000_000,
        contact: str = "",
    ) -> None:
        is_local = _host(url) in _LOOPBACK
        self.url = url.rstrip("/")
        self._timeout = timeout
        self._interval = interval if interval is not None else 0 if is_local else 1
        self._max_bytes = max_bytes
        self._agent = f"{USER_AGENT} ({quote(contact, safe='@:/+ ')})" if contact else USER_AGENT
        # A bare director has no handler for redirects, files or error statuses.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler({} if is_local else None))
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())
        self._lock = threading.Lock()
        self._next_request = 0.0
        self._cache: dict[str, tuple[float, bytes]] = {}

    def get(self, path: str = "", params: Mapping[str, object] | None = None) -> Any:
        """Return the JSON at `path`, which is empty or starts with a slash.

        Raises `ServiceError` for anything but a whole JSON reply with status 200.
        """
        url = self.url + quote(path, safe="/,;")
        if params:
            url += "?" + urlencode(params, safe=",;")
        with self._lock:
            expires, body = self._cache.get(url, (0.0, b""))
            if time.monotonic() < expires:
                return json.loads(body)
            status, body = self._fetch(url)
            data = self._read(status, body)
            self._cache[url] = (time.monotonic() + _CACHE_SECONDS, body)
            if len(self._cache) > _CACHE_ENTRIES:
                del self._cache[next(iter(self._cache))]
            return data

    def get_as(self, shape: type[M], path: str, params: Mapping[str, object]) -> M:
        """Like `get`, but a reply that does not fit `shape` is a `ServiceError` too."""
        try:
            return shape.model_validate(self.get(path, params))
        except ValidationError as error:
            raise ServiceError(f"{self.url} sent a reply of an unexpected shape.", 200) from error

    def back_off(self, seconds: float = _BACK_OFF_SECONDS) -> None:
        """Send nothing for a while. A request that would wait longer than its timeout fails."""
        self._next_request = max(self._next_request, time.monotonic() + seconds)

    def _fetch(self, url: str) -> tuple[int, bytes]:
        wait = self._next_request - time.monotonic()
        if wait > max(self._timeout, self._interval):
            raise ServiceError(f"{self.url} asked for fewer requests. Try again later.", 429)
        time.sleep(max(wait, 0))
        deadline = time.monotonic() + self._timeout
        request = urllib.request.Request(url, headers={"User-Agent": self._agent})
        try:
            with self._opener.open(request, timeout=self._timeout) as reply:
                if reply.status == 429:
                    asked = reply.headers.get("Retry-After", "")
                    self.back_off(float(asked) if asked.isdecimal() else _BACK_OFF_SECONDS)
                return reply.status, self._body(reply, deadline)
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            raise ServiceError(f"{self.url} did not answer: {cause}.") from error
        finally:
            self.back_off(self._interval)

    def _body(self, reply: HTTPResponse, deadline: float) -> bytes:
        body = bytearray()
        while chunk := reply.read1(65536):
            body += chunk
            if len(body) > self._max_bytes:
                raise ServiceError(f"{self.url} sent over {self._max_bytes} bytes.", reply.status)
            # The socket's timeout starts afresh with each byte, so a trickle never trips it.
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
        return bytes(body)

    def _read(self, status: int, body: bytes) -> Any:
        if 300 <= status < 400:
            raise ServiceError(f"{self.url} redirects elsewhere. Name the final address.", status)
        try:
            data = json.loads(body)
        except (ValueError, RecursionError):
            raise ServiceError(f"{self.url} answered {status}, and not in JSON.", status) from None
        if status != 200:
            fields = data if isinstance(data, dict) else {}
            said = fields.get("message") or fields.get("reason")
            detail = f": {str(said)[:200]!r}" if said else ""
            raise ServiceError(f"{self.url} answered {status}{detail}.", status, fields.get("code"))
        return data


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise TripError(f"Cannot read the server's address: {error}.") from error
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise TripError(f"{url!r} is not a server's address: start it with http(s)://.")
    if parts.query or parts.fragment or parts.username:
        raise TripError(f"Give the address of {parts.hostname} with no query and no login.")
    return parts.hostname
