"""Optionals: some tensors, or none."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._state import sum_of, zeros_like
from graphdef.interp.registry import kernel
from graphdef.interp.values import box, unbox
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape, dims_compatible


class Optional:
    __slots__ = ("values",)

    def __init__(self, values: Sequence[Array] | None) -> None:
        self.values = values

    def __add__(self, other: Optional) -> Optional:
        require(isinstance(other, Optional), "an optional can only be added to another")
        if self.values is None or other.values is None:
            require(self.values is other.values, "an optional with a value cannot be added to one without")
            return self
        require(len(self.values) == len(other.values), "the optionals hold different numbers of tensors")
        return Optional(list(map(sum_of, self.values, other.values)))

    def zeros_like(self) -> Optional:
        return self if self.values is None else Optional(list(map(zeros_like, self.values)))


@kernel("OptionalNone")
def none() -> Array:
    return box(Optional(None))


@kernel("OptionalFromValue")
def from_value(components: list[Array]) -> Array:
    return box(Optional(components))


@kernel("OptionalHasValue")
def has_value(optional: Array) -> Array:
    return np.array(unbox(optional, Optional).values is not None)


@kernel("OptionalGetValue")
def get_value(optional: Array, *, output_shapes: tuple[Shape, ...]) -> list[Array]:
    values = unbox(optional, Optional).values
    if values is None:
        raise GraphError("the optional has no value")
    for value, shape in zip(values, output_shapes, strict=False):
        require(dims_compatible(value.shape, shape.dims), f"it holds shape {list(value.shape)}, not {shape}")
    return list(values)
