"""Operations compiled to a list of native calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from graphdef.interp.backends.onednn.chunking import split_into_chunks
from graphdef.interp.backends.onednn.costs import has_short_steps
from graphdef.interp.backends.onednn.fusion import fuse
from graphdef.interp.backends.onednn.library import library
from graphdef.interp.backends.onednn.lowering import Lowering
from graphdef.interp.backends.onednn.operations import (
    Algorithm,
    NativeTensor,
    Operation,
    Pool,
    Product,
    decline_unless,
    is_tame,
)
from graphdef.interp.backends.onednn.placement import Assembler, PackedWeights, Place, Storage, dense_place
from graphdef.interp.backends.onednn.primitives import ALIGNMENT, BoundPrimitive, aligned_bytes, new_stream
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node

Report: TypeAlias = Callable[[Node], None]

# Some kernels load a whole vector where only part of one is left.
_SPARE_BYTES = 256
_NEGATIVE_ZERO_BITS = -(1 << 31)
_MOST_IDLE_ARENAS = 8


class NativeRoutine:
    """Computes `outputs` from `inputs`, on any number of threads at once. Making one may raise Declined.

    The library only ever sees constants and the buffers of a workspace: inputs are copied in, and results out.
    Without `arenas`, it keeps no memory between runs.
    """

    def __init__(
        self,
        operations: Sequence[Operation],
        inputs: Sequence[NativeTensor],
        outputs: Sequence[NativeTensor],
        weights: PackedWeights,
        arenas: Arenas | None = None,
    ) -> None:
        operations = fuse(operations, outputs)
        self._shapes = [[value.shape for value in values] for values in (inputs, outputs)]
        self.chunks = split_into_chunks(operations, inputs) if all(x.constant is None for x in outputs) else 1
        # Which of 0.0 and -0.0 is larger is oneDNN's own choice. Behind a product, rounding leaves that open anyway.
        has_maximum = any(isinstance(each, Pool) and each.algorithm is Algorithm.MAX_POOL for each in operations)
        self.minds_zeros = has_maximum and not any(isinstance(each, Product) for each in operations)
        assembler = Assembler(weights)
        lowering = Lowering(assembler, operations, outputs)
        self.inputs = [dense_place(value.shape) for value in inputs]
        for value, place in zip(inputs, self.inputs, strict=True):
            lowering.put(value, place)
        self.instructions = assembler.instructions
        self.nodes: list[Node | None] = []
        usual = library().threads.usual()
        self._threads = min(usual, 1) if any(map(has_short_steps, operations)) else usual
        decline_unless(self._threads, "the library has lost its threads in a fork")
        with library().lock, library().threads.exactly(self._threads):
            for operation in operations:
                lowering.add(operation)
                self.nodes += [operation.node] * (len(self.instructions) - len(self.nodes))
            self.outputs = [assembler.dense(lowering.place_of(value)) for value in outputs]
            for instruction in self.instructions:
                instruction.primitive.code()
        self._arenas = arenas
        self.offsets, self.nbytes = _lay_out(
            [
                [place.buffer for place in self.inputs],
                *(list(instruction.buffers.values()) for instruction in self.instructions),
                [place.buffer for place in self.outputs],
            ]
        )

    def run(self, arrays: Sequence[Array], report: Report | None = None) -> list[Array] | None:
        """Fresh arrays, or None if the inputs have other shapes, or values that oneDNN gets wrong.

        `report` is told the node behind each native call that has finished.
        """
        threads, arenas = library().threads, self._arenas or Arenas()
        if threads.most() < self._threads or [array.shape for array in arrays] != self._shapes[0]:
            return None
        results = [np.empty(shape, np.float32) for shape in self._shapes[1]]
        chunks: Iterable[Sequence[Array]] = [[*arrays, *results]]
        if self.chunks > 1:
            chunks = zip(*(x.reshape(self.chunks, -1, *x.shape[1:]) for x in (*arrays, *results)), strict=True)
        arena = arenas.take()
        workspace = arena.workspace(self)
        with threads.exactly(self._threads):
            is_done = all(workspace.run(chunk[: len(arrays)], chunk[len(arrays) :], report) for chunk in chunks)
        arenas.give_back(arena)
        return results if is_done else None


class _Arena:
    """Memory for one run at a time of any routine."""

    def __init__(self) -> None:
        self._memory = aligned_bytes(0)
        self._workspaces: WeakKeyDictionary[NativeRoutine, _BoundCalls] = WeakKeyDictionary()

    def workspace(self, routine: NativeRoutine) -> _BoundCalls:
        workspace = self._workspaces.get(routine)
        if workspace is None:
            if routine.nbytes > len(self._memory):
                self._workspaces.clear()
                self._memory = aligned_bytes(max(routine.nbytes, 2 * len(self._memory)))
            workspace = self._workspaces[routine] = _BoundCalls(routine, self._memory)
        return workspace


class Arenas:
    """The memory that the routines of a plan share, for all its shapes: one arena for each thread that runs them."""

    def __init__(self) -> None:
        self._idle: list[_Arena] = []

    def take(self) -> _Arena:
        try:
            return self._idle.pop()
        except IndexError:
            return _Arena()

    def give_back(self, arena: _Arena) -> None:
        if len(self._idle) < _MOST_IDLE_ARENAS:
            self._idle.append(arena)


class _BoundCalls:
    """The calls of a routine, bound to some memory."""

    def __init__(self, routine: NativeRoutine, arena: Array) -> None:
        buffers = [
            *(place.buffer for place in routine.outputs),
            *(b for i in routine.instructions for b in i[1].values()),
        ]
        memory = {buffer: buffer.data for buffer in buffers if buffer.data is not None}
        memory |= {buffer: arena[offset : offset + buffer.nbytes] for buffer, offset in routine.offsets.items()}
        stream = new_stream()
        self._calls = [
            BoundPrimitive(primitive, stream, {role: memory[buffer] for role, buffer in buffers.items()})
            for primitive, buffers in routine.instructions
        ]
        self._program = list(zip_longest([call.arguments for call in self._calls], routine.nodes))
        self._minds_zeros = routine.minds_zeros
        self._execute = library().functions["primitive_execute"]
        self._inputs = [_view(memory, place) for place in routine.inputs]
        self._outputs = [_view(memory, place) for place in routine.outputs]

    def run(self, arrays: Sequence[Array], results: Sequence[Array], report: Report | None) -> bool:
        for view, array in zip(self._inputs, arrays, strict=True):
            if array.dtype != view.dtype:
                return False
            view[...] = array
            if not is_tame(view) or (self._minds_zeros and view.view(np.int32).min() == _NEGATIVE_ZERO_BITS):
                return False
        execute = self._execute
        for arguments, node in self._program:
            if execute(*arguments):
                return False
            if report is not None and node is not None:
                report(node)
        for result, view in zip(results, self._outputs, strict=True):
            result[...] = view
        return True


def _view(memory: dict[Storage, Array], place: Place) -> Array:
    return np.ndarray(place.shape, np.float32, memory[place.buffer])


def _lay_out(stages: Sequence[Iterable[Storage]]) -> tuple[dict[Storage, int], int]:
    """Offsets for the buffers that each stage touches, and their end. Those never needed together share memory."""
    last_use = {buffer: index for index, stage in enumerate(stages) for buffer in stage}
    homes: dict[Storage, Storage] = {}
    free: list[Storage] = []
    for index, stage in enumerate(stages):
        buffers = [buffer for buffer in dict.fromkeys(stage) if buffer.data is None]
        for buffer in buffers:
            if buffer not in homes:
                # The memory that was used last is the likeliest to be in the processor's cache.
                home = homes[buffer] = free.pop() if free else Storage(0)
                home.nbytes = max(home.nbytes, buffer.nbytes)
        free += [homes[buffer] for buffer in buffers if last_use[buffer] == index]
    starts, end = {}, 0
    for home in dict.fromkeys(homes.values()):
        starts[home] = end
        end += home.nbytes + -home.nbytes % ALIGNMENT + _SPARE_BYTES
    return {buffer: starts[home] for buffer, home in homes.items()}, end
