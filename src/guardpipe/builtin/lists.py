"""Checks on the items of a list, taken together."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from attrs import evolve

from guardpipe import pointers
from guardpipe.builtin.numbers import as_decimal
from guardpipe.builtin.places import Place, problem, show
from guardpipe.builtin.rule import Fact, Rule, make_rule
from guardpipe.changes.matching import fingerprint
from guardpipe.errors import UsageError
from guardpipe.formats.values import Parts, children, plain
from guardpipe.results import Problem

_CLOCK = re.compile(r"(\d?\d):([0-5]\d)(?::([0-5]\d))?")
_EPOCH = datetime(1970, 1, 1)


def item_count(
    path: str,
    exactly: Fact[int] | None = None,
    *,
    minimum: Fact[int] | None = None,
    maximum: Fact[int] | None = None,
    name: str = "item_count",
) -> Rule[list[Problem]]:
    """A check on the length of each list at `path`. A null list has no items."""
    if (exactly is None) == (minimum is None and maximum is None):
        raise UsageError(f"Give {name!r} either an exact count, or a minimum or a maximum.")
    if exactly is not None:
        minimum = maximum = exactly
    return make_rule(name, path, _item_count, minimum=minimum, maximum=maximum)


def unique(
    path: str = "", *, key: Callable[[Any], Hashable] | None = None, name: str = "unique"
) -> Rule[list[Problem]]:
    """A check that nothing at `path` is repeated: the items of `"tags"`, or `"lines/*/sku"`.

    Everything that the path reaches is compared, exactly or by `key`. Nulls may repeat.
    """
    return make_rule(name, path, partial(_unique, key=key))


def no_overlap(
    path: str = "",
    *,
    start: str = "start",
    end: str = "end",
    minutes: str | None = None,
    name: str = "no_overlap",
) -> Rule[list[Problem]]:
    """A check that no two items of a list at `path` overlap. One may start as another ends.

    `start` and `end` name fields that hold numbers, times, dates or datetimes, or their ISO text.
    `minutes` names a field that holds the length, in place of `end`.
    """
    fields = Place.parse(name, start), Place.parse(name, minutes or end)
    return make_rule(name, path, partial(_no_overlap, fields=fields, by_length=bool(minutes)))


def _item_count(
    value: Any, place: Place, minimum: int | None, maximum: int | None
) -> list[Problem]:
    counts = {at: len(children(items)) for at, items in place.lists(value)}
    if place.path[-1:] != ("*",):
        holders = evolve(place, path=place.path[:-1]).find(value) if place.path else []
        counts = {(*at, place.path[-1]): 0 for at, _ in holders} | counts
    problems = []
    for at, count in (counts if counts or "*" in place.path else {(): 0}).items():
        if minimum is not None and count < minimum:
            wanted = f"at least {minimum}"
        elif maximum is not None and count > maximum:
            wanted = f"at most {maximum}"
        else:
            continue
        wanted = f"exactly {minimum}" if minimum == maximum else wanted
        problems.append(problem(at, f"The number of items is {count}; write {wanted}."))
    return problems


def _unique(value: Any, place: Place, key: Callable[[Any], Hashable] | None) -> list[Problem]:
    if "*" not in place.path:
        place.lists(value)
    first: dict[Hashable, Parts] = {}
    problems = []
    for at, item in place.find(value) if place.path[-1:] == ("*",) else place.items(value):
        earlier = first.setdefault(key(item) if key else fingerprint(plain(item)), at)
        if earlier != at:
            problems.append(problem(at, f"{show(item)} is already at {pointers.join(earlier)}."))
    return problems


class _Point(NamedTuple):
    """A moment in seconds. Only points on the same scale can be compared."""

    scale: str
    seconds: Decimal


def _no_overlap(
    value: Any, place: Place, fields: tuple[Place, Place], by_length: bool
) -> list[Problem]:
    problems = []
    for at, items in place.lists(value):
        starts, ends = (_by_item(items, field) for field in fields)
        scale, spans = None, []
        for name in (name for name in starts if name in ends):
            begin, finish = _point(starts[name]), _point(ends[name])
            if by_length and begin and finish:
                is_length = finish.scale == "number"
                finish = (
                    begin._replace(seconds=begin.seconds + finish.seconds) if is_length else None
                )
            scale = scale or (begin and begin.scale)
            if not (begin and finish and begin.scale == finish.scale == scale):
                message = "Write every start and end in one form: a number, HH:MM or ISO 8601."
                problems.append(problem((*at, name), message))
            elif finish.seconds < begin.seconds:
                problems.append(problem((*at, name), "This ends before it starts."))
            else:
                spans.append((begin.seconds, finish.seconds, name))
        latest = None
        for span in sorted(spans, key=lambda span: span[:2]):
            if latest and span[0] < latest[1]:
                message = (
                    f"This starts at {starts[span[2]]}, before the end of "
                    f"{pointers.join((*at, latest[2]))}, which starts at {starts[latest[2]]}."
                )
                problems.append(problem((*at, span[2]), message))
            if not latest or span[1] > latest[1]:
                latest = span
    return problems


def _by_item(items: Any, field: Place) -> dict[str | int, Any]:
    place = Place(field.rule, ("*", *field.path), frozenset(depth + 1 for depth in field.optional))
    return {at[0]: found for at, found in place.find(items)}


def _point(value: Any) -> _Point | None:
    """Place a value on its scale. A plain number counts as minutes, so that lengths add to it."""
    if (number := as_decimal(value)) is not None:
        return _Point("number", number * 60)
    if isinstance(value, str):
        if clock := _CLOCK.fullmatch(value):
            hour, minute, second = map(int, clock.groups("0"))
            return _Point("time", Decimal(hour * 3600 + minute * 60 + second))
        try:
            value = (time if value[2:3] == ":" else datetime).fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, time):
        scale, value = "time", datetime.combine(_EPOCH, value)
    elif isinstance(value, date):
        scale = "date"
        value = value if isinstance(value, datetime) else datetime.combine(value, time())
    else:
        return None
    zoned = value.utcoffset() is not None
    elapsed = value - (_EPOCH.replace(tzinfo=UTC) if zoned else _EPOCH)
    return _Point(scale + " with zone" * zoned, Decimal(elapsed // timedelta.resolution) / 10**6)
