"""Reading inputs, outputs and attributes as TensorFlow's REGISTER_OP spells them."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from graphdef.ir.attributes import to_attr
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.signature import Arg, AttrSpec

_KINDS = ("string", "int", "float", "bool", "type", "shape", "tensor", "func")
_TENSORFLOW_TYPES = {"half": "float16", "float": "float32", "double": "float64"}
_ARG = re.compile(r"\s*(\w+)\s*:\s*(?:(\w+)\s*\*\s*)?(\w+)\s*")
_ATTR = re.compile(r"\s*(\w+)\s*:\s*(list\()?(\w+|\{.+?\})(?(2)\))\s*(?:>=\s*(-?\d+)\s*)?(?:=\s*(.+?)\s*)?")


def read_arg(text: str, attrs: Mapping[str, AttrSpec]) -> Arg:
    """From "x: float", "x: T" or "xs: N * T"."""
    match = _ARG.fullmatch(text)
    if match is None:
        raise GraphError(f"{text!r} is not like 'x: float', 'x: T' or 'xs: N * T'")
    name, count, kind = match.groups("")
    if count and (count not in attrs or attrs[count].type != "int"):
        raise GraphError(f"in {text!r}, {count!r} is not an attribute of type int")
    if kind not in attrs:
        return Arg(name, _dtype(kind, f"in {text!r}, {kind!r} is neither a dtype nor an attribute"), number_attr=count)
    if attrs[kind].type == "type":
        return Arg(name, type_attr=kind, number_attr=count)
    if attrs[kind].type != "list(type)" or count:
        raise GraphError(f"in {text!r}, the attribute {kind!r} is not a type")
    return Arg(name, type_list_attr=kind)


def read_attr(text: str) -> AttrSpec:
    """From "T: {float, double}", "N: int >= 1", "mode: {'up', 'down'} = 'up'" or "axes: list(int) = [0]"."""
    match = _ATTR.fullmatch(text)
    if match is None:
        raise GraphError(f"{text!r} is not like 'alpha: float = 0.2' or 'T: {{float, double}}'")
    name, is_list, kind, minimum, default = match.groups()
    allowed = None
    if kind.startswith("{"):
        choices = [choice.strip() for choice in kind[1:-1].split(",")]
        kind = "string" if choices[0].startswith(("'", '"')) else "type"
        allowed = tuple(_value(choice, kind) for choice in choices)
    if kind not in _KINDS:
        raise GraphError(f"in {text!r}, {kind!r} is not one of {', '.join(_KINDS)}")
    kind = f"list({kind})" if is_list else kind
    spec = AttrSpec(name, kind, default and _value(default, kind), allowed, int(minimum) if minimum else None)
    if default and (objection := spec.objection(spec.default)):
        raise GraphError(f"by default, {objection}")
    return spec


def _value(text: str, kind: str) -> Any:
    if kind == "type":
        return _dtype(text, f"{text!r} is not a dtype")
    try:
        value = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (SyntaxError, ValueError):
        raise GraphError(f"{text!r} is not a value of type {kind}") from None
    return to_attr(value, kind)


def _dtype(text: str, otherwise: str) -> DType:
    name = text.removeprefix("DT_").lower() if text.startswith("DT_") else text
    name = _TENSORFLOW_TYPES.get(name, name)
    if name not in DType.__members__:
        raise GraphError(otherwise)
    return DType[name]
