"""Judge whether a typed value, as it now stands, still fits its pydantic type.

pydantic passes an instance unseen, and a JSON round trip blanks secrets and excluded fields. So
the type's core schema is rebuilt to look inside instances, strictly, and its output is discarded.
A validator that transforms its input may well turn down its own output, so a failure that a
freshly validated value shows too is forgiven.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator, ValidationError, core_schema

from guardpipe.formats.values import plain

Node = dict[str, Any]

READS_RAW_INPUT = ("function-before", "function-wrap", "function-plain")

_NOBODY = object()
_WITH_BOUNDS = ("int", "float", "decimal", "str", "bytes", "date", "time", "datetime", "literal")
_INNER = (
    *("schema", "items_schema", "keys_schema", "values_schema", "extras_schema"),
    *("lax_schema", "strict_schema", "json_schema", "python_schema", "arguments_schema"),
    *("choices", "steps", "fields", "definitions"),
)


def map_inner(node: Node, change: Callable[[Node], Any]) -> Node:
    """Copy one core schema, with `change` applied to each schema directly inside it."""

    def visit(inner: Any) -> Any:
        if isinstance(inner, list | tuple):
            return type(inner)(map(visit, inner))
        if not isinstance(inner, dict):
            return inner
        if isinstance(inner.get("type"), str):
            return change(inner)
        return {name: visit(schema) for name, schema in inner.items()}

    return node | {key: visit(node[key]) for key in _INNER if key in node}


class Assembled(NamedTuple):
    """A value made of validated parts. It vouches for what their validators transformed, but no
    validator has seen them together."""

    value: Any


class _Pardons:
    """The failures of trusted values. Those of the `teacher` are added as they come."""

    def __init__(self) -> None:
        self.teacher: object = _NOBODY
        self.is_taught = False
        self._known: dict[int, set[object]] = {}

    def covers(self, node: Node, value: Any, crashed: bool, info: Any) -> bool:
        kind = node["type"]
        # One that expects the model's form of a value may fail on every one of its outputs.
        key = type(value) if kind in READS_RAW_INPUT else repr(plain(value))
        known = self._known.setdefault(id(node), set())
        vouches = (
            crashed
            or not isinstance(self.teacher, Assembled)
            or (kind == "input" and _transforms(node["of"], value, info))
        )
        if self.teacher is not _NOBODY and vouches:
            known.add(key)
        if crashed and kind == "function-plain":
            # Nothing but its earlier outputs, if there are any, says what type it gives.
            return key in known or (self.is_taught and not known)
        # The schema inside one of the other kinds still judges the value.
        return key in known or (crashed and kind in READS_RAW_INPUT)


class Revalidator:
    """The judge for one core schema."""

    def __init__(self, schema: Node, config: Node) -> None:
        self._runs_user_code = False
        rebuilt = self._rebuild(schema)
        strict: Any = {**config, "strict": True}
        self._validator = SchemaValidator(rebuilt, strict, _use_prebuilt=False)

    def error(self, value: Any, trusted: Callable[[], Iterable[Any]]) -> ValidationError | None:
        """Say what is wrong. `trusted` gives freshly validated values, and is seldom called."""
        pardons = _Pardons()
        error = self._try(value, pardons)
        if error is None:
            return None
        for teacher in trusted():
            pardons.teacher = teacher
            self._try(teacher.value if isinstance(teacher, Assembled) else teacher, pardons)
        pardons.teacher, pardons.is_taught = _NOBODY, True
        return self._try(value, pardons)

    def _try(self, value: Any, pardons: _Pardons) -> ValidationError | None:
        try:
            self._validator.validate_python(
                copy.deepcopy(value) if self._runs_user_code else value, context=pardons
            )
        except ValidationError as error:
            return error
        return None

    def _rebuild(self, node: Node) -> Any:
        node = map_inner(node, self._rebuild)
        node.pop("validation_alias", None)
        kind = node["type"]
        if kind == "json":
            return node.get("schema", {"type": "any"})
        if "config" in node or kind in ("model", "dataclass", "typed-dict"):
            config = {**node.get("config", {}), "strict": True}
            if kind == "model" and config.get("extra_fields_behavior") == "forbid":
                del config["extra_fields_behavior"]  # A cached_property would count as extra.
            node["config"] = config
        if kind in ("model", "dataclass"):
            self._runs_user_code |= bool(node.get("post_init"))
            return _instance(node)
        if kind == "default":
            return {**node, "schema": _tolerant(node["schema"], node), "on_error": "raise"}
        if not kind.startswith("function-"):
            return node
        self._runs_user_code = True
        if kind == "function-before":
            return {**node, "function": {"type": "with-info", "function": _probe(node)}}
        if kind == "function-after" and node["schema"]["type"] == "enum":
            node["schema"] = {**node["schema"], "strict": False}  # For use_enum_values.
        if "schema" in node and node["schema"]["type"] in _WITH_BOUNDS:
            # The bounds are for the validator's input, and the value is its output.
            node["schema"] = _tolerant(node["schema"], {"type": "input", "of": node})
        # pydantic's own wrappers know their outputs, and the schema inside them does not.
        is_own = str(getattr(node["function"]["function"], "__module__", "")).startswith(
            "pydantic."
        )
        if kind == "function-wrap" and not is_own:
            return {**node, "function": {"type": "with-info", "function": _probe(node)}}
        return _tolerant(node, node)


def _transforms(node: Node, value: Any, info: Any) -> bool:
    """Whether a validator changes this value. If not, it cannot be why a bound is broken."""
    function = node["function"]
    handlers = [lambda inner: inner] if node["type"] == "function-wrap" else []
    extra = [info] if function["type"] == "with-info" else []
    try:
        return bool(function["function"](value, *handlers, *extra) != value)
    except (ValueError, AssertionError):
        return False
    except Exception:
        return True  # It takes another type than it gives.


def _instance(node: Node) -> Any:
    """Require an instance, where pydantic would take a dict too, and look inside it."""
    ref = node.pop("ref", None)
    node["revalidate_instances"] = "always"
    if node["type"] == "model":
        node["custom_init"] = False
    fields: Any = _tolerant(node, node) if node.get("post_init") else node
    return core_schema.chain_schema([core_schema.is_instance_schema(node["cls"]), fields], ref=ref)


def _raise_unless_pardoned(node: Node, value: Any, error: Exception, info: Any) -> None:
    crashed = not isinstance(error, ValueError | AssertionError)
    if info.context.covers(node, value, crashed, info):
        return
    raise ValueError(f"a validator raised {error!r}") if crashed else error


def _tolerant(inner: Node, node: Node) -> Any:
    """Validate by `inner`, but pass on the input, so that nothing is transformed twice."""
    default = node.get("default", _tolerant)

    def look(value: Any, validate: Any, info: Any) -> Any:
        # pydantic does not validate a default, so it need not fit.
        if type(value) is not type(default) or value != default:
            try:
                validate(value)
            except Exception as error:
                _raise_unless_pardoned(node, value, error, info)
        return value

    ref = inner.pop("ref", None)
    return core_schema.with_info_wrap_validator_function(look, inner, ref=ref)


def _probe(node: Node) -> Callable[..., Any]:
    """Let a before or wrap validator object, but hand the value itself to the schema inside."""
    function = node["function"]

    def look(value: Any, *arguments: Any) -> Any:
        *handlers, info = arguments
        given = arguments if function["type"] == "with-info" else handlers
        try:
            function["function"](copy.copy(value), *given)
        except Exception as error:
            _raise_unless_pardoned(node, value, error, info)
        for validate in handlers:
            validate(value)
        return value

    return look
