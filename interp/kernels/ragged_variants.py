"""Ops that hold ragged tensors in variants, which is how they pass through loops and datasets."""

import itertools
import math

import attrs
import numpy as np

from graphdef.interp.kernels._common import require, vector, zeros
from graphdef.interp.kernels._rows import splits_of, uniform_lengths
from graphdef.interp.kernels._state import sum_of
from graphdef.interp.kernels.ragged import row_lengths
from graphdef.interp.registry import kernel
from graphdef.interp.values import box
from graphdef.ir.dtypes import Array, DType


@attrs.frozen(eq=False)
class RaggedValue:
    nested_splits: list[Array]
    values: Array

    def __len__(self) -> int:
        return len(self.nested_splits[0]) - 1 if self.nested_splits else len(self.values)

    def zeros_like(self) -> "RaggedValue":
        return RaggedValue(self.nested_splits, zeros(self.values.shape, self.values.dtype))

    def __add__(self, other: "RaggedValue") -> "RaggedValue":
        return RaggedValue(self.nested_splits, sum_of(self.values, other.values))

    def rows(self) -> list["RaggedValue"]:
        if not self.nested_splits:
            return [RaggedValue([], self.values[row, ...]) for row in range(len(self))]
        rows = []
        for start, stop in itertools.pairwise(self.nested_splits[0].tolist()):
            inner = []
            for splits in self.nested_splits[1:]:
                inner.append(splits[start : stop + 1] - splits[start])
                start, stop = splits[start], splits[stop]
            rows.append(RaggedValue(inner, self.values[start:stop]))
        return rows


@kernel("RaggedTensorToVariant")
def ragged_to_variant(nested_splits: list[Array], values: Array, *, batched_input: bool) -> Array:
    if nested_splits or batched_input:
        row_lengths(nested_splits, values)
    whole = RaggedValue(nested_splits, values)
    return np.fromiter(whole.rows(), object) if batched_input else box(whole)


@kernel("RaggedTensorFromVariant")
def ragged_from_variant(
    encoded: Array, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType
) -> list[Array]:
    """Stacks the ragged tensors along the axes of `encoded`."""
    inner_rank = output_ragged_rank - encoded.ndim
    require(inner_rank >= 0 and input_ragged_rank in (-1, inner_rank), "the ragged ranks do not fit the input's rank")
    parts = encoded.ravel().tolist()
    for part in parts:
        require(isinstance(part, RaggedValue), "a variant does not hold a ragged tensor")
        fits = len(part.nested_splits) == inner_rank and part.values.dtype == Tvalues.numpy
        require(fits, f"a variant does not hold values of type {Tvalues} with ragged rank {inner_rank}")
    if not encoded.ndim:
        return [*parts[0].nested_splits, parts[0].values]
    require(all(part.values.ndim for part in parts), "the values of each ragged tensor must have an axis")
    require(len({part.values.shape[1:] for part in parts}) <= 1, "the ragged tensors must have values of one shape")
    levels = [*uniform_lengths(encoded.shape), np.array(list(map(len, parts)), np.int64)]
    for level in range(inner_rank):
        levels.append(np.concatenate([np.zeros(0, np.int64), *(np.diff(part.nested_splits[level]) for part in parts)]))
    values = np.concatenate([part.values for part in parts]) if parts else np.empty(0, Tvalues.numpy)
    return [*(splits_of(lengths, Tsplits.numpy) for lengths in levels), values]


@kernel("RaggedTensorToVariantGradient")
def ragged_to_variant_gradient(encoded: Array, splits: Array, shape: Array, *, Tvalues: DType) -> Array:
    """A row that holds no ragged tensor has no gradient, which counts as zeros."""
    result = zeros(vector(shape, "dense_values_shape"), Tvalues.numpy)
    require(result.ndim, "dense_values_shape must not be empty")
    parts, bounds = encoded.ravel().tolist(), vector(splits, "row_splits") if encoded.ndim else [0, len(result)]
    require(len(bounds) == len(parts) + 1, "row_splits must have one more element than there are rows")
    width = math.prod(result.shape[1:])
    pieces = [
        part.values.ravel() if isinstance(part, RaggedValue) else zeros([(stop - start) * width], result.dtype)
        for part, (start, stop) in zip(parts, itertools.pairwise(bounds), strict=True)
    ]
    flat = np.concatenate([result.ravel()[:0], *pieces])
    require(flat.size == result.size and flat.dtype == result.dtype, "the gradients do not fill dense_values_shape")
    return flat.reshape(result.shape)
