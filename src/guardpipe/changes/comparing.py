"""Two values walked side by side, with the items of each list matched."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from guardpipe import pointers
from guardpipe.changes.matching import Identity, Key, Matcher, is_equal, match
from guardpipe.changes.records import Change, Changes
from guardpipe.pointers import Path


class _Node(NamedTuple):
    parts: tuple[str | int, ...]
    value: Any

    def child(self, name: str | int) -> _Node:
        return _Node((*self.parts, name), self.value[name])


class _Pair(NamedTuple):
    """One thing, before and after. It is `implied` if its parent's change already covers it."""

    old: _Node | None
    new: _Node | None
    moved: bool = False
    implied: bool = False


def diff(before: object, after: object, *, identity: Identity | None = None) -> Changes:
    """List what was added, removed, changed and moved, ordered by place.

    The values are JSON data, pydantic models or dataclasses, and are compared as JSON, by alias.
    `identity` maps a list's path (`"days/*/rows"`) to what identifies its items: a field's name,
    or a function of the item as JSON data. In other lists an item is known by its id or its
    content. An item that went to the same list of another parent has moved, and is not lost.
    """
    pairs = [pair for pair in _align(before, after, identity) if not pair.implied]
    found = [(pair, change) for pair in pairs for change in _changes(pair)]
    found.sort(key=lambda entry: _place(entry[0]))
    return Changes(tuple(change for _, change in found))


def trace(before: object, after: object, pointer: str, *, identity: Identity | None = None) -> str:
    """Give the pointer into `before` of the thing that `pointer` names in `after`.

    For something that was not there before, give its deepest ancestor that was.
    """
    origins = {
        tuple(map(str, new.parts)): (old, new)
        for old, new, _, _ in _align(before, after, identity)
        if old and new
    }
    parts = pointers.split(pointer)
    depth = next(depth for depth in range(len(parts), -1, -1) if parts[:depth] in origins)
    old, new = origins[parts[:depth]]
    if is_equal(old.value, new.value):
        for part in parts[depth:]:
            names = {str(name): name for name in _names(old.value)}
            if part not in names:
                break
            old = old.child(names[part])
    return pointers.join(old.parts)


def _align(before: object, after: object, identity: Identity | None) -> Iterator[_Pair]:
    from pydantic_core import to_jsonable_python

    old, new = (_Node((), to_jsonable_python(value, by_alias=True)) for value in (before, after))
    keys = {pointers.split(path): key for path, key in (identity or {}).items()}
    return _walk((), [_Pair(old, new)], keys)


def _walk(path: Path, pairs: list[_Pair], keys: Mapping[Path, Key]) -> Iterator[_Pair]:
    """Yield the pairs at `path`, then those within the unequal ones.

    All the lists at one path are taken together, so that an item can move between them.
    """
    yield from pairs
    fields: dict[str, list[_Pair]] = defaultdict(list)
    lists = []
    for old, new, _, _ in pairs:
        if old and new and is_equal(old.value, new.value):
            continue
        if _holds(old, list) or _holds(new, list):
            lists.append(
                _Pair(old if _holds(old, list) else None, new if _holds(new, list) else None)
            )
        was, now = _fields(old), _fields(new)
        implied = not (_holds(old, dict) and _holds(new, dict))
        for name in was | now:
            fields[name].append(_Pair(was.get(name), now.get(name), implied=implied))
    for name, children in fields.items():
        yield from _walk((*path, name), children, keys)
    if lists:
        yield from _walk((*path, "*"), _pair_items(lists, keys.get(path)), keys)


def _pair_items(lists: list[_Pair], key: Key | None) -> list[_Pair]:
    olds: list[_Node] = []
    news: list[_Node] = []
    origins: dict[int, int] = {}
    in_order: set[int] = set()
    for old, new, _, _ in lists:
        if old and new:
            found = match(old.value, new.value, key)
            kept = {len(news) + i: len(olds) + j for i, j in enumerate(found) if j is not None}
            origins |= kept
            in_order |= _longest_run(kept)
        olds += map(old.child, range(len(old.value))) if old else ()
        news += map(new.child, range(len(new.value))) if new else ()
    if len(lists) > 1:
        matcher = Matcher([n.value for n in olds], [n.value for n in news], origins)
        matcher.pair(key, same_list=False)

    whole_old = {old.parts for old, new, _, _ in lists if old and not new}
    whole_new = {new.parts for old, new, _, _ in lists if new and not old}
    taken = set(origins.values())
    removed = [
        _Pair(node, None, implied=node.parts[:-1] in whole_old)
        for index, node in enumerate(olds)
        if index not in taken
    ]
    return removed + [
        _Pair(olds[origins[index]], node, moved=index not in in_order)
        if index in origins
        else _Pair(None, node, implied=node.parts[:-1] in whole_new)
        for index, node in enumerate(news)
    ]


def _longest_run(origins: dict[int, int]) -> set[int]:
    """Find the most new indexes whose items kept their order. Only the others have moved."""
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    for index, origin in origins.items():
        length = bisect_left(ends, origin, key=origins.__getitem__)
        previous[index] = ends[length - 1] if length else None
        ends[length : length + 1] = [index]
    run = set()
    last = ends[-1] if ends else None
    while last is not None:
        run.add(last)
        last = previous[last]
    return run


def _changes(pair: _Pair) -> Iterator[Change]:
    old, new = pair.old, pair.new
    if old and new:
        by_parts = any(_holds(old, kind) and _holds(new, kind) for kind in (list, dict))
        changed = not by_parts and not is_equal(old.value, new.value)
        if pair.moved or changed:
            details = pointers.join(new.parts), old.value, new.value, pointers.join(old.parts)
            if pair.moved:
                yield Change("moved", *details)
            if changed:
                yield Change("changed", *details)
    elif old:
        at = pointers.join(old.parts)
        yield Change("removed", at, before=old.value, was_at=at)
    elif new:
        yield Change("added", pointers.join(new.parts), after=new.value)


def _place(pair: _Pair) -> list[tuple[bool, str | int]]:
    node = pair.new or pair.old
    return [(isinstance(part, str), part) for part in node.parts] if node else []


def _holds(node: _Node | None, kind: type) -> bool:
    return node is not None and isinstance(node.value, kind)


def _fields(node: _Node | None) -> dict[str, _Node]:
    return {name: node.child(name) for name in node.value} if node and _holds(node, dict) else {}


def _names(value: Any) -> Iterable[str | int]:
    if isinstance(value, list):
        return range(len(value))
    return value if isinstance(value, dict) else ()
