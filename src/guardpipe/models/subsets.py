"""A JSON Schema, rewritten in the part of the language that a provider accepts.

The provider's schema only steers the model; the reply is judged against the original. So a
constraint that cannot be said is left out. The one tightening is that an object with listed
properties gets no others.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar
from urllib.parse import unquote

from attrs import frozen

Schema: TypeAlias = Mapping[str, Any]
T = TypeVar("T")

NUMBER_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
ITEM_BOUNDS = frozenset({"minItems", "maxItems"})
LENGTH_BOUNDS = frozenset({"minLength", "maxLength"})

_BOUNDS = {
    "integer": NUMBER_BOUNDS,
    "number": NUMBER_BOUNDS,
    "string": LENGTH_BOUNDS,
    "array": ITEM_BOUNDS,
}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_NOTES = {"title", "description", "default", "examples", "discriminator", "$defs", "definitions"}
_MAY_ADD_PROPERTIES = {"patternProperties", "if", "dependentSchemas", "dependencies"}
_FORMATS = {"date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}

# These two formats would force a UTC offset on the model, which a naive time must not have.
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?(Z|[+-][01][0-9]:[0-5][0-9])?"
_FORMAT_PATTERNS = {
    "time": f"^{_TIME}$",
    "date-time": f"^[0-9]{{4}}-[01][0-9]-[0-3][0-9]T{_TIME}$",
}

# What every grammar engine reads alike: anchored literals, listed characters, groups and counts.
_PLAIN_PATTERN = re.compile(
    r"""\^(?:
        (?:[\w :,;/@#%&=<>!~'-] | \\[.+*?()|] | \[[\w :,;/@#%&=.+-]+\] | \))
        (?:[?*+] | \{\d\d?(?:,\d?\d?)?\})?
        | [(|]
    )*\$""".replace("#", r"\#"),
    re.VERBOSE,
)
# A grammar spells out every digit and every repeat, and fails or stalls on large bounds.
_LARGEST_NUMBER = 10**15
_LARGEST_COUNT = 1000
_MAX_DEPTH = 60
_CACHED_SCHEMAS = 128


@frozen
class Subset:
    """What a provider can express.

    Attributes:
        bounds: The bounds that it accepts.
        open_values: Whether it has dicts and values of any type.
        tuples: Whether it has `prefixItems`.
        optional: Whether a property may be left out. If not, it becomes required and nullable.
    """

    bounds: frozenset[str] = frozenset()
    open_values: bool = False
    tuples: bool = False
    optional: bool = True


def translate(schema: Schema, subset: Subset) -> dict[str, Any] | None:
    """Return the schema within the subset, or `None` if that would forbid a valid reply."""
    translator = _Translator(schema, subset)
    try:
        root = translator.node(translator.inline(schema), 0)
    except _Inexpressible:
        return None
    return {**root, "$defs": translator.definitions} if translator.definitions else root


def measure(schema: Schema) -> Counter[str]:
    """Count what providers limit in a translated schema, a definition once for each use.

    The keys are `properties`, `optional`, `unions`, `choices`, `cycles`, `depth`, and for names
    and choices their `characters` and `escapes` (those with a quote or a control character).
    """
    known: dict[str, Counter[str]] = {}

    def visit(node: Schema) -> Counter[str]:
        if reference := node.get("$ref"):
            if reference not in known:
                known[reference] = Counter(cycles=1)
                known[reference] = visit(schema["$defs"][reference.removeprefix("#/$defs/")])
            return known[reference]
        properties, choices = node.get("properties", {}), node.get("enum", ())
        words = [str(word) for word in (*properties, *choices)]
        size = Counter(
            properties=len(properties),
            optional=len(properties) - len(node.get("required", ())),
            unions=int("anyOf" in node),
            choices=len(choices),
            characters=sum(map(len, words)),
            escapes=sum('"' in word or not word.isprintable() for word in words),
        )
        items = [node["items"]] if "items" in node else []
        children = [
            visit(child) for child in (*properties.values(), *node.get("anyOf", ()), *items)
        ]
        for child in children:
            size.update(child)
        deepest = max((child["depth"] for child in children), default=0)
        size["depth"] = deepest + (node.get("type") in ("object", "array"))
        return size

    return visit(schema)


def per_schema(function: Callable[[Schema], T]) -> Callable[[Schema], T]:
    """Cache by the schema's identity, since a pipeline sends the same object on every run."""
    cache: dict[int, tuple[Schema, T]] = {}

    def cached(schema: Schema) -> T:
        entry = cache.get(id(schema))
        if entry is None:
            if len(cache) >= _CACHED_SCHEMAS:
                cache.clear()
            # Holding the schema keeps its id from being given to another.
            entry = cache[id(schema)] = (schema, function(schema))
        return entry[1]

    return cached


class _Inexpressible(Exception):
    pass


class _Translator:
    def __init__(self, root: Schema, subset: Subset) -> None:
        self.definitions: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        self._root = root
        self._subset = subset

    def node(self, node: Any, depth: int) -> dict[str, Any]:
        if depth > _MAX_DEPTH:
            raise _Inexpressible
        if not isinstance(node, Mapping):
            return self._anything()
        if depth and "$id" in node and node["$id"] != self._root.get("$id"):
            raise _Inexpressible  # References below it start from another base.
        if "$ref" in node and node.keys() - _NOTES == {"$ref"}:
            return self._reference(node["$ref"], depth)
        if "$ref" in node or "allOf" in node:
            return self.node(self.inline(node), depth + 1)
        result = self._union(node, depth + 1) or self._single(node, depth + 1)
        if "description" in node and "$ref" not in result:
            result["description"] = node["description"]
        return result

    def inline(self, node: Schema) -> Schema:
        """Fold a node's `$ref` and `allOf` into it."""
        parts = [self._target(node["$ref"])] if "$ref" in node else []
        return _merge(*parts, *node.get("allOf", ()), _without(node, "$ref", "allOf"))

    def _target(self, reference: str) -> Any:
        base, *path = unquote(reference).split("/")
        if base != "#":
            raise _Inexpressible
        target: Any = self._root
        try:
            for part in path:
                key = part.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            raise _Inexpressible from None
        return target

    def _reference(self, reference: str, depth: int) -> dict[str, Any]:
        if reference not in self._names:
            name = re.sub("[^A-Za-z0-9]", "_", reference.rpartition("/")[2])
            while name in self._names.values():
                name += "_"
            self._names[reference] = name
            self.definitions[name] = self.node(self._target(reference), depth + 1)
        return {"$ref": f"#/$defs/{self._names[reference]}"}

    def _union(self, node: Schema, depth: int) -> dict[str, Any] | None:
        if keyword := next((k for k in ("anyOf", "oneOf") if k in node), None):
            shared = _without(node, keyword, *_NOTES)
            branches = [_merge(shared, branch) for branch in node[keyword]]
        elif isinstance(node.get("type"), list) and not _choices(node):
            branches = [{**_without(node, *_NOTES), "type": kind} for kind in node["type"]]
        else:
            return None
        return _any_of([self.node(branch, depth) for branch in branches])

    def _single(self, node: Schema, depth: int) -> dict[str, Any]:
        kind = node.get("type") or ("object" if "properties" in node else None)
        if kind == "null":
            return {"type": "null"}
        if choices := _choices(node):
            return _any_of([{"type": name, "enum": values} for name, values in choices.items()])
        if kind is None:
            return self._anything()
        result: dict[str, Any] = {"type": kind}
        for bound in sorted(_BOUNDS.get(kind, frozenset()) & self._subset.bounds & node.keys()):
            # Draft 4's exclusive bounds are flags.
            most = _LARGEST_NUMBER if bound in NUMBER_BOUNDS else _LARGEST_COUNT
            if not isinstance(node[bound], bool) and abs(node[bound]) <= most:
                result[bound] = node[bound]
        if kind == "object":
            result |= self._object(node, depth)
        elif kind == "array":
            result |= self._array(node, depth)
        elif kind == "string":
            result |= _string(node)
        return result

    def _object(self, node: Schema, depth: int) -> dict[str, Any]:
        listed = {k: v for k, v in node.get("properties", {}).items() if v is not False}
        required = set(node.get("required", ()))
        properties = {name: self.node(value, depth) for name, value in listed.items()}
        others = node.get("additionalProperties", "properties" not in node)
        if node.keys() & _MAY_ADD_PROPERTIES or (others is False and required - listed.keys()):
            others = True
        if others is not False:
            if not self._subset.open_values:
                raise _Inexpressible
            others = self.node(others, depth) or True
        if not self._subset.optional:
            for name in listed.keys() - required:
                properties[name] = _any_of([properties[name], {"type": "null"}])
            required = set(listed)
        return {
            "properties": properties,
            "required": [name for name in listed if name in required],
            "additionalProperties": others,
        }

    def _array(self, node: Schema, depth: int) -> dict[str, Any]:
        first, rest = node.get("prefixItems", []), node.get("items", True)
        if isinstance(rest, list):  # How drafts before 2020 write a tuple.
            first, rest = rest, node.get("additionalItems", True)
        if first and rest is True and node.get("maxItems", len(first) + 1) <= len(first):
            rest = False
        tail = [] if first and rest is False else [self.node(rest, depth)]
        if first and self._subset.tuples:
            head = [self.node(item, depth) for item in first]
            return {"prefixItems": head, "items": tail[0] if tail else False}
        unlike = [item for item in first if not _same_fields(item, rest)]
        return {"items": _any_of([*(self.node(item, depth) for item in unlike), *tail])}

    def _anything(self) -> dict[str, Any]:
        if not self._subset.open_values:
            raise _Inexpressible
        return {}


def _string(node: Schema) -> dict[str, str]:
    # llama-server drops the whole schema, silently, if a pattern holds `\d`.
    pattern = re.sub(
        r"\[[^\]]*\]|\\.",
        lambda part: "[0-9]" if part[0] == r"\d" else part[0].replace(r"\d", "0-9"),
        node.get("pattern", "").replace("(?:", "("),
    )
    if _PLAIN_PATTERN.fullmatch(pattern):
        return {"pattern": pattern}
    name = node.get("format")
    if name in _FORMAT_PATTERNS:
        return {"pattern": _FORMAT_PATTERNS[name]}
    return {"format": name} if name in _FORMATS else {}


def _choices(node: Schema) -> dict[str, list[Any]]:
    """Group an enum's values by type. There are none unless every value is a scalar."""
    groups: dict[str, list[Any]] = {}
    for value in [node["const"]] if "const" in node else node.get("enum", ()):
        name = next((name for kind, name in _TYPES.items() if isinstance(value, kind)), None)
        if name is None:
            return {}
        groups.setdefault(name, []).append(value)
    return groups


def _any_of(branches: list[dict[str, Any]]) -> dict[str, Any]:
    flat: list[dict[str, Any]] = []
    for branch in branches:
        flat += [option for option in branch.get("anyOf", [branch]) if option not in flat]
    if {} in flat:
        return {}
    notes = {key: b[key] for b in branches if "anyOf" in b for key in b.keys() & _NOTES}
    return flat[0] if len(flat) == 1 else {"anyOf": flat, **notes}


def _merge(*parts: Any) -> dict[str, Any]:
    """Combine schemas that must all hold. Where two set one keyword, the later is enough."""
    merged: dict[str, Any] = {}
    for part in parts:
        for key, value in part.items() if isinstance(part, Mapping) else ():
            if key not in merged:
                merged[key] = value
            elif key == "properties":
                both = {k: {"allOf": [v, value[k]]} for k, v in merged[key].items() if k in value}
                merged[key] = {**merged[key], **value, **both}
            elif key in ("required", "allOf"):
                merged[key] = [*merged[key], *value]
            elif key in ("$ref", "anyOf", "oneOf"):
                raise _Inexpressible
            else:
                merged[key] = value
    return merged


def _same_fields(one: Any, other: Any) -> bool:
    """Whether `one` is `other` with values pinned, as a resume pins each entry's index."""
    if not (isinstance(one, Mapping) and isinstance(other, Mapping)):
        return False
    if any(_same_fields(one, branch) for branch in other.get("anyOf", ())):
        return True
    return "properties" in one and one["properties"].keys() == other.get("properties", {}).keys()


def _without(node: Schema, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in node.items() if key not in keys}
