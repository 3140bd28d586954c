"""The table of batching rules."""

from collections.abc import Callable

from graphdef.ir.ops.table import AnyFunction, OpFunction, OpTable

BATCHING_RULES = OpTable("batching rule", "graphdef.passes.batching.batching_rules")
batching_rule = BATCHING_RULES.built_in


def register_batching_rule(*ops: str, override: bool = False) -> Callable[[AnyFunction], AnyFunction]:
    """A decorator that makes a function the batching rule of these ops. An op that has one already needs `override`.

    The function is called as `rule(build, node, *operands, **attributes)` when some operand is batched. A list input
    comes as a list, and its keyword-only parameters name the attributes that it wants. It returns one result for each
    output: an Operand, or the name of a batched tensor. A single name stands for all the outputs of its node.
    """

    def register(function: AnyFunction) -> AnyFunction:
        # The same function may be defined again, as in a notebook.
        is_redefined = all(_full_name(find_rule(op)) == _full_name(function) for op in ops)
        return BATCHING_RULES.register(*ops, override=override or is_redefined)(function)

    return register


def find_rule(op: str) -> OpFunction | None:
    """The batching rule of an op, if it has one."""
    return BATCHING_RULES.get(op)


def _full_name(function: object) -> tuple[object, object]:
    return getattr(function, "__module__", None), getattr(function, "__qualname__", function)
