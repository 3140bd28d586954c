"""Ops that make a tensor from a few numbers, and ops that pass one through."""

import math
from typing import Any

import numpy as np

from graphdef.interp.errors import CheckFailedError
from graphdef.interp.kernels._common import checked_shape, require, scalar, vector, widened, zeros
from graphdef.interp.kernels._recorded import recorded_table
from graphdef.interp.kernels._text import map_elements
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape, dims_compatible
from graphdef.ir.tensor import Tensor


@kernel("Const", "HostConst")
def const(*, value: Tensor, dtype: DType) -> Array:
    if value.dtype is not dtype:
        raise GraphError(f"its value has type {value.dtype}, but its dtype is {dtype}")
    return value.array


@kernel("Identity", "RefIdentity", "Snapshot", "StopGradient", "PreventGradient", "PlaceholderWithDefault")
@kernel("GuaranteeConst", "DeepCopy", "Copy", "CopyHost", "_EagerConst")
@kernel("DebugIdentity", "DebugIdentityV3", "DebugGradientIdentity", "DebugGradientRefIdentity", "DebugIdentityV2")
def identity(x: Array) -> Array:
    """No kernel writes to its input, so a copy need not be one. The debug ops publish nothing."""
    return x


@kernel("IdentityN")
def identity_n(values: list[Array]) -> list[Array]:
    return values


@kernel("EnsureShape")
def ensure_shape(x: Array, *, shape: Shape) -> Array:
    if not dims_compatible(shape.dims, x.shape):
        raise GraphError(f"its input has shape {list(x.shape)}, but must have shape {shape}")
    return x


@kernel("CheckNumerics", "CheckNumericsV2")
def check_numerics(x: Array, *, message: str) -> Array:
    values = widened(x)
    if np.isfinite(values).all():
        return x
    kinds = {"-Inf": values == -np.inf, "+Inf": values == np.inf, "NaN": np.isnan(values)}
    found = " and ".join(name for name, places in kinds.items() if places.any())
    raise CheckFailedError(f"{message:.200}: the tensor holds {found}")


@kernel("ZerosLike")
def zeros_like(x: Array, *, T: DType) -> Array:
    if T is DType.variant:
        return map_elements(lambda item: item.zeros_like(), x)
    require(T is not DType.resource, "a resource has no zero")
    return zeros(x.shape, x.dtype)


@kernel("OnesLike")
def ones_like(x: Array) -> Array:
    return np.ones(x.shape, x.dtype)


@kernel("Empty")
def empty(shape: Array, *, dtype: DType) -> Array:
    """Always zeros: without `init` any content will do."""
    return zeros(vector(shape, "shape"), dtype.numpy)


@kernel("Fill")
def fill(dims: Array, value: Array) -> Array:
    # Old graphs give a scalar for a vector, and a vector of one for a scalar.
    require(dims.ndim <= 1, "dims must be a vector")
    require(value.shape in ((), (1,)), "value must be a scalar")
    result = np.empty(checked_shape(dims.ravel().tolist(), value.dtype), value.dtype)
    result[...] = value.reshape(())
    return result


def _lone(x: Array, what: str) -> Any:
    return scalar(x.reshape(()) if x.shape == (1,) else x, what)


@kernel("Range")
def range_(start: Array, limit: Array, delta: Array) -> Array:
    first, end, step = _lone(start, "start"), _lone(limit, "limit"), _lone(delta, "delta")
    require(step != 0, "delta must not be 0")
    if not (first <= end if step > 0 else first >= end):
        raise GraphError(f"steps of {step} do not lead from {first} to {end}")
    if start.dtype.kind in "iu":
        (count,) = checked_shape([-((first - end) // step)], start.dtype)
        return np.asarray(np.arange(count) * step + first, start.dtype)
    steps = float(np.abs((limit - start) / delta).item())
    require(math.isfinite(steps), "the range has no finite length")
    (count,) = checked_shape([math.ceil(steps)], start.dtype)
    result: Array = start + np.arange(count).astype(start.dtype) * delta
    return result


@kernel("LinSpace")
def lin_space(start: Array, stop: Array, num: Array) -> Array:
    require(start.ndim == stop.ndim == 0, "start and stop must be scalars")
    (count,) = checked_shape([scalar(num, "num")], start.dtype)
    require(count > 0, "num must be positive")
    step = (stop - start) / np.array(count - 1).astype(start.dtype)
    result: Array = start + step * np.arange(count).astype(start.dtype)
    result[-1] = stop
    result[0] = start
    return result


@kernel("SobolSample")
def sobol_sample(dim: Array, num_results: Array, skip: Array, *, dtype: DType) -> Array:
    width, count, skipped = scalar(dim, "dim"), scalar(num_results, "num_results"), scalar(skip, "skip")
    directions = recorded_table("sobol_directions")
    bits, most = directions.shape
    require(0 < width <= most, f"dim must be from 1 to {most}")
    require(count > 0 and 0 <= skipped < 2**bits - count, f"the points must be among the first 2**{bits}")
    points, numbers = zeros((count, width), directions.dtype), np.arange(skipped + 1, skipped + count + 1)
    for bit, direction in enumerate(directions):
        points[(numbers ^ numbers >> 1) >> bit & 1 == 1] ^= direction[:width]
    return np.asarray(points / 2**bits, dtype.numpy)
