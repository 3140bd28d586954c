"""oneDNN's objects as Python objects, each freed with its last reference. All data is float32."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p
from enum import IntEnum
from typing import Any

import numpy as np

from graphdef.interp.backends.onednn.library import library
from graphdef.interp.backends.onednn.operations import MAX_RANK, MOST_ELEMENTS, Activation, Declined
from graphdef.ir.dtypes import Array

ALIGNMENT = 64
INFERENCE = 0x60
_FLOAT32, _ANY_FORMAT, _IN_ORDER, _STRICT_MATH, _OWN_SCRATCHPAD = 3, 1, 1, 0, 1
_QUERY_NAME, _QUERY_ARGUMENT = 0x8, 0xFF
# The format tags nChw16c and nChw8c.
_BLOCKED_FORMATS = {16: 78, 8: 102}


class PrimitiveArg(IntEnum):
    SRC = 1
    SRC_1 = 2
    SRC_2 = 3
    DST = 17
    DST_1 = 18
    DST_2 = 19
    WEIGHTS = 33
    WEIGHTS_1 = 34
    BIAS = 41
    MEAN = 49
    VARIANCE = 50
    SCALE = 51
    SHIFT = 52
    SCRATCHPAD = 80
    FIRST_OF_MANY = 1024


class Handle:
    """Owns one object of the library. It can be passed to ctypes as a pointer."""

    def __init__(self, kind: str, maker: str, *arguments: Any) -> None:
        self._as_parameter_ = c_void_p()
        self._destroy = library().functions[f"{kind}_destroy"]
        library().call(maker, byref(self._as_parameter_), *arguments)

    @property
    def pointer(self) -> c_void_p:
        return self._as_parameter_

    def __del__(self) -> None:
        if self._as_parameter_:
            self._destroy(self._as_parameter_)


def dims(values: Sequence[int]) -> ctypes.Array[c_int64]:
    if len(values) > MAX_RANK or not all(0 <= value <= MOST_ELEMENTS for value in values):
        raise Declined("a size is out of range")
    return (c_int64 * MAX_RANK)(*values)


def _checked_dims(shape: Sequence[int]) -> ctypes.Array[c_int64]:
    if not shape or not 0 < math.prod(shape) <= MOST_ELEMENTS:
        raise Declined("a tensor is empty or too large")
    return dims(shape)


class Layout(Handle):
    """A memory descriptor: how a tensor lies in memory."""

    def __init__(self, maker: str, *arguments: Any) -> None:
        super().__init__("memory_desc", f"memory_desc_{maker}", *arguments)

    @classmethod
    def strided(cls, shape: Sequence[int], strides: Sequence[int]) -> Layout:
        return cls("create_with_strides", len(shape), _checked_dims(shape), _FLOAT32, dims(strides))

    @classmethod
    def any(cls, shape: Sequence[int]) -> Layout:
        """Leaves the choice to a primitive."""
        return cls("create_with_tag", len(shape), _checked_dims(shape), _FLOAT32, _ANY_FORMAT)

    @classmethod
    def blocked(cls, shape: Sequence[int], block: int) -> Layout:
        """Images whose channels are split into blocks, each of which fills a vector register."""
        return cls("create_with_tag", len(shape), _checked_dims(shape), _FLOAT32, _BLOCKED_FORMATS[block])

    @property
    def nbytes(self) -> int:
        return int(library().size_of(self))

    def matches(self, other: Layout) -> bool:
        return bool(library().are_equal(self, other))


def _attributes(accumulates: bool, activations: Sequence[Activation]) -> Handle:
    call = library().call
    chain, attributes = Handle("post_ops", "post_ops_create"), Handle("primitive_attr", "primitive_attr_create")
    if accumulates:
        call("post_ops_append_sum", chain, 1.0, 0, 0)
    for step in activations:
        call("post_ops_append_eltwise", chain, *step)
    call("primitive_attr_set_post_ops", attributes, chain)
    call("primitive_attr_set_fpmath_mode", attributes, _STRICT_MATH)
    # With the library's own scratchpad, a primitive could only run on the thread that made it.
    call("primitive_attr_set_scratchpad_mode", attributes, _OWN_SCRATCHPAD)
    return attributes


class Primitive:
    """One computation, for fixed layouts. `arguments` are those of `dnnl_KIND_primitive_desc_create`.

    If it `accumulates`, it adds its result to what the destination holds. The `activations` come last.
    """

    def __init__(
        self, kind: str, *arguments: Any, accumulates: bool = False, activations: Sequence[Activation] = ()
    ) -> None:
        engine = library().engine
        arguments = (arguments[0], engine, arguments[1], engine) if kind == "reorder" else (engine, *arguments)
        self.kind = kind
        attributes = _attributes(accumulates, activations)
        self._description = Handle("primitive_desc", f"{kind}_primitive_desc_create", *arguments, attributes)
        self._code: Handle | None = None

    @property
    def implementation(self) -> str:
        name = c_char_p()
        library().call("primitive_desc_query", self._description, _QUERY_NAME, 0, byref(name))
        return (name.value or b"").decode()

    @property
    def is_tuned(self) -> bool:
        """Whether it is more than oneDNN's slow code of last resort."""
        return "ref" not in self.implementation

    def layout(self, argument: int) -> Layout:
        return Layout("clone", library().query_layout(self._description, _QUERY_ARGUMENT, argument))

    def code(self) -> Handle:
        """Generating it takes far longer than describing the primitive."""
        if self._code is None:
            self._code = Handle("primitive", "primitive_create", self._description)
        return self._code


def aligned_bytes(count: int) -> Array:
    spacious = np.empty(count + ALIGNMENT, np.uint8)
    start = -spacious.ctypes.data % ALIGNMENT
    return spacious[start : start + count]


def new_stream() -> Handle:
    return Handle("stream", "stream_create", library().engine, _IN_ORDER)


class _Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


class BoundPrimitive:
    """A primitive bound to arrays, which it keeps alive. `dnnl_primitive_execute(*call.arguments)` runs it.

    This is the only way in which an address reaches the library, so each array is checked against its layout here.
    """

    def __init__(self, primitive: Primitive, stream: Handle, arrays: Mapping[int, Array]) -> None:
        memories = {role: _memory(primitive.layout(role), array) for role, array in arrays.items()}
        table = (_Argument * len(arrays))(*[_Argument(role, memory.pointer) for role, memory in memories.items()])
        self.arguments = (primitive.code().pointer, stream.pointer, len(arrays), table)
        self._kept = (primitive, stream, memories, tuple(arrays.values()))

    def run(self) -> None:
        library().call("primitive_execute", *self.arguments)


def _memory(layout: Layout, array: Array) -> Handle:
    address = array.ctypes.data
    if not array.flags.c_contiguous or address % 4 or array.nbytes < layout.nbytes:
        raise Declined("an array does not fit its layout")
    return Handle("memory", "memory_create", layout, library().engine, address)
