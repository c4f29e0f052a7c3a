"""The form of reply that resumes, rewrites and edits share: each item says where it belongs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from guardpipe.formats import schemas
from guardpipe.formats.schemas import Schema
from guardpipe.formats.shape import Shape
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
            return lists[path](_defined(list_schema(schema, path).get("items", {}), definitions))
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


def changes_schema(schema: Schema, outermost: Sequence[Path]) -> Schema:
    """The schema of an edit's reply: every field optional, and entries in the outermost lists."""
    definitions = dict(schema.get("$defs", {}))
    index = {"type": "integer", "minimum": 0}

    def visit(node: Any, path: Path, above: tuple[Any, ...]) -> Any:
        if path in outermost:
            item = _defined(list_schema(schema, path).get("items", {}), definitions)
            forms = [{"index": index, "item": item}, {"before": index, "item": item}]
            forms.append({"before": index, "index": index})
            return {"type": "array", "items": {"anyOf": list(map(schemas.object_of, forms))}}
        record = _object_branch(node, definitions)
        fields = record.get("properties")
        if not fields or any(fields is seen for seen in above) or _is_union(node, definitions):
            return node
        optional = {name: visit(s, (*path, name), (*above, fields)) for name, s in fields.items()}
        others = record.get("additionalProperties", False)
        return {"type": "object", "properties": optional, "additionalProperties": others}

    return schemas.normalise({**visit(schema, (), ()), "$defs": definitions})


def _defined(item: Any, definitions: Schema) -> Schema:
    """Refer to an item's schema, so that each form of entry need not repeat it."""
    name = f"Item{len(definitions)}"
    definitions[name] = item
    return (
        item if isinstance(item, dict) and list(item) == ["$ref"] else {"$ref": f"#/$defs/{name}"}
    )


def _is_union(node: Any, definitions: Schema) -> bool:
    return not Shape([node], definitions, {}).is_only("object")


def _object_branch(node: Any, definitions: Schema) -> Schema:
    """Look through references and a union with null for the object's own schema."""
    plain = schemas.inline(node, definitions)
    if "properties" in plain:
        return plain
    branches = [*plain.get("anyOf", ()), *plain.get("oneOf", ()), *plain.get("allOf", ())]
    found = (_object_branch(branch, definitions) for branch in branches)
    return next((branch for branch in found if branch), {})
