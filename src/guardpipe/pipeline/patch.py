"""Merge the parts that a model wrote for an edit into a copy of the caller's value.

The merge works on the value itself and not on its JSON, so whatever the model did not change
comes through as it was: `ByCode` fields, secrets, excluded fields and transformed ones.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import jiter

from guardpipe import pointers
from guardpipe.changes import Identity, match
from guardpipe.formats.shape import Shape
from guardpipe.formats.values import (
    children,
    find,
    json_key,
    key_named,
    update,
    with_child,
    with_children,
    with_items,
)
from guardpipe.pipeline.draft import overlaid
from guardpipe.pipeline.entries import read_entry
from guardpipe.pipeline.rulebook import Rulebook, Slot
from guardpipe.pointers import Path
from guardpipe.replies.loading import Loaded, load, without_hidden
from guardpipe.replies.syntax import Decoded, same
from guardpipe.results import Problem

_NEIGHBOURS = 20  # How many items on each side help to tell whether one is still the same item.


class Unmergeable(Exception):
    """A written part has no place, or does not fit its schema."""

    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems


def shown(book: Rulebook, value: Any) -> Any:
    """A value as the model sees it."""
    return without_hidden(book.form.as_written(value), book.form.shape)


class Base:
    """The caller's value with the listed removals made, but for those of outermost items.

    Those stay in `removed` until the merge, so that the indexes the model was shown still hold.
    `defaulted` has the name and default of each field that the model left out of a written part.
    """

    def __init__(
        self, book: Rulebook, value: Any, removals: Iterable[str], identity: Identity
    ) -> None:
        self.book = book
        self.removed: set[Slot] = set()
        self.defaulted: set[tuple[str, bytes]] = set()
        self._keys = {pointers.split(path): key for path, key in identity.items()}
        self.value = copy.deepcopy(value)
        for parts in sorted(map(pointers.split, removals), key=_in_order, reverse=True):
            if parts[:-1] in book.lists and parts[-1].isdecimal():
                self.removed.add((parts[:-1], int(parts[-1])))
            else:
                self._remove(parts)
        self.data = shown(book, self.value)
        self._indexes: dict[Path, dict[bytes, int]] = {}
        self._items: dict[Path, tuple[list[Any], list[Any]]] = {}

    def items(self, path: Path) -> tuple[list[Any], list[Any]]:
        """The items of an outermost list, as values and as the model saw them."""
        if path not in self._items:
            values = [item for _, item in find(self.value, (*self.book.lists[path], "*"))]
            self._items[path] = values, [item for _, item in find(self.data, (*path, "*"))]
        return self._items[path]

    def load(self, data: Any, path: Path, at: Path, holder: Any = None) -> Loaded:
        loaded = load(self.book.form, Decoded(data), self.book.limits.nesting, path, holder)
        if loaded.problems:
            raise Unmergeable([p.under(pointers.join(at)) for p in loaded.problems])
        self.defaulted.update(
            _unwritten(self.book.form.as_written(loaded.value, path), loaded.data)
        )
        return loaded

    def index_of(self, path: Path, data: Any, near: int) -> int | None:
        """Find the item that the model wrote exactly as it saw it, if there is one."""
        seen = self.items(path)[1]
        if same(seen[near : near + 1], [data]):
            return near
        if path not in self._indexes:
            self._indexes[path] = {jiter.to_json(item): index for index, item in enumerate(seen)}
        return self._indexes[path].get(jiter.to_json(data))

    def item(self, path: Path, index: int, data: Any, replaces: bool) -> Any:
        """Make an item of what the model wrote. If it `replaces` itself, the rest of it is kept."""
        values, seen = self.items(path)
        new = self.load(data, (*path, "*"), (*path, str(index)))
        if not replaces:
            return new.value
        start = max(index - _NEIGHBOURS, 0)
        near = seen[start : index + _NEIGHBOURS]
        written = [new.data if start + n == index else item for n, item in enumerate(near)]
        if match(near, written, self._keys.get(path))[index - start] != index - start:
            return new.value
        return self.restore(values[index], seen[index], new.value, new.data, (*path, "*"))

    def restore(self, old: Any, seen: Any, new: Any, written: Any, path: Path) -> Any:
        """Put back into `new` each part of `old` that the model left out or wrote as it saw it."""
        if same(seen, written):
            return copy.deepcopy(old)
        if type(old) is not type(new):
            return new
        olds, news = dict(children(old)), dict(children(new))
        kept: dict[Any, Any] = {}
        if isinstance(seen, list) and isinstance(written, list):
            is_ordered = not isinstance(new, set | frozenset) and len(news) == len(written)
            origins = match(seen, written, self._keys.get(path)) if is_ordered else []
            for n, o in enumerate(origins):
                if o is not None:
                    kept[n] = self.restore(olds[o], seen[o], news[n], written[n], (*path, "*"))
        elif isinstance(seen, dict) and isinstance(written, dict):
            shape = self.book.form.shape.at(path).fitting(written)
            written = {shape.names.get(name, name): field for name, field in written.items()}
            for key, field in olds.items():
                name = shape.names.get(key) or json_key(key)
                is_filled_afresh = name in shape.hidden and "*" in path
                if is_filled_afresh or not (name in shape.fields or name in written):
                    continue
                if name in seen and name in written and key in news:
                    kept[key] = self.restore(
                        field, seen[name], news[key], written[name], (*path, name)
                    )
                else:
                    kept[key] = copy.deepcopy(field)
        return with_children(new, kept)

    def rederived(self, value: Any, changed: Iterable[Path]) -> Any:
        """Let each object that holds a changed place work out its own derived fields again."""
        form = self.book.form
        holders = {path[:depth] for path in changed for depth in range(len(path))}
        for path in sorted(holders, key=len, reverse=True):
            attributes = tuple(h.attributes.get(name, name) for h, name in form.shape.walk(path))
            value = update(value, attributes, partial(form.rederive, path=path))
        return value

    def _remove(self, parts: Path) -> None:
        steps = list(self.book.form.shape.walk(parts))
        *above, last = (holder.attributes.get(name, name) for holder, name in steps)
        shape, name = steps[-1]

        def without(holder: Any) -> Any:
            if isinstance(holder, dict) and name not in shape.required:
                holder.pop(key_named(holder, last), None)
                return holder
            if not isinstance(holder, dict) and name not in shape.fields and name.isdecimal():
                return with_items(holder, [v for n, v in children(holder) if str(n) != last])
            # A field that cannot be empty is left for the model to replace.
            empties: list[Any] = [None, shape.child(name).keyword("default"), "", [], {}]
            for empty in empties:
                loaded = load(self.book.form, Decoded(empty), 1, parts, holder)
                if not loaded.problems:
                    return with_child(holder, last, loaded.value)
            return holder

        self.value = self.rederived(update(self.value, tuple(above), without), [parts])


class Patch:
    """What one reply changes.

    Attributes:
        written: The rewritten and appended items, by the index that the model gave.
    """

    def __init__(self, base: Base, written: dict[Slot, Any]) -> None:
        self.base, self._book = base, base.book
        self.written = written
        self._inserted: dict[Slot, list[Any]] = {}
        self._moved: set[Slot] = set()
        self._fields: dict[Path, Any] = {}
        self._whole_lists: dict[Path, list[Any]] = {}
        self._seen: dict[Slot, Any] = {}
        self.is_empty = True

    def add_field(self, path: Path, data: Any) -> None:
        if data is not None:
            self._fields[path] = data
            self.is_empty = False

    def add_entry(self, path: Path, data: Any) -> tuple[Slot, Any] | None:
        """Take one entry of a list. If it holds an item, return its place and the item."""
        self.is_empty = False
        count = len(self.base.items(path)[0])
        keys = data.keys() if isinstance(data, dict) else None
        if entry := read_entry(data):
            slot = (path, entry[0])
            is_next = 0 <= entry[0] <= count or (path, entry[0] - 1) in self.written
            if not is_next or not same(self._seen.setdefault(slot, entry[1]), entry[1]):
                raise _misplaced(
                    path, f"Index {entry[0]} is out of turn. New items start at {count}."
                )
            replaces = entry[0] < count and slot not in self.base.removed
            self.written[slot] = self._item(path, *entry, replaces)
            return slot, self.written[slot]
        if keys not in ({"before", "item"}, {"before", "index"}):
            self._whole_lists.setdefault(path, []).append(data)
            return None
        before, index = data["before"], data.get("index", 0)
        if not (type(before) is type(index) is int and 0 <= before <= count):
            raise _misplaced(path, f'"before" is an index from 0 to {count}.')
        if "item" in data:
            item = self._item(path, before, data["item"], replaces=False)
            self._inserted.setdefault((path, before), []).append(lambda: item)
            return (path, before), item
        if not 0 <= index < count or (path, index) in self._moved:
            raise _misplaced(path, f"There is no item at index {index} to move.")
        self._moved.add((path, index))
        self._inserted.setdefault((path, before), []).append(lambda: self._item_at((path, index)))
        return None

    def merged(self) -> Any:
        """Return a new value with every change made."""
        value = copy.deepcopy(self.base.value)
        removed = [slot for slot in self.base.removed if slot[0] not in self._whole_lists]
        slots = [*self.written, *self._inserted, *removed]
        for path in dict.fromkeys(path for path, _ in slots):
            if path in self._whole_lists:
                raise _misplaced(path, "Some entries do not say their index.")
            items = copy.deepcopy(self._items(path))
            attributes = self._book.lists[path]
            if any(found is not None for _, found in find(value, attributes)):
                value = update(value, attributes, lambda old: with_items(old, items))  # noqa: B023
            else:
                data = [self._book.form.as_written(item, (*path, "*")) for item in items]
                value = self._merge(value, self.base.data, _nested(path, data), ())
        for path, data in (self._fields | self._whole_lists).items():
            value = self._merge(value, self.base.data, _nested(path, data), ())
        changed = [path for path, _ in slots] + [*self._fields, *self._whole_lists]
        return self.base.rederived(value, changed)

    def touches(self, slot: Slot) -> bool:
        return slot in self.written or slot[0] in self._whole_lists

    def _item(self, path: Path, index: int, data: Any, replaces: bool) -> Any:
        base = self.base
        origin = base.index_of(path, data, index)
        # An item that was shifted along is still itself, but a second copy of one is new.
        has_left = (path, origin) in self.written or (path, origin) in base.removed
        if origin is not None and (replaces or has_left):
            return base.items(path)[0][origin]
        return base.item(path, index, data, replaces)

    def _item_at(self, slot: Slot) -> Any:
        if slot in self.written:
            return self.written[slot]
        return _GONE if slot in self.base.removed else self.base.items(slot[0])[0][slot[1]]

    def _items(self, path: Path) -> list[Any]:
        count, items = len(self.base.items(path)[0]), []
        for index in range(count + 1):
            items += [get() for get in self._inserted.get((path, index), ())]
            if index < count and (path, index) not in self._moved:
                items.append(self._item_at((path, index)))
        appended = sorted(slot for slot in self.written if slot[0] == path and slot[1] >= count)
        return [item for item in items if item is not _GONE] + [self.written[s] for s in appended]

    def _merge(self, old: Any, seen: Any, data: Any, path: Path, holder: Any = None) -> Any:
        """Merge field by field as far as the schema names the fields, and then as JSON."""
        shape = self._book.form.shape.at(path)
        if not (isinstance(seen, dict) and isinstance(data, dict) and _names_all(shape, data)):
            new = self.base.load(overlaid(seen, data), path, path, holder)
            return self.base.restore(old, seen, new.value, new.data, path)
        for key, field in data.items():
            name = shape.names[key]
            if field is not None and name not in shape.hidden:
                attribute = shape.attributes[name]
                before = dict(children(old)).get(attribute)
                after = self._merge(before, seen.get(name), field, (*path, name), old)
                old = with_child(old, attribute, after)
        return old


_GONE = object()


def _unwritten(full: Any, written: Any) -> Iterator[tuple[str, bytes]]:
    if isinstance(full, list) and isinstance(written, list):
        for pair in zip(full, written, strict=False):
            yield from _unwritten(*pair)
    elif isinstance(full, dict) and isinstance(written, dict):
        for name, field in full.items():
            if name in written:
                yield from _unwritten(field, written[name])
            else:
                yield name, jiter.to_json(field)


def _names_all(shape: Shape, data: dict[str, Any]) -> bool:
    return shape.is_only("object") and data.keys() <= shape.names.keys()


def _nested(path: Path, data: Any) -> Any:
    return {path[0]: _nested(path[1:], data)} if path else data


def _in_order(parts: Path) -> list[tuple[int, str]]:
    return [(len(part), part) for part in parts]


def _misplaced(path: Path, message: str) -> Unmergeable:
    return Unmergeable([Problem(message, pointers.join(path), "misplaced_item")])
