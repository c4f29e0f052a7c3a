"""A plain function from messages to text, as a model."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from guardpipe.errors import ModelError, UsageError
from guardpipe.models.protocol import Finish, Request

ModelFunction: TypeAlias = Callable[[list[Any]], str | Awaitable[str]]


class FunctionModel:
    """Gives the function its own copy of the messages, and takes its text as a whole reply."""

    def __init__(self, function: Callable[[list[Any]], Any]) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._function = function
        is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self.generate = None if is_async else self._generate
        self.agenerate = self._agenerate if is_async else None

    def _generate(self, request: Request, /) -> Iterator[str | Finish]:
        with self._failures():
            text = self._function([dict(message) for message in request.messages])
        yield self._require_text(text)
        yield Finish()

    async def _agenerate(self, request: Request, /) -> AsyncIterator[str | Finish]:
        with self._failures():
            text = await self._function([dict(message) for message in request.messages])
        yield self._require_text(text)
        yield Finish()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (ModelError, UsageError):
            raise
        except Exception as error:
            status = getattr(error, "status_code", None)
            raise ModelError(
                f"The model function {self.name!r} raised {type(error).__name__}: {error}",
                status if isinstance(status, int) else None,
            ) from error

    def _require_text(self, text: object) -> str:
        if isinstance(text, str):
            return text
        if inspect.iscoroutine(text):
            text.close()
        way_out = "Define it with `async def`" if inspect.isawaitable(text) else "Return a str"
        raise UsageError(
            f"The model function {self.name!r} returned {type(text).__name__}, "
            f"not the reply's text. {way_out}."
        )
