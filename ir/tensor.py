"""Constant tensors, kept in the encoding that they came in."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import EMPTY, FrozenDict, Message, freeze
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.shape import Shape
from graphdef.ir.wire import WireError, read_varints

# How `Tensor.packed` lays out each typed field of a TensorProto.
PACKED_LAYOUT = {
    "float_val": "<f4",
    "double_val": "<f8",
    "int_val": "<i4",
    "scomplex_val": "<f4",
    "int64_val": "<i8",
    "bool_val": "?",
    "dcomplex_val": "<f8",
    "half_val": "<i4",
    "uint32_val": "<u4",
    "uint64_val": "<u8",
    "float8_val": "u1",
}
_FIELD_OF = {
    DType.float32: "float_val",
    DType.float64: "double_val",
    DType.complex64: "scomplex_val",
    DType.complex128: "dcomplex_val",
    DType.int64: "int64_val",
    DType.bool: "bool_val",
    DType.float16: "half_val",
    DType.bfloat16: "half_val",
    DType.uint32: "uint32_val",
    DType.uint64: "uint64_val",
}
_MAX_RANK = 64  # NumPy's


def _typed_field(dtype: DType) -> str:
    return _FIELD_OF.get(dtype, "float8_val" if dtype.is_floating else "int_val")


def to_array(value: Any, dtype: DType | None = None) -> Array:
    """An array as graphs hold them: strings are `bytes` objects, and Python numbers default to 32 bits."""
    is_python = not isinstance(value, np.ndarray | np.generic)
    try:
        array = np.asarray(value)
        if array.dtype.kind in "OSU" or (dtype is DType.string and not array.size):
            array = np.asarray(value, dtype=object)  # A fixed-width string array would drop trailing zero bytes.
            if dtype not in (None, DType.string):
                odd = next((item for item in array.flat if not isinstance(item, int | float)), None)
                is_text = isinstance(odd, str | bytes) or not array.size
                raise TypeError("it holds strings" if is_text else "it holds a None, an object or too large a number")
            strings = np.empty(array.size, object)
            strings[:] = [_to_bytes(item) for item in array.flat]
            return strings.reshape(array.shape)
        if dtype is DType.string:
            raise TypeError("it holds numbers")
        if dtype is not None and array.dtype.kind == "c" and not dtype.is_complex:
            raise TypeError("it holds complex numbers")
        if dtype is not None:
            converted = array.astype(dtype.numpy, copy=False)
            if converted is not array and converted.dtype.kind in "biu" and not np.array_equal(converted, array):
                raise ValueError("that would change it")
            return converted
    except (TypeError, ValueError, OverflowError) as error:
        raise GraphError(f"cannot make a tensor{f' of {dtype}' if dtype else ''} from this value: {error}") from None
    if is_python and array.dtype.kind == "i" and np.array_equal(array.astype(np.int32), array):
        return array.astype(np.int32)
    if is_python and array.dtype.kind in "fc":
        return array.astype(np.float32 if array.dtype.kind == "f" else np.complex64)
    return array.astype(array.dtype.newbyteorder("="), copy=False) if array.dtype.byteorder == ">" else array


def _to_bytes(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return bytes(item)
    raise TypeError(f"it holds a {type(item).__name__}")


@attrs.frozen(repr=False, cache_hash=True)
class Tensor:
    """A TensorProto. Make one with `Tensor.of`, and read it as `array`.

    The values are in `content` (raw bytes), in `packed` (the typed fields such as `float_val`, laid out as
    `PACKED_LAYOUT` says) or in `strings`. Where the last two hold too few, the last value fills the rest.
    """

    dtype: DType = DType.invalid
    declared_shape: Shape | None = None
    content: bytes = b""
    packed: FrozenDict[str, bytes] = attrs.field(default=EMPTY, converter=freeze)
    strings: tuple[bytes, ...] = ()
    extras: Message | None = None

    @classmethod
    def of(cls, value: Any, dtype: Any = None) -> Tensor:
        """A tensor that holds a copy of `value`. One repeated value is stored once."""
        wanted = None if dtype is None else DType.of(dtype)
        array = to_array(value, wanted)
        dtype, shape = wanted or DType.of(array.dtype), Shape(array.shape)
        if dtype is DType.string:
            return cls(dtype, shape, strings=tuple(array.flat))
        content, width = array.tobytes(), array.itemsize
        field = _typed_field(dtype)
        if not content or field == "float8_val" or not content.startswith(memoryview(content)[width:]):
            return cls(dtype, shape, content)
        first = np.frombuffer(content, array.dtype, 1)
        if field in ("half_val", "int_val"):
            first = (first.view("<u2") if field == "half_val" else first).astype("<i4")
        return cls(dtype, shape, packed={field: first.tobytes()})

    @property
    def shape(self) -> tuple[int, ...]:
        dims = () if self.declared_shape is None else self.declared_shape.dims
        if dims is None or len(dims) > _MAX_RANK or any(size is None or size < 0 for size in dims):
            raise GraphError(f"a constant cannot have the shape {str(self.declared_shape)[:200]}")
        return dims  # type: ignore[return-value]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def array(self) -> Array:
        """The value, read-only."""
        try:
            flat = self._decode_content() if self.content else self._fill(self._decode_typed())
            flat.flags.writeable = False
            return flat.reshape(self.shape)
        except ValueError as error:
            raise GraphError(f"{self!r} is malformed: {error}") from None

    def _decode_content(self) -> Array:
        if self.dtype is DType.string:
            return _decode_strings(self.content, self.size)
        dtype = self.dtype.numpy
        if len(self.content) != self.size * dtype.itemsize:
            raise ValueError(f"it needs {self.size * dtype.itemsize} bytes and holds {len(self.content)}")
        if self.dtype is DType.bool:
            return np.frombuffer(self.content, np.uint8).astype(bool)
        return np.frombuffer(self.content, dtype)

    def _decode_typed(self) -> Array:
        dtype = self.dtype.base
        if dtype is DType.string:
            return np.array(self.strings, object)
        if dtype in (DType.resource, DType.variant):
            raise GraphError(f"a constant of type {dtype} is not supported")
        field = _typed_field(dtype)
        stored = np.frombuffer(self.packed.get(field, b""), PACKED_LAYOUT[field])
        if field == "half_val":
            return stored.astype(np.uint16).view(dtype.numpy)
        return stored.astype(dtype.numpy) if field == "int_val" else stored.view(dtype.numpy)

    def _fill(self, given: Array) -> Array:
        size = self.size
        if len(given) >= size:
            return given[:size]
        check_tensor_bytes(size * given.itemsize)
        flat = np.empty(size, given.dtype)
        flat[: len(given)] = given
        flat[len(given) :] = given[-1] if len(given) else b"" if given.dtype == object else 0
        return flat

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{self.declared_shape or '[]'})"


def _decode_strings(content: bytes, count: int) -> Array:
    """Strings in `tensor_content`: every length as a varint, then every string."""
    try:
        lengths, position = read_varints(content, 0, count)
    except WireError as error:
        raise ValueError(f"among the lengths of its strings, {error}") from None
    if position + sum(lengths) != len(content):
        raise ValueError("the lengths of its strings do not add up")
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        strings[index] = content[position : position + length]
        position += length
    return strings
