"""Tensors as serialized TensorProto messages."""

from collections import defaultdict

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.shape import Shape
from graphdef.ir.tensor import PACKED_LAYOUT, Tensor
from graphdef.ir.wire import delimited, encode_varint, optional, read_fields, submessages, unpack_varints

_DTYPE, _SHAPE, _CONTENT, _STRINGS = 1, 2, 4, 8
_DIM, _SIZE = 2, 1
_FIXED_FIELDS = {5: "float_val", 6: "double_val", 9: "scomplex_val", 12: "dcomplex_val", 18: "float8_val"}
_VARINT_FIELDS = {7: "int_val", 10: "int64_val", 11: "bool_val", 13: "half_val", 16: "uint32_val", 17: "uint64_val"}


def encode_tensor(x: Array, dtype: DType, *, strings_as_content: bool = False) -> bytes:
    require(dtype not in (DType.variant, DType.resource), f"a tensor of type {dtype} cannot be serialized")
    dims = [delimited(_DIM, optional(_SIZE, size)) for size in x.shape]
    header = optional(_DTYPE, dtype.value) + delimited(_SHAPE, *dims)
    if dtype is not DType.string:
        return header + optional(_CONTENT, x.tobytes())
    items = x.ravel().tolist()
    if strings_as_content:
        return header + optional(_CONTENT, b"".join([*(encode_varint(len(item)) for item in items), *items]))
    return header + b"".join(delimited(_STRINGS, item) for item in items)


def decode_tensor(message: bytes, dtype: DType) -> Array:
    fields = defaultdict(list)
    for number, _, value in read_fields(message):
        fields[number].append(value)
    found = DType(_last_integer(message, _DTYPE))
    require(found is dtype, f"the serialized tensor has type {found}, and not {dtype}")
    sizes = [_last_integer(dim, _SIZE) for shape in fields[_SHAPE] for dim in submessages(shape, _DIM)]
    # Packed or not, numbers have the same bytes.
    packed = {name: b"".join(fields[number]) for number, name in _FIXED_FIELDS.items()}
    for number, name in _VARINT_FIELDS.items():
        packed[name] = unpack_varints(b"".join(fields[number]), PACKED_LAYOUT[name]).tobytes()
    content = b"".join(fields[_CONTENT][-1:])
    return np.asarray(Tensor(dtype, Shape(sizes), content, FrozenDict(packed), tuple(fields[_STRINGS])).array)


def _last_integer(message: bytes, number: int) -> int:
    values = unpack_varints(b"".join(value for found, _, value in read_fields(message) if found == number))
    return int(values[-1]) if len(values) else 0
