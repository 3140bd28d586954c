"""Reductions and scans along axes."""

from graphdef.ir.ops import traits
from graphdef.ir.ops.axes import normalize_axis
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    at_least,
    axis_of,
    integers,
    lone_int,
    replaced,
    shape_like,
)
from graphdef.passes.shapes.sizes import product, total, unknown_sizes


@shape_rule(traits.REDUCTIONS, "ReduceJoin")
def reduction(x: Fact, axes: Fact, *, keep_dims: bool) -> Result:
    chosen = integers(axes)
    count = product(axes.sizes)
    if count == 0 or x.sizes == ():
        return shape_like(x)
    if x.sizes is None:
        return None
    if chosen is not None:
        gone = {normalize_axis(axis, len(x.sizes)) for axis in chosen}
        if keep_dims:
            return tuple([1 if axis in gone else size for axis, size in enumerate(x.sizes)])
        return tuple([size for axis, size in enumerate(x.sizes) if axis not in gone])
    if keep_dims:
        return tuple([1 if size == 1 else None for size in x.sizes])
    return unknown_sizes(len(x.sizes) - 1) if count == 1 else None


@shape_rule("Prod", "Sum")
def fold(x: Fact, axes: Fact, *, keep_dims: bool, op: str) -> Result:
    result = reduction(x, axes, keep_dims=keep_dims)
    if x.partial is not None and x.rank == 1 and lone_int(axes) is not None:
        return Fact.of_items([(product if op == "Prod" else total)(x.partial)], x.dtype, scalar=not keep_dims)
    return result


@shape_rule(traits.ARG_REDUCTIONS)
def index_of_extreme(x: Fact, dimension: Fact) -> Result:
    sizes = at_least(x, 1)
    if sizes is None:
        return None
    axis = axis_of(dimension, len(sizes))
    return unknown_sizes(len(sizes) - 1) if axis is None else replaced(sizes, axis)


@shape_rule(traits.SCANS)
def scan(x: Fact, axis: Fact) -> Result:
    if x.sizes is not None:
        axis_of(axis, len(x.sizes))
    return shape_like(x)
