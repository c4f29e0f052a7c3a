"""The three kinds of rule. A plain function is one, sync or async, with or without the context."""

from __future__ import annotations

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from typing import Any, Generic, Protocol, TypeAlias

from attrs import frozen
from typing_extensions import TypeVar

from guardpipe.errors import UsageError
from guardpipe.results import Problem

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)
C = TypeVar("C", default=Any)
C_contra = TypeVar("C_contra", contravariant=True)

REPAIR_TIMEOUT = 30.0

Reasons: TypeAlias = str | Problem | Iterable[str | Problem] | None


@frozen
class Settled(Generic[T]):
    """What a step returns when it also has reasons to refuse the value that it settled."""

    value: T
    problems: Sequence[str | Problem] = ()


_StepOutput: TypeAlias = T | Settled[T] | Awaitable[T | Settled[T]]
_CheckOutput: TypeAlias = Reasons | Awaitable[Reasons] | AsyncIterable[str | Problem]


class _Step(Protocol[T]):
    def __call__(self, value: T, /) -> _StepOutput[T]: ...


class _StepWithContext(Protocol[T, C_contra]):
    def __call__(self, value: T, context: C_contra, /) -> _StepOutput[T]: ...


class _Check(Protocol[T_contra]):
    def __call__(self, value: T_contra, /) -> _CheckOutput: ...


class _CheckWithContext(Protocol[T_contra, C_contra]):
    def __call__(self, value: T_contra, context: C_contra, /) -> _CheckOutput: ...


class _Repair(Protocol[T]):
    def __call__(self, value: T, /) -> T | Awaitable[T]: ...


class _RepairWithContext(Protocol[T, C_contra]):
    def __call__(self, value: T, context: C_contra, /) -> T | Awaitable[T]: ...


Step: TypeAlias = _Step[T] | _StepWithContext[T, C]
"""Settles what code owns, and returns the value. It must be idempotent, and is never skipped."""

Check: TypeAlias = _Check[T] | _CheckWithContext[T, C]
"""Reads the value and returns its reasons to refuse it, in words for the model."""

Repair: TypeAlias = _Repair[T] | _RepairWithContext[T, C]
"""Improves a copy of a value that passed. If anything goes wrong it is dropped."""


@frozen
class Each:
    """A step or a check for every item of a list. Made by `each`."""

    path: str
    rule: Callable[..., Any]


@frozen
class RepairOptions(Generic[T, C]):
    """A repair with its options. Made by `repair`."""

    rule: Repair[T, C]
    timeout: float = REPAIR_TIMEOUT
    keep_if: Callable[[T, T], bool | Awaitable[bool]] | None = None


def each(path: str, rule: Callable[..., Any]) -> Each:
    """Apply a step or a check to every item of the list at `path`.

    `""` is a list at the root, and `"days/*/rows"` a nested one. A pipeline with such a check
    streams the reply, judges each item when it is whole, and asks again only from one that fails.
    """
    if not isinstance(path, str):
        raise UsageError("each takes the list's path first, then the rule: each('days', rule).")
    return Each(path, rule)


def repair(
    rule: Repair[T, C],
    *,
    timeout: float = REPAIR_TIMEOUT,
    keep_if: Callable[[T, T], bool | Awaitable[bool]] | None = None,
) -> RepairOptions[T, C]:
    """Give a repair its own timeout in seconds, or a further test `keep_if(before, after)`."""
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise UsageError(f"A repair's timeout is a number of seconds above zero, not {timeout!r}.")
    return RepairOptions(rule, timeout, keep_if)
