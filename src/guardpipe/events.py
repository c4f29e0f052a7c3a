"""What a streamed run tells a page.

Keep the items in a dict by their `at`: set on `ItemAccepted` and `ItemReplaced`, delete on
`ItemWithdrawn`. At `Finished` it holds exactly the result's items, or none if it was refused.
"""

from __future__ import annotations

from typing import Any, Generic, TypeAlias, TypeVar

from attrs import frozen

from guardpipe.results import Problem, Result

T = TypeVar("T")


@frozen
class _ItemEvent:
    path: str
    index: int

    @property
    def at(self) -> str:
        """The item's JSON Pointer."""
        return f"/{self.path}/{self.index}" if self.path else f"/{self.index}"


@frozen
class ItemAccepted(_ItemEvent):
    """A copy of item `index` of the list at `path`, settled and checked. It is provisional."""

    item: Any


@frozen
class ItemReplaced(_ItemEvent):
    """A step, a repair or a rewrite changed an item that was already accepted."""

    item: Any


@frozen
class ItemWithdrawn(_ItemEvent):
    """An accepted item must no longer be shown."""


@frozen
class Retrying:
    """The model is being asked again. The reasons are for developers: they may quote a draft."""

    attempt: int
    problems: tuple[Problem, ...]


@frozen
class RepairKept:
    """A repair's output passed the steps, the schema and every check."""

    rule: str


@frozen
class RepairDropped:
    """A repair was dropped and the value kept. `cause` and `reason` are as in `Firing`."""

    rule: str
    cause: str
    reason: str


@frozen
class Finished(Generic[T]):
    """The last event of every stream that does not raise."""

    result: Result[T]


Event: TypeAlias = (
    ItemAccepted
    | ItemReplaced
    | ItemWithdrawn
    | Retrying
    | RepairKept
    | RepairDropped
    | Finished[T]
)
