"""The form of reply that resumes, rewrites and edits share: each item says where it belongs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from guardpipe.formats import schemas
from guardpipe.formats.schemas import Schema
from guardpipe.pointers import Path

_MOST_PINNED = 16


def read_entry(data: Any) -> tuple[int, Any] | None:
    """Return the index and the item, if this is an entry."""
    is_entry = isinstance(data, dict) and data.keys() == {"index", "item"}
    return (data["index"], data["item"]) if is_entry and type(data["index"]) is int else None


def entries_schema(item: Any, indexes: Sequence[int] | int, least: int) -> Schema:
    """The schema of a list of entries: at these indexes in turn, or from this index on."""

    def entry(index: Schema) -> Schema:
        return schemas.object_of({"index": {"type": "integer", **index}, "item": item})

    if isinstance(indexes, int):
        return {"type": "array", "items": entry({"minimum": indexes}), "minItems": least}
    schema: Schema = {"type": "array", "minItems": least, "maxItems": len(indexes)}
    if len(indexes) > _MOST_PINNED:
        return schema | {"items": entry({"minimum": indexes[0], "maximum": indexes[-1]})}
    if len(indexes) > 1:
        # A small model cannot count, so where a grammar can do it for the model, let it.
        schema["prefixItems"] = [entry({"enum": [index]}) for index in indexes]
    return schema | {"items": entry({"enum": list(indexes)})}


def list_schema(schema: Schema, path: Path) -> Schema:
    """The schema of the list at `path`."""
    found: list[Schema] = []
    schemas.replace_at(schema, path, lambda node: found.append(node) or node)  # type: ignore[func-returns-value]
    return next((node for node in found if "items" in node), found[0] if found else {})


def partial_schema(
    schema: Schema,
    lists: dict[Path, Callable[[Any], Schema]],
    keep: Callable[[Path], bool],
    outermost: Sequence[Path],
) -> Schema | None:
    """Cut a schema down to the fields to `keep`, and `lists`, each made of its item's schema.

    Returns `None` if nothing is left.
    """
    definitions = dict(schema.get("$defs", {}))

    def visit(node: Any, path: Path) -> Any:
        if path in lists:
            name = f"Item{len(definitions)}"
            definitions[name] = list_schema(schema, path).get("items", {})
            return lists[path]({"$ref": f"#/$defs/{name}"})
        holds_list = any(len(p) > len(path) and p[: len(path)] == path for p in outermost)
        if keep(path) or not holds_list:
            return node if keep(path) else None
        node = _object_branch(node, definitions)
        fields = {name: visit(s, (*path, name)) for name, s in node.get("properties", {}).items()}
        fields = {name: field for name, field in fields.items() if field is not None}
        needed = {p[len(path)] for p in lists if p[: len(path)] == path}.union(
            node.get("required", ())
        )
        required = [name for name in fields if name in needed]
        return schemas.object_of(fields) | {"required": required} if fields else None

    root = visit(schema, ())
    return schemas.normalise({**root, "$defs": definitions}) if root else None


def _object_branch(node: Any, definitions: Schema) -> Schema:
    """Look through references and a union with null for the object's own schema."""
    plain = schemas.inline(node, definitions)
    if "properties" in plain:
        return plain
    branches = [*plain.get("anyOf", ()), *plain.get("oneOf", ()), *plain.get("allOf", ())]
    found = (_object_branch(branch, definitions) for branch in branches)
    return next((branch for branch in found if branch), {})
