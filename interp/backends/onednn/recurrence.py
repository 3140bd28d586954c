"""Running a While that is an LSTM layer as one primitive."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from graphdef.interp.backend import Backend
from graphdef.interp.backends.onednn.cells import LstmLoop
from graphdef.interp.backends.onednn.costs import WORK_THAT_PAYS
from graphdef.interp.backends.onednn.library import is_loadable
from graphdef.interp.backends.onednn.locating import NAME
from graphdef.interp.backends.onednn.operations import Declined, Lstm, NativeTensor, Sizes, decline_unless, is_tame
from graphdef.interp.backends.onednn.placement import PackedWeights
from graphdef.interp.backends.onednn.routines import Arenas, NativeRoutine
from graphdef.interp.backends.onednn.tracing import is_plain
from graphdef.interp.kernels._persistent import PersistentList
from graphdef.interp.kernels.tensor_lists import TensorList
from graphdef.interp.partition import Piece
from graphdef.interp.steps import Executable, Plan, Step, current_run
from graphdef.interp.values import box, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import dims_compatible

LSTM_OP = "_OneDnnLstm"
_MOST_ROUTINES = 256


def lstm_step(plan: Plan, step: Step, fallback: Backend, *, eager: bool) -> Step | None:
    """A step to take the place of a While, if that is an LSTM."""
    try:
        return _NativeLstm(plan, step, fallback, eager).step() if is_plain(step) else None
    except Declined:
        return None


class _NativeLstm:
    """A run whose shapes, indices or numbers are at all unusual goes round the loop, on `fallback`."""

    def __init__(self, plan: Plan, step: Step, fallback: Backend, eager: bool) -> None:
        loop = LstmLoop(step)
        self._piece = Piece(plan.block.scope, [step], list(dict.fromkeys(step.inputs)), step.outputs, {})
        self._places = [self._piece.inputs.index(slot) for slot in step.inputs]
        self._loop, self._fallback, self._context = loop, fallback, step.context(step.node)
        self._constants = [loop.fixed_value(slot, [plan.template[i] for i in step.inputs]) for slot in loop.weights]
        self._weights, self._arenas = PackedWeights(), Arenas()
        self._routine = functools.lru_cache(_MOST_ROUTINES)(self._compile)
        self._work_to_await = 0 if eager else WORK_THAT_PAYS

    def step(self) -> Step:
        return self._piece.as_step(LSTM_OP, NAME, self._run)

    def _run(self, arrays: Sequence[Array]) -> Sequence[Array]:
        with contextlib.suppress(Declined, GraphError):
            return self._run_natively([arrays[place] for place in self._places])
        return self._by_fallback.execute(arrays, current_run.get().observer)

    def _run_natively(self, values: list[Array]) -> list[Array]:
        loop, slots = self._loop, self._loop.before_first_step(values)
        decline_unless(not any(slots[slot].ndim for slot in loop.numbers), "a counter or a bound is no scalar")
        count = min(int(slots[bound]) - int(slots[counter]) for counter, bound in loop.bounds)
        self._context.count_iteration(count)
        start = int(slots[loop.position])
        items = list(unbox(slots[loop.sequence], TensorList).items)[max(start, 0) : start + count]
        decline_unless(start >= 0 and len(items) == count > 0, "it is empty, or reads outside its list")
        decline_unless(len({getattr(item, "shape", None) for item in items}) == 1, "the steps differ in shape")
        weights = [slots[slot] for slot in loop.weights]
        self._work_to_await -= count * slots[loop.h].size * 4 * sum(len(each) for each in weights[:2] if each.ndim)
        decline_unless(self._work_to_await <= 0 and is_loadable(), "it does not pay yet")
        operands = [np.array(items), slots[loop.h], slots[loop.c], *weights]
        routine = self._routine(tuple(x.shape for x in operands))
        fed = [x for x, fixed in zip(weights, self._constants, strict=True) if fixed is None]
        results = routine and routine.run(operands[:3] + fed)
        if not results:
            raise Declined("its shapes do not fit, or its numbers are not tame")
        outputs, final = results[0], list(values)
        final[loop.h], final[loop.c] = outputs[-1], results[1]
        for counter in loop.counters:
            final[counter] = np.asarray(int(values[counter]) + count).astype(values[counter].dtype)
        for variable, index in loop.records:
            written = outputs if index in loop.counters else outputs[-1:]
            final[variable] = _with_items(values[variable], int(slots[index]), written)
        return final

    def _compile(self, shapes: tuple[Sizes, ...]) -> NativeRoutine | None:
        with contextlib.suppress(Declined):
            decline_unless(len(shapes[0]) == 3 and len(shapes[1]) == 2, "the rank is wrong")
            (count, batch, features), units = shapes[0], shapes[1][1]
            wanted = (batch, units), (batch, units), (features, 4 * units), (units, 4 * units), (4 * units,)
            decline_unless(shapes[1:] == wanted, "the sizes differ")
            decline_unless(all(x is None or is_tame(x) for x in self._constants), "the weights are not tame")
            operands = list(map(NativeTensor, shapes, [None, None, None, *self._constants]))
            lstm = Lstm(operands, NativeTensor((count, batch, units)), NativeTensor((batch, units)))
            inputs = [x for x in operands if x.constant is None]
            return NativeRoutine([lstm], inputs, [lstm.output, lstm.state], self._weights, self._arenas)
        return None

    @cached_property
    def _by_fallback(self) -> Executable:
        return self._fallback.executable(self._piece.plan)


def _with_items(handle: Array, start: int, rows: Array) -> Array:
    old = unbox(handle, TensorList)
    fits = old.dtype is DType.float32 and dims_compatible(old.dims, rows.shape[1:])
    decline_unless(fits and 0 <= start <= old.items.size - len(rows), "it writes what its list has no room for")
    items = list(old.items)
    items[start : start + len(rows)] = rows
    return box(old.holding(PersistentList.of(items)))
