"""What the kernels of variables, lists and arrays of tensors share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, vector
from graphdef.interp.values import Variable, box, unbox
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Dims, dims_compatible, format_dims


def variable_of(handle: Any, value: Array | None = None) -> Variable:
    """The variable behind a reference or a resource handle. It must have the type of `value`, if that is given."""
    if type(handle) is not Variable and getattr(handle, "dtype", None) != np.dtype(object):
        raise GraphError("it needs a reference to a variable, but got a plain tensor")
    variable: Variable = handle if type(handle) is Variable else unbox(handle, Variable)
    if value is not None and value.dtype != variable.dtype.numpy:
        raise GraphError(f"variable {variable.name!r:.200} is {variable.dtype}, not {value.dtype}")
    return variable


def result_of_update(handle: Any) -> Variable | None:
    """An update through a reference gives the reference back. One through a resource handle gives nothing."""
    return handle if type(handle) is Variable else None


def merged_dims(first: Dims | None, second: Dims | None) -> Dims | None:
    """All that two descriptions of one element shape say."""
    if first == second or second is None:
        return first
    if first is None:
        return second
    if not dims_compatible(first, second):
        raise GraphError(f"elements cannot have both the shapes {format_dims(first)} and {format_dims(second)}")
    return tuple([a if b is None else b for a, b in zip(first, second, strict=True)])


def full_shape(dims: Dims | None, need: str) -> tuple[int, ...]:
    if dims is None or None in dims:
        raise GraphError(f"{need} needs a fully known element shape, but that is {format_dims(dims)}")
    return dims  # type: ignore[return-value]


def rows_of(x: Array) -> list[Array]:
    require(x.ndim, "the tensor must have rank 1 or more")
    checked_shape((len(x),), np.dtype(object))  # An empty tensor can have any number of rows.
    return [x[index, ...] for index in range(len(x))]


def pieces_of(x: Array, lengths: Array) -> list[Array]:
    """`x` cut along axis 0."""
    sizes = vector(lengths, "lengths")
    require(x.ndim, "the tensor must have rank 1 or more")
    require(min(sizes, default=0) >= 0, "lengths must not be negative")
    require(sum(sizes) == len(x), f"lengths add up to {sum(sizes)}, but the tensor has {len(x)} rows")
    return np.split(x, np.cumsum(sizes[:-1], dtype=np.int64)) if sizes else []


def stacked(items: Sequence[Array]) -> Array:
    shape = items[0].shape
    for item in items:
        if item.shape != shape:
            raise GraphError(f"elements of the shapes {list(shape)} and {list(item.shape)} cannot be stacked")
    checked_shape((len(items), *shape), items[0].dtype)
    return np.stack(items)


def concatenated(items: Sequence[Array]) -> tuple[Array, Array]:
    """The elements joined along axis 0, and their lengths."""
    require(all(item.ndim for item in items), "elements of rank 0 cannot be concatenated")
    require(len({item.shape[1:] for item in items}) == 1, "the elements differ in shape past axis 0")
    lengths = [len(item) for item in items]
    checked_shape((sum(lengths), *items[0].shape[1:]), items[0].dtype)
    return np.concatenate(items), np.array(lengths, np.int64)


def sum_of(first: Array, second: Array) -> Array:
    """The sum of two elements of one shape. Variants add by their own rules."""
    if first.shape != second.shape:
        raise GraphError(f"elements of the shapes {list(first.shape)} and {list(second.shape)} cannot be added")
    return box(first.item() + second.item()) if first.dtype == object and not first.ndim else np.asarray(first + second)


def zeros_like(x: Array) -> Array:
    if x.dtype != object:
        return np.zeros_like(x)
    zeros = np.empty(x.size, object)
    zeros[:] = [b"" if isinstance(item, bytes) else item.zeros_like() for item in x.flat]
    return zeros.reshape(x.shape)
