"""Moving a transpose to channels first past the ops that read it, until it meets one that undoes it.

In each rule `x` has its channels last, and the matched node reads it with its channels first.
"""

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.axes import axes_of, axis_of
from graphdef.ir.ops.windows import channels_to_back, channels_to_front
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites.layout import merge_into_reshape
from graphdef.passes.rewriting import Const, Each, Op, Rewriter, Rule, Var, rule

_ELEMENTWISE = traits.ELEMENTWISE | traits.PLAIN_IDENTITIES | {"AddN", "SelectV2"}
_MASKS = ("begin_mask", "end_mask")


def _source(build: Rewriter, ref: Ref) -> tuple[Ref, int] | None:
    """What a transpose to channels first reads, and its rank."""
    node = build.producer(ref)
    order = build.value(node.inputs[1]) if node is not None and node.op == "Transpose" else None
    if node is None or order is None or order.size < 3 or order.tolist() != channels_to_front(order.size):
        return None
    return node.inputs[0], order.size


def _transposed(build: Rewriter, x: Ref, order: Sequence[int]) -> Ref:
    return x if list(order) == sorted(order) else build.op("Transpose", x, build.const(order, "int32"))


def _with_channels_last(build: Rewriter, ref: Ref, rank: int) -> Ref | None:
    """An operand that broadcasts against channels-last tensors as this one does against channels-first ones."""
    source, value, dims = _source(build, ref), build.value(ref), build.shape(ref)
    if source is not None and source[1] == rank:
        return source[0]
    if dims is None or len(dims) > rank:
        return None
    if all(size == 1 for size in dims):
        return ref
    if value is not None:
        value = value.reshape((1,) * (rank - value.ndim) + value.shape).transpose(channels_to_back(rank))
        return build.const(value.reshape(-1) if value.size == value.shape[-1] else value, build.dtype_of(ref))
    for _ in range(rank - len(dims)):
        ref = build.op("ExpandDims", ref, 0)
    return _transposed(build, ref, channels_to_back(rank))


def _operands(build: Rewriter, refs: Sequence[Ref]) -> tuple[list[Ref], int] | None:
    ranks = [source[1] for ref in refs if (source := _source(build, ref))]
    moved = [_with_channels_last(build, ref, max(ranks)) for ref in refs] if ranks else []
    return ([ref for ref in moved if ref], max(ranks)) if moved and all(moved) else None


def _without(rank: int, gone: Iterable[int]) -> list[int]:
    """What is left of the transpose when those of its result's axes are."""
    left = np.delete(channels_to_front(rank), list(gone))
    return [int(place) for place in left.argsort().argsort()]


@rule(Op("Transpose", Var("first"), Const("order")))
def merge_with_transpose(build: Rewriter, first: Ref, order: Array) -> Ref | None:
    x, rank = _source(build, first) or ("", 0)
    axes = axes_of(order, rank)
    return (
        _transposed(build, x, [channels_to_front(rank)[axis] for axis in axes]) if axes and len(axes) == rank else None
    )


@rule(Op(_ELEMENTWISE, Each(Var("inputs")), name="node"))
def sink_elementwise(build: Rewriter, node: Node, inputs: list[Ref]) -> Ref | None:
    if build.attrs(node).get("incompatible_shape_error") is False:
        return None
    # A constant may become a vector, which only an op that broadcasts can take.
    broadcasts = node.op in traits.BROADCASTING or node.op == "SelectV2"
    if not broadcasts and any(build.value(ref) is not None and build.shape(ref) for ref in inputs):
        return None
    moved = _operands(build, inputs)
    return moved and _transposed(build, build.like(node, *moved[0], name=node.op), channels_to_front(moved[1]))


@rule(Op("ConcatV2", Each(Var("parts")), Const("axis")))
def sink_concat(build: Rewriter, parts: list[Ref], axis: Array) -> Ref | None:
    sources = [_source(build, part) for part in parts]
    rank = next((source[1] for source in sources if source), 0)
    position = axis_of(axis, rank)
    if position is None:
        return None
    pairs = zip(sources, parts, strict=True)
    moved = [source[0] if source else _transposed(build, part, channels_to_back(rank)) for source, part in pairs]
    return _transposed(build, build.op("ConcatV2", moved, channels_to_front(rank)[position]), channels_to_front(rank))


@rule(Op(traits.SPLITS, Each(Var("inputs")), name="node"))
def sink_split(build: Rewriter, node: Node, inputs: list[Ref]) -> list[Ref] | None:
    data, at = (1, 0) if node.op == "Split" else (0, 2)
    (x, rank), axis = _source(build, inputs[data]) or ("", 0), build.value(inputs[at])
    position = None if axis is None else axis_of(axis, rank)
    if position is None:
        return None
    moved = {data: x, at: build.const(channels_to_front(rank)[position], "int32")}
    split = build.like(node, *(moved.get(index, ref) for index, ref in enumerate(inputs)), name=node.op)
    return [_transposed(build, part, channels_to_front(rank)) for part in build.outputs(split)]


def _on_image(*ops: str) -> Callable[[Callable[..., Ref | None]], Rule]:
    """A rule for ops whose first input is the image, and whose other inputs are constants."""

    def decorate(function: Callable[..., Ref | None]) -> Rule:
        @functools.wraps(function, updated=())
        def apply(build: Rewriter, node: Node) -> Ref | None:
            source, values = _source(build, node.inputs[0]), list(map(build.value, node.inputs[1:]))
            return None if source is None or any(v is None for v in values) else function(build, node, *source, *values)

        return Rule(Op(set(ops), ..., name="node"), apply)

    return decorate


@_on_image(*traits.PADS, "Slice", "StridedSlice", "Tile")
def sink_per_axis(build: Rewriter, node: Node, x: Ref, rank: int, *values: Array) -> Ref | None:
    """Their operands have an entry for each axis."""
    attrs, order = build.attrs(node), channels_to_back(rank)
    if any(attrs.get(mask) for mask in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")):
        return None
    if any(value.ndim and len(value) != rank for value in values):
        return None
    masks = {
        key: sum((attrs[key] >> old & 1) << new for new, old in enumerate(order)) for key in _MASKS if key in attrs
    }
    operands = [value[order] if value.ndim else value for value in values]
    return _transposed(build, build.like(node, x, *operands, name=node.op, **masks), channels_to_front(rank))


@_on_image(*traits.REDUCTIONS, *traits.ARG_REDUCTIONS, *traits.SCANS, "ReverseV2")
def sink_along_axes(build: Rewriter, node: Node, x: Ref, rank: int, axes: Array) -> Ref | None:
    listed = axes_of(axes, rank)
    if listed is None:
        return None
    moved = np.sort(np.take(channels_to_front(rank), listed)).reshape(axes.shape).astype(axes.dtype)
    keeps = build.attrs(node).get("keep_dims", node.op not in traits.ARG_REDUCTIONS)
    return _transposed(build, build.like(node, x, moved, name=node.op), _without(rank, () if keeps else listed))


@_on_image("Squeeze")
def sink_squeeze(build: Rewriter, node: Node, x: Ref, rank: int) -> Ref | None:
    listed = axes_of(build.attrs(node)["squeeze_dims"], rank)
    if not listed:
        return None
    moved = sorted(channels_to_front(rank)[axis] for axis in listed)
    return _transposed(build, build.like(node, x, name=node.op, squeeze_dims=moved), _without(rank, listed))


@_on_image("ExpandDims")
def sink_new_axis(build: Rewriter, node: Node, x: Ref, rank: int, axis: Array) -> Ref | None:
    position = axis_of(axis, rank + 1)
    if position is None or position < 2:
        return None
    return _transposed(build, build.op("ExpandDims", x, position - 1), channels_to_front(rank + 1))


@_on_image("SpaceToBatchND", "BatchToSpaceND")
def sink_batching(build: Rewriter, node: Node, x: Ref, rank: int, block: Array, margins: Array) -> Ref | None:
    if block.shape != (rank - 1,) or margins.shape != (rank - 1, 2) or block[0] != 1 or margins[0].any():
        return None
    return _transposed(build, build.like(node, x, block[1:], margins[1:], name=node.op), channels_to_front(rank))


@_on_image("Shape")
def sink_shape(build: Rewriter, node: Node, x: Ref, rank: int) -> Ref | None:
    return build.op("Gather", build.like(node, x, name=node.op), channels_to_front(rank))


RULES = (
    merge_with_transpose,
    merge_into_reshape,
    sink_elementwise,
    sink_concat,
    sink_split,
    sink_per_axis,
    sink_along_axes,
    sink_squeeze,
    sink_new_axis,
    sink_batching,
    sink_shape,
)
