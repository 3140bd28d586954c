"""The table of batching rules."""

import functools
import importlib
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from graphdef.ir.errors import GraphError

Rule: TypeAlias = Callable[..., Any]
AnyRule = TypeVar("AnyRule", bound=Rule)

_BUILT_IN = "graphdef.passes.batching.batching_rules"
_rules: dict[str, Rule] = {}


def batching_rule(*ops: str, override: bool = False) -> Callable[[AnyRule], AnyRule]:
    """Make a function the batching rule of these ops. An op that has one already needs `override`.

    The function is called as `rule(build, node, *operands, **attributes)` when some operand is batched. A list input
    comes as a list, and its keyword-only parameters name the attributes that it wants. It returns one result for each
    output: an Operand, or the name of a batched tensor. A single name stands for all the outputs of its node.
    """

    def register(function: AnyRule) -> AnyRule:
        if not function.__module__.startswith(_BUILT_IN):
            _load_built_in_rules()
        for op in ops:
            if op in _rules and not override and _full_name(_rules[op]) != _full_name(function):
                raise GraphError(
                    f"{op} has the batching rule {_full_name(_rules[op])}; say override=True to replace it"
                )
        _rules.update(dict.fromkeys(ops, function))
        return function

    return register


def find_rule(op: str) -> Rule | None:
    """The batching rule of an op, if it has one."""
    _load_built_in_rules()
    return _rules.get(op)


@functools.cache
def attributes_wanted(rule: Rule) -> list[str]:
    return inspect.getfullargspec(rule).kwonlyargs


def _full_name(function: Rule) -> str:
    return f"{function.__module__}.{function.__qualname__}"


@functools.cache
def _load_built_in_rules() -> None:
    for file in sorted(os.listdir(os.path.join(os.path.dirname(__file__), "batching_rules"))):
        if file.endswith(".py") and not file.startswith("_"):
            importlib.import_module(f"{_BUILT_IN}.{file[:-3]}")
