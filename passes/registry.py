"""Passes by name."""

import importlib
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.ops.scoping import put

Pass: TypeAlias = Callable[[Graph], Graph]
AnyPass = TypeVar("AnyPass", bound=Pass)

_passes: dict[str, Pass] = {}


def register(function: AnyPass) -> AnyPass:
    """Let `optimize` and the command line find a pass by its function's name. Use it as a decorator."""
    name = function.__name__
    known = _passes.get(name)
    # The same module may define a pass again, as a notebook does.
    if known is not None and known.__module__ != function.__module__:
        raise GraphError(f"a pass named {name!r} is registered already, in {known.__module__}")
    if function.__module__.startswith("graphdef."):  # Ours are imported when first used, which may be inside a scope.
        _passes[name] = function
    else:
        put(_passes, name, function)
    return function


def pass_names() -> list[str]:
    """The names of the built-in passes and of those that were registered."""
    package = importlib.import_module("graphdef.passes")
    for name in dir(package):
        getattr(package, name, None)  # A pass registers itself when its module is imported.
    return sorted(_passes)


def find_pass(name: str) -> Pass:
    if name not in _passes and name not in pass_names():
        hint = did_you_mean(name, _passes) or f" The passes are: {', '.join(sorted(_passes))}."
        raise GraphError(f"no pass is named {name!r}.{hint}")
    return _passes[name]
