"""The table of shape rules."""

from collections.abc import Callable

from graphdef.ir.ops.table import AnyFunction, OpTable

SHAPE_RULES = OpTable("shape rule", "graphdef.passes.shapes.shape_rules")
shape_rule = SHAPE_RULES.built_in


def register_shape_rule(*ops: str, override: bool = False) -> Callable[[AnyFunction], AnyFunction]:
    """A decorator that makes a function the shape rule of these ops. An op that has one already needs `override`.

    The function takes a Fact for each input, and names the attributes that it needs as keyword-only arguments. For
    each output it returns a tuple of sizes, None for an unknown shape, or a Fact; several outputs come as a list.
    """
    return SHAPE_RULES.register(*ops, override=override)
