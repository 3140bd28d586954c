"""The table of converters."""

from collections.abc import Callable

from graphdef.ir.ops.table import AnyFunction, OpTable

CONVERTERS = OpTable("converter", "graphdef.targets.onnx.converters")
converter = CONVERTERS.built_in


def register_converter(op: str, /, *, override: bool = False) -> Callable[[AnyFunction], AnyFunction]:
    """A decorator that makes a function export your own op, or with `override`, an op that has a converter.

    It takes an `OnnxBuilder` and a `Value` for each input, names the attributes that it needs as keyword-only
    arguments, and returns a `Value` or a list of them. It raises `GraphError` to refuse a node.
    """
    return CONVERTERS.register(op, override=override)
