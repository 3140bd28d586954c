"""Accumulators of gradients. No other thread adds one, so taking more than there are is an error."""

import attrs
import numpy as np

from graphdef.interp.kernels._common import require, scalar, vector
from graphdef.interp.kernels._state import merged_dims, sum_of
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import Holder, box, detached, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.shape import Dims, Shape, dims_compatible


@attrs.define(eq=False)
class Accumulator(Holder):
    """`sums` has the total and the number of gradients for each row, or under None for a whole dense tensor."""

    dtype: DType
    dims: Dims | None
    averages: bool
    step: int = 0
    count: int = 0
    sums: dict[int | None, tuple[Array, int]] = attrs.Factory(dict)

    def parts(self) -> dict[str, Array]:
        sums = {f"the sum of {count} for row {row}": total for row, (total, count) in self.sums.items()}
        return {"its step and count": np.array([self.step, self.count]), **sums}

    def add(self, row: int | None, x: Array) -> None:
        total, count = self.sums.get(row, (x, 0))
        self.sums[row] = sum_of(total, x) if count else detached(x), count + 1

    def take(self, num_required: Array) -> dict[int | None, Array]:
        require(scalar(num_required, "num_required") > 0, "num_required must be positive")
        require(self.count >= num_required, "the accumulator has too few gradients, and nothing adds to it")
        sums, self.sums, self.count, self.step = self.sums, {}, 0, self.step + 1
        return {row: _mean(total, count) if self.averages else total for row, (total, count) in sums.items()}


def _mean(total: Array, count: int) -> Array:
    return np.asarray(total / total.dtype.type(count)).astype(total.dtype)


def _accumulator(handle: Array, dtype: DType) -> Accumulator:
    found = unbox(handle, Accumulator)
    require(found.dtype is dtype, f"the accumulator holds {found.dtype}")
    return found


@kernel("ConditionalAccumulator", "ResourceConditionalAccumulator", "SparseConditionalAccumulator")
def new_accumulator(
    *, dtype: DType, shape: Shape, reduction_type: str, container: str, shared_name: str, context: Context
) -> Array:
    fresh = Accumulator(dtype, shape.dims, averages=reduction_type == "MEAN")
    return box(context.shared("accumulator", container, shared_name, lambda: fresh))


@kernel("AccumulatorNumAccumulated", "ResourceAccumulatorNumAccumulated")
def count(handle: Array) -> Array:
    return np.array(unbox(handle, Accumulator).count, np.int32)


@kernel("AccumulatorSetGlobalStep", "ResourceAccumulatorSetGlobalStep")
def set_step(handle: Array, step: Array) -> None:
    unbox(handle, Accumulator).step = scalar(step, "new_global_step")


@kernel("AccumulatorApplyGradient", "ResourceAccumulatorApplyGradient")
def apply(handle: Array, step: Array, gradient: Array, *, dtype: DType) -> None:
    """A gradient from before the accumulator's step is dropped."""
    accumulator = _accumulator(handle, dtype)
    if scalar(step, "local_step") >= accumulator.step:
        merged_dims(accumulator.dims, gradient.shape)
        accumulator.add(None, gradient)
        accumulator.count += 1


@kernel("AccumulatorTakeGradient", "ResourceAccumulatorTakeGradient")
def take(handle: Array, num_required: Array, *, dtype: DType) -> Array:
    return _accumulator(handle, dtype).take(num_required)[None]


@kernel("SparseAccumulatorApplyGradient")
def apply_rows(
    handle: Array, step: Array, indices: Array, values: Array, shape: Array, *, dtype: DType, has_known_shape: bool
) -> None:
    accumulator, rows = _accumulator(handle, dtype), vector(indices, "gradient_indices")
    if scalar(step, "local_step") < accumulator.step:
        return
    require(values.ndim and len(values) == len(rows), "there must be one row of values for each index")
    dims = accumulator.dims
    if dims is not None:
        given = vector(shape, "gradient_shape") if has_known_shape else dims
        require(dims_compatible(dims, tuple(given[: len(dims)])), "gradient_shape does not fit the accumulator's")
        require(not dims or dims[0] is None or max(rows, default=-1) < dims[0], "an index lies past the last row")
        merged_dims(dims[1:], values.shape[1 : len(dims) or 1])
    accumulator.add(None, np.zeros((0, *values.shape[1:]), values.dtype))  # It keeps the shape of a row.
    for index, row in enumerate(rows):
        accumulator.add(row, values[index, ...])
    accumulator.count += 1


@kernel("SparseAccumulatorTakeGradient")
def take_rows(handle: Array, num_required: Array, *, dtype: DType) -> list[Array]:
    accumulator = _accumulator(handle, dtype)
    taken = accumulator.take(num_required)
    no_rows, rows = taken[None], sorted(row for row in taken if row is not None)
    first = accumulator.dims[0] if accumulator.dims else None
    values = np.concatenate([no_rows, *(taken[row][None] for row in rows)])
    return [np.array(rows, np.int64), values, np.array([-1 if first is None else first, *no_rows.shape[1:]], np.int64)]
