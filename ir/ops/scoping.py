"""Undoing what users register."""

import contextlib
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from graphdef.ir.errors import GraphError

_open_scopes: list[contextlib.ExitStack] = []


class RegistrationError(GraphError, ValueError):
    """Something is registered a second time, or is not fit to be registered."""


@contextlib.contextmanager
def registration_scope() -> Iterator[None]:
    """A `with` block whose ops, kernels, rules, passes and backends are unregistered at its end.

    What they replaced comes back. While the block lasts, they hold for every thread of the process.
    """
    with contextlib.ExitStack() as scope:
        _open_scopes.append(scope)
        scope.callback(_open_scopes.remove, scope)
        yield


def at_end_of_scope(undo: Callable[[], object]) -> None:
    if _open_scopes:
        _open_scopes[-1].callback(undo)


def put(registry: MutableMapping[str, Any], name: str, item: object) -> None:
    """Set an entry until the scope ends."""
    before = {name: registry[name]} if name in registry else None
    at_end_of_scope(lambda: registry.update(before) if before else registry.pop(name, None))
    registry[name] = item
