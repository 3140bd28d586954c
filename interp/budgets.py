"""Holding a run to the limits `live_bytes` and `work`."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

from graphdef.interp.errors import RunLimitError
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import current_limits, past_limit
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.costs import has_multiply_adds, multiply_adds
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.tensor import Tensor

# Numbers that take less are not counted, since counting would cost as much as computing them.
SMALL_BYTES = 4096
# The unit of work is about a nanosecond.
STEP_WORK = 3000
_STRING_WORK = 200
_MULTIPLY_ADDS_PER_UNIT = 16
_FRESH_BYTES_PER_UNIT = 4


class Meter:
    """The work that is left."""

    def __init__(self) -> None:
        self.left = current_limits().work

    def spend(self, work: int) -> None:
        """Call before the work. What cannot be afforded is not done, and so costs nothing."""
        if work > self.left:
            raise RunLimitError(past_limit("the graph needs more work", "work"))
        self.left -= work


current_meter: ContextVar[Meter | None] = ContextVar("current_meter", default=None)
_shared_meter: ContextVar[Meter | None] = ContextVar("shared_meter", default=None)


@contextmanager
def metered(meter: Meter | None = None) -> Iterator[Meter]:
    """All that is computed within the block shares one allowance of `work`. Past it comes a `RunLimitError`."""
    meter = meter or Meter()
    token = current_meter.set(meter)
    try:
        yield meter
    finally:
        current_meter.reset(token)


@contextmanager
def shared_allowance() -> Iterator[Meter]:
    """One meter for a job that meters only parts of itself. Nested blocks get that of the outermost."""
    meter = _shared_meter.get() or Meter()
    token = _shared_meter.set(meter)
    try:
        yield meter
    finally:
        _shared_meter.reset(token)


def spend(work: int) -> None:
    """For a kernel whose work cannot be told from the sizes of its inputs."""
    if (meter := current_meter.get()) is not None:
        meter.spend(work)


def estimated_work(node: Node, inputs: Sequence[Any]) -> int:
    """What a kernel will spend on these inputs, to within a small factor. Writing the results is charged afterwards."""
    op = node.op
    if op in traits.READ_LITTLE or op == RESULT_OP:
        return STEP_WORK
    read = 0
    for x in inputs:
        if type(x) is np.ndarray:
            read += x.size * _STRING_WORK if x.dtype.hasobject else x.size
    if read < STEP_WORK and op not in traits.FILTER_GRADIENTS:
        return STEP_WORK
    arrays = [x for x in inputs if type(x) is np.ndarray]
    if op in traits.POOLS:
        return read * min(math.prod(node.attrs.get("ksize", ())), read)
    if op in traits.MATRIX_DECOMPOSITIONS:
        return read * max(arrays[0].shape[-2:], default=1)
    if has_multiply_adds(op):
        result = tuple(map(int, arrays[1].flat)) if op in traits.FILTER_GRADIENTS else None
        count = multiply_adds(node, [x.shape for x in arrays], result) or 0
        # NumPy multiplies integers without BLAS.
        return STEP_WORK + max(count, read) // (1 if arrays[-1].dtype.kind in "iu" else _MULTIPLY_ADDS_PER_UNIT)
    return STEP_WORK + read


def held_bytes(x: Array) -> int:
    """With the text of strings. A string that stands many times counts each time, as the next op will copy it."""
    if x.dtype.kind == "O" and x.size and type(x.flat[0]) is bytes:
        return x.nbytes + sum(map(len, x.flat))
    return x.nbytes


def check_constants(nodes: Iterable[Node]) -> None:
    """A few bytes of a file declare a constant of any size, and a plan holds all its constants at once."""
    size, limits = 0, current_limits()
    for node in nodes:
        if node.op == "Const" and type(tensor := node.attrs.get("value")) is Tensor and not tensor.content:
            with suppress(GraphError):  # The planner says what is wrong, and where.
                declared = min(tensor.size * tensor.dtype.numpy.itemsize, limits.tensor_bytes)
                size += max(declared - sum(map(len, tensor.packed.values())), 0)
    if size > limits.live_bytes:
        raise RunLimitError(past_limit(f"the graph declares constants of {size:,} bytes in all", "live_bytes"))


class LiveMemory:
    """The bytes of the tensors that a run has made and that something still holds: a slot, a list, a queue."""

    __slots__ = ("_limit", "_unwatched", "_watched", "bytes")

    def __init__(self) -> None:
        self._limit = current_limits().live_bytes
        # Watching takes time, and most runs end before they have made an eighth of the limit.
        self._unwatched = self._limit // 8 if current_meter.get() is None else 0
        self._watched: dict[int, weakref.ref[Array]] = {}
        self.bytes = 0

    def add(self, result: Array) -> None:
        if result.nbytes < self._unwatched and result.dtype.kind != "O":
            self._unwatched -= result.nbytes
            return
        owner = result.base if type(result.base) is np.ndarray else result
        key = id(owner)
        # Views of feeds and constants are read-only.
        if key in self._watched or not result.flags.writeable or (size := held_bytes(owner)) < SMALL_BYTES:
            return

        def release(_: object) -> None:
            del self._watched[key]
            self.bytes -= size

        self._watched[key] = weakref.ref(owner, release)
        self.bytes += size
        if self.bytes > self._limit:
            raise RunLimitError(past_limit(f"the run holds {self.bytes:,} bytes at once", "live_bytes"))
        spend(size // _FRESH_BYTES_PER_UNIT)
