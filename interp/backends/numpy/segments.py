"""Compiling the pieces between the Switch and Merge nodes of a block, where it does not always go the same way."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from graphdef.interp.backends.numpy.lowerings.table import lowered_ops
from graphdef.interp.binding import SUBGRAPH_OP
from graphdef.interp.partition import Constants, Piece, partitioned, partitioned_loop
from graphdef.interp.steps import Executable, Loop, Plan, Step, current_run

Specialize: TypeAlias = Callable[[Plan], Executable]

# Entering compiled code costs about as much as running this many small nodes.
_FEWEST_LOWERED_STEPS = 4


def segmented_plan(plan: Plan, specialize: Specialize) -> Plan:
    return partitioned(plan, bool, functools.partial(_compiled, specialize))


def segmented_loop(loop: Loop, constants: Constants, specialize: Specialize) -> Loop:
    return partitioned_loop(loop, constants, bool, functools.partial(_compiled, specialize))


def _compiled(specialize: Specialize, piece: Piece) -> Sequence[Step]:
    if sum(step.node.op in lowered_ops() for step in piece.steps) < _FEWEST_LOWERED_STEPS:
        return piece.steps
    compiled = specialize(piece.plan)
    return [piece.as_step(SUBGRAPH_OP, "numpy", lambda arrays: compiled.execute(arrays, current_run.get().observer))]
