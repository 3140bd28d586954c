"""Ops that, with these arguments and shapes, give their input back."""

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.axes import axes_of, axis_of
from graphdef.ir.ops.strided_slices import MASKS, resolve_strided_slice
from graphdef.ir.ops.traits import REDUCTIONS
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import rank_of, result_dtype
from graphdef.passes.rewriting import Const, Op, Rewriter, Var, rule


@rule(Op({"Reshape", "BroadcastTo", "Tile", "Slice"}, ..., name="node"))
def skip_op_that_keeps_shape(build: Rewriter, node: Node) -> Ref | None:
    """Each of these can keep a shape only by keeping every element in its place."""
    x = node.inputs[0]
    return x if build.fact(x).same_shape(build.fact(node.name)) else None


@rule(Op({"Reshape", "BroadcastTo"}, Var("x"), Op("Shape", Var("x"))))
def skip_op_given_own_shape(build: Rewriter, x: Ref) -> Ref:
    """This works where even the rank is unknown, as in most function bodies."""
    return x


@rule(Op("Reshape", Var("x"), Const("target")))
def skip_reshape_to_same_known_sizes(build: Rewriter, x: Ref, target: Array) -> Ref | None:
    """Where all sizes but one are the same and none is 0, the last must be too."""
    dims = build.shape(x)
    if dims is None or target.shape != (len(dims),) or 0 in dims:
        return None
    return x if dims.count(None) <= 1 and [-1 if size is None else size for size in dims] == target.tolist() else None


@rule(Op("Squeeze", Var("x"), squeeze_dims=()))
def skip_squeeze_of_nothing(build: Rewriter, x: Ref) -> Ref | None:
    dims = build.shape(x)
    return x if dims is not None and None not in dims and 1 not in dims else None


@rule(Op("Transpose", Var("x"), Const("order")))
def skip_transpose_in_order(build: Rewriter, x: Ref, order: Array) -> Ref | None:
    return x if order.tolist() == list(range(order.size)) else None


@rule(Op({"Pad", "PadV2", "MirrorPad"}, ..., name="node"))
def skip_empty_padding(build: Rewriter, node: Node) -> Ref | None:
    paddings = build.value(node.inputs[1])
    return node.inputs[0] if paddings is not None and paddings.shape[1:] == (2,) and not paddings.any() else None


@rule(Op("Tile", Var("x"), Const("multiples")))
def skip_tile_by_ones(build: Rewriter, x: Ref, multiples: Array) -> Ref | None:
    return x if multiples.ndim == 1 and (multiples == 1).all() else None


@rule(Op("Slice", Var("x"), Const("begin"), Const("size")))
def skip_whole_slice(build: Rewriter, x: Ref, begin: Array, size: Array) -> Ref | None:
    return x if begin.ndim == 1 and begin.shape == size.shape and not begin.any() and (size == -1).all() else None


@rule(Op("StridedSlice", ..., name="node"))
def skip_whole_strided_slice(build: Rewriter, node: Node) -> Ref | None:
    x, attrs = node.inputs[0], build.attrs(node)
    if attrs["shrink_axis_mask"] or attrs["new_axis_mask"]:
        return None
    dims, items = build.shape(x), sliced_items(build, node)
    if dims is None or items is None:
        return None
    return x if all(map(takes_whole_axis, items, dims)) else None


def sliced_items(build: Rewriter, node: Node) -> tuple[int | slice | None, ...] | None:
    """The NumPy index that a StridedSlice stands for, if it is constant and valid."""
    bounds = [value.tolist() for value in map(build.value, node.inputs[1:]) if value is not None and value.ndim == 1]
    dims = build.shape(node.inputs[0]) if len(bounds) == 3 else None
    if dims is None:
        return None
    attrs = build.attrs(node)
    try:
        return resolve_strided_slice(dims, *bounds, **{mask: attrs[mask] for mask in MASKS}).items
    except GraphError:
        return None


def takes_whole_axis(item: int | slice | None, size: int | None) -> bool:
    if not isinstance(item, slice):
        return False
    if size is None:
        return item.start in (None, 0) and item.stop is None and item.step in (None, 1)
    return range(size)[item] == range(size)


@rule(Op("ReverseV2", Var("x"), Const("axes")))
def skip_reversal_of_nothing(build: Rewriter, x: Ref, axes: Array) -> Ref | None:
    return x if axes.ndim == 1 and _all_of_size_one(build, x, axes) else None


@rule(Op(REDUCTIONS - {"EuclideanNorm"}, Var("x"), Const("axes"), name="node"))
def skip_reduction_of_nothing(build: Rewriter, node: Node, x: Ref, axes: Array) -> Ref | None:
    """A float sum of one element starts from 0.0, which turns -0.0 into 0.0."""
    dtype = result_dtype(build)
    if axes.size and (dtype.is_floating or dtype.is_complex) and node.op not in ("Max", "Min"):
        return None
    keeps_axes = build.attrs(node)["keep_dims"] or not axes.size
    return x if keeps_axes and _all_of_size_one(build, x, axes) else None


def _all_of_size_one(build: Rewriter, x: Ref, axes: Array) -> bool:
    if axes.shape == (0,):
        return True
    dims = build.shape(x)
    chosen = None if dims is None else axes_of(axes, len(dims))
    return dims is not None and chosen is not None and all(dims[axis] == 1 for axis in chosen)


@rule(Op("Split", Const("axis"), Var("x"), num_split=1))
def skip_split_in_one(build: Rewriter, axis: Array, x: Ref) -> Ref | None:
    return None if axis_of(axis, rank_of(build, x)) is None else x


@rule(Op("SplitV", Var("x"), Var("sizes"), Const("axis"), num_split=1))
def skip_uneven_split_in_one(build: Rewriter, x: Ref, sizes: Ref, axis: Array) -> Ref | None:
    return None if axis_of(axis, rank_of(build, x)) is None else x


@rule(Op({"Gather", "GatherV2"}, ..., name="node"))
def skip_gather_of_everything(build: Rewriter, node: Node) -> Ref | None:
    x, indices = node.inputs[0], build.value(node.inputs[1])
    if indices is None or indices.ndim != 1 or build.attrs(node).get("batch_dims") or indices[:1].any():
        return None
    given = build.value(node.inputs[2]) if node.op == "GatherV2" else 0
    dims = build.shape(x)
    axis = None if dims is None or given is None else axis_of(given, len(dims))
    if dims is None or axis is None or dims[axis] != len(indices):
        return None
    return x if indices.tolist() == list(range(len(indices))) else None


RULES = (
    skip_op_that_keeps_shape,
    skip_op_given_own_shape,
    skip_reshape_to_same_known_sizes,
    skip_squeeze_of_nothing,
    skip_transpose_in_order,
    skip_empty_padding,
    skip_tile_by_ones,
    skip_whole_slice,
    skip_whole_strided_slice,
    skip_reversal_of_nothing,
    skip_reduction_of_nothing,
    skip_split_in_one,
    skip_uneven_split_in_one,
    skip_gather_of_everything,
)
