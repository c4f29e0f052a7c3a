"""How large a translated schema is, in the terms that providers limit."""

from __future__ import annotations

from collections import Counter

from guardpipe.models.subsets.combining import Schema


def measure(schema: Schema) -> Counter[str]:
    """Count the schema's parts, and a definition's once for each use.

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
