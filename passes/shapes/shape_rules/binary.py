"""Elementwise arithmetic, which also carries partly known sizes along."""

import functools
from collections.abc import Callable

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.traits import GRADIENTS_FROM_OUTPUT
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, common_shape, require, scalars_or_one_sizes, shape_like
from graphdef.passes.shapes.sizes import (
    Size,
    Symbol,
    add,
    broadcast,
    conflicting,
    divide,
    multiply,
    product,
    smaller,
    subtract,
)


def _quotient(first: Size, second: Size) -> Size:
    return first if second == 1 else divide(first, second)


def _remainder(first: Size, second: Size) -> Size:
    return None if divide(first, second) is None else 0


def _larger(first: Size, second: Size) -> Size:
    if isinstance(first, int) and isinstance(second, int):
        return max(first, second)
    for size, other in (first, second), (second, first):
        if isinstance(size, Symbol) and (other == size or (isinstance(other, int) and other <= 0)):
            return size
    return None


_ON_SIZES: dict[str, Callable[[Size, Size], Size]] = {
    "Add": add,
    "AddV2": add,
    "Sub": subtract,
    "Mul": multiply,
    "Div": _quotient,
    "FloorDiv": _quotient,
    "TruncateDiv": _quotient,
    "FloorMod": _remainder,
    "Maximum": _larger,
    "Minimum": smaller,
}


@shape_rule(traits.BROADCASTING)
def broadcasting(x: Fact, y: Fact, *more: Fact) -> Result:
    if more:
        return functools.reduce(broadcast, [each.sizes for each in (x, y, *more)])
    if y.sizes == () or (x.sizes == y.sizes and x.whole == y.whole):
        return x.like(x.dtype)
    return y.like(y.dtype) if x.sizes == () else broadcast(x.sizes, y.sizes)


@shape_rule(*_ON_SIZES)
def arithmetic(x: Fact, y: Fact, *, op: str) -> Result:
    if x.partial is None and y.partial is None:
        return broadcasting(x, y)
    sizes, first, second = broadcast(x.sizes, y.sizes), x.items, y.items
    if not first or not second:
        return sizes
    count = max(len(first), len(second))
    items = map(_ON_SIZES[op], first * (count // len(first)), second * (count // len(second)))
    return Fact.of_items(items, x.dtype, scalar=not sizes)


@shape_rule(*GRADIENTS_FROM_OUTPUT)
def gradient_from_output(y: Fact, dy: Fact) -> Result:
    """Their kernels only count the elements of the second input."""
    require(not conflicting(product(y.sizes), product(dy.sizes)), "y and dy must have the same number of elements")
    return shape_like(y)


@shape_rule(traits.SAME_SHAPE_BINARY)
def same_shape(x: Fact, y: Fact) -> Result:
    return common_shape([x, y])


@shape_rule("AddN", "AccumulateNV2")
def add_n(inputs: list[Fact]) -> Result:
    # A sum of tensor lists or of optionals holds tensors of the shapes that they hold.
    if len(inputs) == 1 or inputs[0].dtype is DType.variant:
        return functools.reduce(Fact.join, inputs)
    return common_shape(inputs)


@shape_rule("Betainc")
def betainc(*inputs: Fact) -> Result:
    return scalars_or_one_sizes(inputs)


@shape_rule("ClipByValue")
def clip_by_value(x: Fact, low: Fact, high: Fact) -> Result:
    return shape_like(x)
