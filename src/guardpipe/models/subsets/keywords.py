"""The bounds, patterns, formats and choices that every grammar engine reads alike."""

from __future__ import annotations

import math
import re
from typing import Any

from guardpipe.models.subsets.combining import Schema

NUMBER_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
ITEM_BOUNDS = frozenset({"minItems", "maxItems"})
LENGTH_BOUNDS = frozenset({"minLength", "maxLength"})

_BOUNDS = {
    "integer": NUMBER_BOUNDS,
    "number": NUMBER_BOUNDS,
    "string": LENGTH_BOUNDS,
    "array": ITEM_BOUNDS,
}
# A grammar spells out every digit and every repeat, and fails or stalls on large bounds.
_LARGEST_NUMBER = 10**15
_LARGEST_COUNT = 1000

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_FORMATS = {"date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}

# These two formats would force a UTC offset on the model, which a naive time must not have.
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?(Z|[+-][01][0-9]:[0-5][0-9])?"
_FORMAT_PATTERNS = {
    "time": f"^{_TIME}$",
    "date-time": f"^[0-9]{{4}}-[01][0-9]-[0-3][0-9]T{_TIME}$",
}

_PATTERN_PART = re.compile(r"\[[^\]]*\]|\\.|\(\?:")
# Anchored literals, listed characters, groups and counts.
_PLAIN_PATTERN = re.compile(
    r"""\^(?:
        (?:[\w :,;/@#%&=<>!~'-] | \\[.+*?()|] | \[[\w :,;/@#%&=.+-]+\] | \))
        (?:[?*+] | \{\d\d?(?:,\d?\d?)?\})?
        | [(|]
    )*\$""".replace("#", r"\#"),
    re.VERBOSE,
)


def bounds(node: Schema, kind: str, accepted: frozenset[str]) -> dict[str, Any]:
    """Give the node's bounds on values of this type, of those that the provider accepts."""
    names = _BOUNDS.get(kind, frozenset()) & accepted & node.keys()
    largest = _LARGEST_NUMBER if kind in ("integer", "number") else _LARGEST_COUNT
    kept = {
        name: node[name]
        for name in sorted(names)
        # Draft 4's exclusive bounds are flags.
        if not isinstance(node[name], bool) and abs(node[name]) <= largest
    }
    # A grammar for no value at all is an error, though a reply may do without this node.
    return kept if _leave_room(kept, kind) else {}


def string_form(node: Schema) -> dict[str, str]:
    """Give the node's pattern or else its format, if it is a plain one."""
    pattern = _PATTERN_PART.sub(_spelled_out, node.get("pattern", ""))
    if _PLAIN_PATTERN.fullmatch(pattern):
        return {"pattern": pattern}
    name = node.get("format")
    if name in _FORMAT_PATTERNS:
        return {"pattern": _FORMAT_PATTERNS[name]}
    return {"format": name} if name in _FORMATS else {}


def choices(node: Schema) -> dict[str, list[Any]]:
    """Group an enum's values by type. There are none unless every value is a scalar."""
    groups: dict[str, list[Any]] = {}
    for value in [node["const"]] if "const" in node else node.get("enum", ()):
        name = next((name for kind, name in _TYPES.items() if isinstance(value, kind)), None)
        if name is None:
            return {}
        groups.setdefault(name, []).append(value)
    return groups


def _spelled_out(part: re.Match[str]) -> str:
    # llama-server drops the whole schema, silently, if a pattern holds `\d`.
    return {r"\d": "[0-9]", "(?:": "("}.get(part[0], part[0].replace(r"\d", "0-9"))


def _leave_room(bounds: Schema, kind: str) -> bool:
    """Whether some value lies within the bounds."""
    low, high = -math.inf, math.inf
    for name, bound in bounds.items():
        is_open = name.startswith("exclusive")
        if "min" in name.lower():
            low = max(low, math.nextafter(bound, math.inf) if is_open else bound)
        else:
            high = min(high, math.nextafter(bound, -math.inf) if is_open else bound)
    return (math.ceil(low) if kind == "integer" and math.isfinite(low) else low) <= high
