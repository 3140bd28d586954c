"""Operations compiled to a list of native calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import TypeAlias

import numpy as np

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
from graphdef.interp.backends.onednn.primitives import BoundPrimitive, aligned_bytes, new_stream
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node

Report: TypeAlias = Callable[[Node], None]

# Some kernels load a whole vector where only part of one is left.
_SPARE_BYTES = 256
_NEGATIVE_ZERO_BITS = -(1 << 31)
_MOST_IDLE_WORKSPACES = 8


class NativeRoutine:
    """Computes `outputs` from `inputs`, on any number of threads at once. Making one may raise Declined.

    The library only ever sees constants and the buffers of a workspace: inputs are copied in, and results out.
    """

    def __init__(
        self,
        operations: Sequence[Operation],
        inputs: Sequence[NativeTensor],
        outputs: Sequence[NativeTensor],
        weights: PackedWeights,
    ) -> None:
        operations = fuse(operations, outputs)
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
        self._threads = library().threads.usual()
        decline_unless(self._threads, "the library has lost its threads in a fork")
        with library().lock, library().threads.exactly(self._threads):
            for operation in operations:
                lowering.add(operation)
                self.nodes += [operation.node] * (len(self.instructions) - len(self.nodes))
            self.outputs = [assembler.dense(lowering.place_of(value)) for value in outputs]
            for instruction in self.instructions:
                instruction.primitive.code()
        self._idle: list[_Workspace] = []

    def run(self, arrays: Sequence[Array], report: Report | None = None, *, keep: bool = True) -> list[Array] | None:
        """Fresh arrays, or None if the inputs have other shapes, or values that oneDNN gets wrong.

        `report` is told the node behind each native call that has finished. `keep` keeps the workspace for later runs.
        """
        threads = library().threads
        if threads.most() < self._threads:
            return None
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = _Workspace(self)
        with threads.exactly(self._threads):
            results = workspace.run(arrays, report)
        if keep and len(self._idle) < _MOST_IDLE_WORKSPACES:
            self._idle.append(workspace)
        return results


class _Workspace:
    """The memory of one run, with every call bound to it."""

    def __init__(self, routine: NativeRoutine) -> None:
        stages = [
            [place.buffer for place in routine.inputs],
            *(list(instruction.buffers.values()) for instruction in routine.instructions),
            [place.buffer for place in routine.outputs],
        ]
        memory, stream = _allocate(stages), new_stream()
        self._calls = [
            BoundPrimitive(primitive, stream, {role: memory[buffer] for role, buffer in buffers.items()})
            for primitive, buffers in routine.instructions
        ]
        self._program = list(zip_longest([call.arguments for call in self._calls], routine.nodes))
        self._minds_zeros = routine.minds_zeros
        self._execute = library().functions["primitive_execute"]
        self._inputs = [_view(memory, place) for place in routine.inputs]
        self._outputs = [_view(memory, place) for place in routine.outputs]

    def run(self, arrays: Sequence[Array], report: Report | None) -> list[Array] | None:
        for view, array in zip(self._inputs, arrays, strict=True):
            if array.shape != view.shape or array.dtype != view.dtype:
                return None
            view[...] = array
            if not is_tame(view) or (self._minds_zeros and view.view(np.int32).min() == _NEGATIVE_ZERO_BITS):
                return None
        execute = self._execute
        for arguments, node in self._program:
            if execute(*arguments):
                return None
            if report is not None and node is not None:
                report(node)
        return [view.copy() for view in self._outputs]


def _view(memory: dict[Storage, Array], place: Place) -> Array:
    return np.ndarray(place.shape, np.float32, memory[place.buffer])


def _allocate(stages: Sequence[Iterable[Storage]]) -> dict[Storage, Array]:
    """Memory for the buffers that each stage touches. Those that are never needed together share it."""
    last_use = {buffer: index for index, stage in enumerate(stages) for buffer in stage}
    memory = {buffer: buffer.data for buffer in last_use if buffer.data is not None}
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
    blocks = {home: aligned_bytes(home.nbytes + _SPARE_BYTES) for home in set(homes.values())}
    return memory | {buffer: blocks[home] for buffer, home in homes.items()}
