"""Copy a section with some of its parts changed, wherever in it they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from guardpipe.builtin import drop_sentences
from guardpipe_trip.schema import Allowance, Day, Overview, Row

S = TypeVar("S", bound=BaseModel)
P = TypeVar("P", bound=BaseModel)

# The only fields in which a model writes words of its own.
_PROSE: dict[type[BaseModel], str] = {
    Overview: "summary",
    Day: "title",
    Row: "note",
    Allowance: "note",
}


def changed(part: P, **fields: object) -> P:
    """Return a copy with these fields replaced."""
    return part.model_copy(update=fields)


def rewrite(section: S, kind: type[P], change: Callable[[P], P | None]) -> S:
    """Apply `change` to each part of this kind. A part that becomes `None` leaves its list."""

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            return [item for item in map(visit, value) if item is not None]
        if not isinstance(value, BaseModel):
            return value
        # Links are most of a plan's parts, and are only ever replaced as a list.
        inner = {
            name: visit(field)
            for name, field in vars(value).items()
            if name != "links" and not isinstance(field, str | int | None)
        }
        part = changed(value, **inner)
        return change(part) if isinstance(part, kind) else part

    return cast("S", visit(section))


def rewrite_prose(section: S, clean: Callable[[str], str]) -> S:
    """Apply `clean` to everything that a model wrote in its own words."""

    def change(part: BaseModel) -> BaseModel:
        name = _PROSE.get(type(part))
        text = getattr(part, name) if name else ""
        return changed(part, **{name: clean(text)}) if name and text else part

    return rewrite(section, BaseModel, change)


def strip_prose(section: S, unwanted: Callable[[str], object]) -> S:
    """Remove each sentence of a model's prose for which `unwanted` gives something."""

    def judge(sentences: list[str]) -> list[bool]:
        return [bool(unwanted(sentence)) for sentence in sentences]

    return rewrite_prose(section, lambda text: drop_sentences(text, judge))
