"""Changes of dtype."""

from typing import Any

import numpy as np

from graphdef.interp.kernels._common import is_floating, require, widened
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType

_MANTISSA_BITS = {"float64": 52, "complex128": 52, "float32": 23, "complex64": 23, "float16": 10, "bfloat16": 7}


@kernel("Cast")
def cast(x: Array, *, DstT: DType, Truncate: bool) -> Array:
    target = DstT.numpy
    if x.dtype == target:
        return x
    require(x.dtype.kind != "O" and target.kind != "O", "strings, resources and variants cannot be cast")
    if x.dtype.kind == "c" and target.kind != "c":
        x = x.real
    if Truncate:
        x = _truncated(x, target)
    if target.kind in "iu" and x.dtype.kind not in "biu":
        return _float_to_integer(widened(x), target)
    if target.itemsize < 4 and is_floating(target):
        x = x.astype(np.float32, copy=False)  # TensorFlow goes by way of float32, and so may round twice.
    return x.astype(target)


def _float_to_integer(x: Array, target: np.dtype[Any]) -> Array:
    """C leaves values out of range undefined. Going through a signed word makes them wrap in every loop of NumPy."""
    if target == np.uint64:
        return np.where(x < 0, x.astype(np.int64).astype(target), x.astype(target))
    word = np.int64 if target in (np.int64, np.uint32) else np.int32
    return x.astype(word).astype(target, copy=False)


def _truncated(x: Array, target: np.dtype[Any]) -> Array:
    """`x` without the bits that `target` has no room for, so that the cast rounds towards zero."""
    if x.dtype.name not in _MANTISSA_BITS or target.name not in _MANTISSA_BITS:
        return x
    spare = max(_MANTISSA_BITS[x.dtype.name] - _MANTISSA_BITS[target.name], 0)
    parts = x.ravel().view(x.real.dtype)
    cut = (parts.view(f"u{parts.itemsize}") >> spare << spare).view(parts.dtype)
    return np.where(np.isnan(parts), parts, cut).view(x.dtype).reshape(x.shape)


@kernel("Bitcast")
def bitcast(x: Array, *, type: DType) -> Array:
    target = type.numpy
    shape = x.shape
    if x.itemsize > target.itemsize:
        shape = (*shape, x.itemsize // target.itemsize)
    elif x.itemsize < target.itemsize:
        parts = target.itemsize // x.itemsize
        require(shape[-1:] == (parts,), f"the last axis must have size {parts} to make one {type}")
        shape = shape[:-1]
    return x.ravel().view(target).reshape(shape)
