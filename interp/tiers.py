"""Putting off a backend's preparation until it pays."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from graphdef.interp.steps import Executable, Observer, Plan, Step, all_steps
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.effects import REPEATABLE

Shapes: TypeAlias = tuple[tuple[int, ...], ...]

_MOST_REMEMBERED_SHAPES = 4096


def shapes_of(arguments: Sequence[Array]) -> Shapes:
    return (arguments[0].shape,) if len(arguments) == 1 else tuple([argument.shape for argument in arguments])


class Tiers:
    """Runs the graph as written until feeds of the same shapes have given an answer, and then what `prepare` gives.

    So a single run pays for no pass, and shapes that do not fit are reported before a pass can hide the node.
    """

    def __init__(self, written: Plan, prepare: Callable[[], Executable]) -> None:
        self._written, self._prepare = written, prepare
        self._prepared: Executable | None = None
        self._answered: set[Shapes] = set()
        self._lock = threading.Lock()

    def execute(self, arguments: Sequence[Array], observer: Observer | None) -> list[Any]:
        shapes = shapes_of(arguments)
        if shapes not in self._answered:
            results = self._written.execute(arguments, observer)
            if len(self._answered) >= _MOST_REMEMBERED_SHAPES:
                self._answered.pop()
            self._answered.add(shapes)
            return results
        try:
            return (self._prepared or self._prepare_once()).execute(arguments, observer)
        except GraphError:
            if not self._can_repeat:
                raise
        # The error should name the node that the user wrote, which a pass may have replaced.
        return self._written.execute(arguments, observer)

    def _prepare_once(self) -> Executable:
        with self._lock:
            if self._prepared is None:
                try:
                    self._prepared = self._prepare()
                except GraphError:  # Such as a broken node that these fetches do not need.
                    self._prepared = self._written
                except Exception as error:
                    warnings.warn(f"preparing the graph failed, so it runs as written: {error!r}", stacklevel=1)
                    self._prepared = self._written
            return self._prepared

    @cached_property
    def _can_repeat(self) -> bool:
        """Whether a run that failed has changed nothing."""
        return self._prepared is not self._written and not any(map(self._has_effect, all_steps(self._written.block)))

    def _has_effect(self, step: Step) -> bool:
        return self._written.block.scope.graph.library.effects(step.node) not in REPEATABLE
