"""The table of shape rules."""

import functools
import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

Rule: TypeAlias = Callable[..., Any]
AnyRule = TypeVar("AnyRule", bound=Rule)

_rules: dict[str, Rule] = {}


def shape_rule(*ops: str) -> Callable[[AnyRule], AnyRule]:
    """Make a function the shape rule of these ops. See `graphdef.passes.shapes.shape_rules` for its form."""

    def register(function: AnyRule) -> AnyRule:
        for op in ops:
            if _rules.setdefault(op, function) is not function:
                raise ValueError(f"{op} has a shape rule already, in {_rules[op].__module__}")
        return function

    return register


@functools.cache
def shape_rules() -> Mapping[str, Rule]:
    for file in sorted(os.listdir(os.path.join(os.path.dirname(__file__), "shape_rules"))):
        if file.endswith(".py") and not file.startswith("_"):
            importlib.import_module(f"graphdef.passes.shapes.shape_rules.{file[:-3]}")
    return _rules
