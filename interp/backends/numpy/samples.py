"""Running a plan once, to see the shape of each of its values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.interp.steps import Loop, Observer, Plan
from graphdef.ir.ops.traits import WHILES

MOST_KEPT_ELEMENTS = 1024


class _Recorder(list[Any]):
    """Slots that remember what they held. Of a large array, that is just its shape and type, unless it is `whole`."""

    def __init__(self, plan: Plan, arguments: Sequence[Any]) -> None:
        super().__init__([*arguments, *plan.template[len(arguments) :]])
        self.samples = list(self)
        self._whole: set[int] = set(plan.results)
        self._exits: set[int] = set()
        for step in plan.block.steps:
            if isinstance(step, Loop):
                self._exits.update(step.writes)
            elif step.node.op in WHILES:
                self._whole.update(step.inputs)
            elif step.node.op == "ReadVariableOp":
                self._whole.update(step.outputs)

    def __setitem__(self, slot: Any, value: Any) -> None:
        super().__setitem__(slot, value)
        if value is None or (self.samples[slot] is not None and slot not in self._exits):
            return
        if type(value) is np.ndarray and value.size > MOST_KEPT_ELEMENTS and slot not in self._whole:
            value = np.broadcast_to(np.empty((), value.dtype), value.shape)
        self.samples[slot] = value


def record(plan: Plan, arguments: Sequence[Any], observer: Observer | None = None) -> list[Any]:
    """Run a plan, and give a sample for each slot. Those of its arguments and results are the values themselves."""
    slots = _Recorder(plan, arguments)
    plan.block.execute(slots, observer)
    return slots.samples
