"""Running a plan once to learn the shapes of its tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphdef.interp.backends.onednn.operations import Sizes, is_tame
from graphdef.interp.registry import KERNELS
from graphdef.interp.steps import Observer, Plan, Scope, Step, current_run
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node

_MOST_SIZES = 32


class Seen(NamedTuple):
    """A tensor that a region could use: tame float32 numbers, or a few integers, which are then kept as `sizes`."""

    shape: Sizes
    sizes: Array | None = None


def seen(value: Any) -> Seen | None:
    if type(value) is not np.ndarray:
        return None
    if value.dtype.kind == "i" and value.size <= _MOST_SIZES:
        return Seen(value.shape, value.copy())
    return Seen(value.shape) if value.dtype == np.float32 and is_tame(value) else None


def is_plain(step: Step) -> bool:
    """Whether a step always runs, on arrays, and means what TensorFlow's op of that name does."""
    if step.routes or step.reads_reference or step.guards or step.token is not None:
        return False
    op = step.node.op
    return step.backend == "reference" and KERNELS.is_built_in(op) and op not in step.context(step.node).graph.functions


def trace(
    plan: Plan, arguments: Sequence[Array], observer: Observer | None
) -> tuple[list[Any], dict[int, Seen | None]]:
    """The plan's results, and what each argument and each step outside its loops put into a slot."""
    found = dict(enumerate(map(seen, arguments)))
    steps = {step.node.name: step for step in plan.block.steps if isinstance(step, Step)}
    run = current_run.get()
    depth = run.depth

    def record(scope: Scope, node: Node, outputs: list[Any]) -> None:
        # A function that the plan calls, which may be itself, can have nodes of the same names.
        if outputs and scope is plan.block.scope and run.depth == depth and node.name in steps:
            found.update(zip(steps[node.name].outputs, map(seen, outputs), strict=True))
        if observer is not None:
            observer(scope, node, outputs)

    return plan.execute(arguments, record), found
