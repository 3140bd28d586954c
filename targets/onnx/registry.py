"""The table of converters."""

from collections.abc import Callable
from typing import Any

from graphdef.ir.ops.binding import keywords_for
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.table import AnyFunction, OpTable
from graphdef.targets.onnx.builder import Value

CONVERTERS = OpTable("converter", "graphdef.targets.onnx.converters")
converter = CONVERTERS.built_in


def register_converter(op: str, /, *, override: bool = False) -> Callable[[AnyFunction], AnyFunction]:
    """A decorator that makes a function export your own op, or with `override`, an op that has a converter.

    It takes an `OnnxBuilder` and a `Value` for each input, names the attributes that it needs as keyword-only
    arguments, and returns a `Value` or a list of them. It raises `GraphError` to refuse a node.
    """
    return CONVERTERS.register(op, override=override)


def as_other_op(op: str, /, *inputs: Value, **attrs: Any) -> Any:
    """What the converter of another op makes of these inputs. Attributes that are not given have their defaults."""
    function, signature = CONVERTERS[op], op_signature(op)
    return function(
        inputs[0].build, *inputs, **keywords_for(function, op, {**(signature.defaults if signature else {}), **attrs})
    )
