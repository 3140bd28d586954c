"""Rules that build what OpenCV lacks, or misreads, from what it gets right."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.axes import axes_of, axis_of
from graphdef.ir.ops.windows import Span, sliding
from graphdef.ir.refs import Ref
from graphdef.ir.shape import Dims
from graphdef.passes.optimizing.rewrites._common import rank_of, reshape_target, result_dtype
from graphdef.passes.optimizing.rewrites.arithmetic import fuse_leaky_relu
from graphdef.passes.optimizing.rewrites.constants import widen_weights
from graphdef.passes.optimizing.rewrites.no_ops import sliced_items, takes_whole_axis
from graphdef.passes.rewriting import Const, Each, Op, Rewriter, Var, rule

_UNPADDED: dict[str, Any] = {"padding": "VALID", "explicit_paddings": ()}
_SELU_SCALE, _SELU_DEPTH = 1.0507009873554805, 1.7580993408473768


@rule(Op({"Add", "BiasAdd", "BiasAddV1"}, Var("a"), Var("b")))
def add_plainly(build: Rewriter, a: Ref, b: Ref) -> Ref | None:
    """OpenCV merges the other additions into the node before them, at times wrongly."""
    return build.op("AddV2", a, b) if result_dtype(build).is_floating else None


@rule(Op("AddN", Each(Var("terms"))))
def add_in_pairs(build: Rewriter, terms: list[Ref]) -> Ref:
    return functools.reduce(functools.partial(build.op, "AddV2"), terms)


@rule(Op({"Neg", "Square", "Rsqrt", "Inv", "Selu", "Erfc"}, Var("x"), name="node"))
def spell_out_function(build: Rewriter, node: Node, x: Ref) -> Ref | None:
    op = build.op
    spellings = {
        "Neg": lambda: op("Mul", x, -1.0),
        "Square": lambda: op("Mul", x, x),
        "Rsqrt": lambda: op("Reciprocal", op("Sqrt", x)),
        "Inv": lambda: op("Reciprocal", x),
        "Erfc": lambda: op("Sub", 1.0, op("Erf", x)),
        "Selu": lambda: op(
            "AddV2", op("Mul", op("Relu", x), _SELU_SCALE), op("Mul", op("Elu", op("Minimum", x, 0.0)), _SELU_DEPTH)
        ),
    }
    return spellings[node.op]() if result_dtype(build) is DType.float32 else None


@rule(Op({"Sub", "SquaredDifference", "Pow", "Maximum", "Minimum", *traits.DIVISIONS}, Var("a"), Var("b"), name="node"))
def spell_out_operation(build: Rewriter, node: Node, a: Ref, b: Ref) -> Ref | None:
    op, first, second = build.op, build.value(a), build.value(b)
    if result_dtype(build) is not DType.float32:
        return None
    if node.op == "Sub":
        return (
            op("AddV2", op("Neg", b), a)
            if (second is None and build.shape(a) != build.shape(b)) or first is not None
            else None
        )
    if node.op == "SquaredDifference":
        return op("Square", op("Sub", a, b))
    if node.op in traits.DIVISIONS:
        return (
            op("Mul", op("Reciprocal", b), a) if second is None else op("RealDiv", a, b) if node.op == "Div" else None
        )
    if node.op == "Pow":
        power = second.item() if second is not None and not second.ndim else None
        return (
            op("Sqrt", a)
            if power == 0.5
            else functools.reduce(functools.partial(op, "Mul"), [a] * int(power))
            if power in (2, 3)
            else None
        )
    x, bound = (a, second) if first is None else (b, first)
    if bound is None or bound.ndim:
        return None
    return op("ClipByValue", x, *((bound, np.inf) if node.op == "Maximum" else (-np.inf, bound)))


@rule(Op({"AddV2", "Sub", "Mul", "RealDiv"}, Var("a"), Var("b"), name="node"))
def match_operands(build: Rewriter, node: Node, a: Ref, b: Ref) -> Ref | None:
    """OpenCV broadcasts a constant vector along the channels, and a gate over an image. The rest is spelt out."""
    dims = build.shape(node.name)
    if dims is None or result_dtype(build) is not DType.float32:
        return None
    is_gated = len(dims) == 4 and node.op == "Mul"
    if build.value(b) is None and (
        build.value(a) is not None or (is_gated and build.shape(b) == dims != build.shape(a))
    ):
        return build.like(node, b, a, name=node.op) if node.op in traits.COMMUTATIVE else None
    value = build.value(b)
    if value is not None and value.ndim > 1 and value.size == value.shape[-1] and rank_of(build, a) == len(dims):
        return build.like(node, a, value.reshape(-1), name=node.op)
    if value is not None and len(dims) == 3 and value.ndim == 1 and value.size > 1 and build.shape(a) == dims:
        return _as_matrix(build, a, dims, lambda rows: build.like(node, rows, b, name=node.op))
    is_gate = is_gated and build.shape(a) == dims and build.shape(b) == (dims[0], 1, 1, dims[3])
    wide = [x if build.value(x) is not None or is_gate else _spread(build, x, dims) for x in (a, b)]
    return None if wide == [a, b] else build.like(node, *wide, name=node.op)


def _spread(build: Rewriter, x: Ref, dims: Dims) -> Ref:
    """`x` repeated up to those sizes, as far as that can be done."""
    own = build.shape(x)
    if own is None or len(own) != len(dims):
        return x
    if len(dims) == 4 and own[1:3] == (1, 1) != dims[1:3] and None not in dims[1:3]:
        x = build.op("ResizeNearestNeighbor", x, dims[1:3])
    width = (dims[-1] or 1) if own[-1:] == (1,) else 1
    return (width > 1 and _mixed(build, x, np.ones((1, width)))) or x


def _mixed(build: Rewriter, x: Ref, matrix: Array) -> Ref | None:
    """The last axis of a tensor, times a matrix."""
    matrix, dims = matrix.astype(np.float32), build.shape(x) or ()
    if len(dims) == 4:
        return build.op("Conv2D", x, matrix[None, None], strides=(1, 1, 1, 1), padding="VALID")
    if len(dims) == 2:
        return build.op("MatMul", x, matrix)
    return _as_matrix(build, x, (*dims[:-1], matrix.shape[1]), lambda rows: build.op("MatMul", rows, matrix))


def _as_matrix(build: Rewriter, x: Ref, result: Dims | None, compute: Callable[[Ref], Ref]) -> Ref | None:
    dims, target = build.shape(x), reshape_target(result)
    if not dims or not dims[-1] or target is None:
        return None
    return build.op("Reshape", compute(build.op("Reshape", x, [-1, dims[-1]])), target)


@rule(Op({"MatMul", *traits.BATCH_MATMULS}, Var("x"), Const("weights"), name="node"))
def multiply_by_plain_matrix(build: Rewriter, node: Node, x: Ref, weights: Array) -> Ref | None:
    values = build.attrs(node)
    is_flipped = values.get("transpose_b") or values.get("adj_y")
    if weights.ndim != 2 or weights.dtype != np.float32 or values.get("transpose_a") or values.get("adj_x"):
        return None
    if (node.op == "MatMul" and not is_flipped) or build.dtype_of(x) is not DType.float32:
        return None
    return _mixed(build, x, weights.T if is_flipped else weights)


@rule(Op(traits.FUSED_BATCH_NORMS, ..., name="node", is_training=False, data_format="NHWC"))
def scale_and_shift(build: Rewriter, node: Node) -> Ref | None:
    values = [value for value in map(build.value, node.inputs[1:]) if value is not None]
    if len(values) != 4 or result_dtype(build) is not DType.float32:
        return None
    gamma, beta, mean, variance = values
    scale = gamma / np.sqrt(variance + np.float32(build.attrs(node)["epsilon"]))
    return build.op("AddV2", build.op("Mul", node.inputs[0], scale), beta - mean * scale)


@rule(Op({"Mean", "Sum", "Max"}, Var("x"), Const("axes"), name="node"))
def reduce_as_opencv_can(build: Rewriter, node: Node, x: Ref, axes: Array) -> Ref | None:
    dims, keeps = build.shape(x) or (), build.attrs(node)["keep_dims"]
    listed = sorted(axes_of(axes, len(dims)) or ())
    if len(dims) == 4 and listed == [1, 2]:
        return None if axes.tolist() == listed else build.like(node, x, listed, name=node.op)
    if (
        listed != [len(dims) - 1]
        or not dims[-1]
        or node.op == "Max"
        or not keeps
        or result_dtype(build) is not DType.float32
    ):
        return None
    return _mixed(build, x, np.full((dims[-1], 1), 1 / dims[-1] if node.op == "Mean" else 1))


@rule(Op(traits.ARG_REDUCTIONS, Var("x"), Const("axis"), name="node"))
def find_index_in_rows(build: Rewriter, node: Node, x: Ref, axis: Array) -> Ref | None:
    """OpenCV may leave a result of rank 1 unwritten."""
    dims = build.shape(x) or ()
    if len(dims) != 2 or axis_of(axis, 2) != 1 or not dims[1]:
        return None
    return build.op("Reshape", build.like(node, build.op("Reshape", x, [-1, 1, dims[1]]), 2, name=node.op), [-1])


@rule(Op({"Squeeze", "ExpandDims"}, ..., name="node"))
def reshape_instead(build: Rewriter, node: Node) -> Ref | None:
    target = reshape_target(build.shape(node.name))
    return None if target is None else build.op("Reshape", node.inputs[0], build.const(target, "int32"))


@rule(Op("Reshape", Var("x"), Const("sizes")))
def make_image_from_pixel(build: Rewriter, x: Ref, sizes: Array) -> Ref | None:
    """OpenCV gives a result its channels first only if it is a single pixel, or comes from another image."""
    source = build.producer(x)
    is_image = rank_of(build, x) == 4 and not (source is not None and source.op == "Transpose")
    if sizes.shape != (4,) or is_image or sizes[1:3].tolist() == [1, 1]:
        return None
    flat = build.op("Reshape", x, [1, -1]) if rank_of(build, x) == 4 else x
    return build.op("Reshape", build.op("Reshape", flat, [1, 1, 1, -1]), build.root.inputs[1])


@rule(Op("StridedSlice", ..., name="node"))
def slice_plainly(build: Rewriter, node: Node) -> Ref | None:
    x, items = node.inputs[0], sliced_items(build, node)
    dims, target = build.shape(x), reshape_target(build.shape(node.name))
    if items is None or dims is None:
        return None
    bounds = []
    for item, size in zip((item for item in items if item is not None), dims, strict=True):
        if takes_whole_axis(item, size):
            bounds.append((0, -1))
            continue
        taken = range(size or 0)[item if isinstance(item, slice) else slice(item, item + 1 or None)]
        if not taken or (taken.step != 1 and len(taken) > 1):
            return None
        bounds.append((taken.start, len(taken)))
    part = build.op("Slice", x, *np.array(bounds, np.int32).reshape(-1, 2).T)
    if all(isinstance(item, slice) for item in items):
        return part
    return None if target is None else build.op("Reshape", part, build.const(target, "int32"))


def _part(build: Rewriter, x: Ref, rank: int, axis: int, start: int, size: int) -> Ref:
    on_axis = np.arange(rank) == axis
    return build.op("Slice", x, *np.where(on_axis, [[start], [size]], [[0], [-1]]).astype(np.int32))


@rule(Op(traits.SPLITS, ..., name="node"))
def slice_each_part(build: Rewriter, node: Node) -> list[Ref] | None:
    x, axis = node.inputs[::-1] if node.op == "Split" else node.inputs[::2]
    rank, value = rank_of(build, x) or 0, build.value(axis)
    position = None if value is None else axis_of(value, rank)
    if position is None:
        return None
    sizes = [(build.shape(part) or (0,) * rank)[position] or 0 for part in build.outputs(node.name)]
    starts = itertools.accumulate(sizes, initial=0)
    return [_part(build, x, rank, position, *pair) for pair in zip(starts, sizes, strict=False)] if all(sizes) else None


@rule(Op("Roll", Var("x"), Const("shift"), Const("axis")))
def join_two_slices(build: Rewriter, x: Ref, shift: Array, axis: Array) -> Ref | None:
    dims = build.shape(x) or ()
    position = axis_of(axis, len(dims))
    size = None if position is None else dims[position]
    if position is None or not size or not (cut := -int(shift) % size):
        return None
    parts = [_part(build, x, len(dims), position, *pair) for pair in ((cut, size - cut), (0, cut))]
    return build.op("ConcatV2", parts, position)


_CONVOLUTION = Op({"Conv2D", "DepthwiseConv2dNative"}, Var("x"), Const("weights"), name="conv", data_format="NHWC")


@rule(_CONVOLUTION)
def dilate_in_batches(build: Rewriter, conv: Node, x: Ref, weights: Array) -> Ref | None:
    """OpenCV ignores `dilations`, but knows this form where the sizes are fixed and the padding is even."""
    values, dims = build.attrs(conv), build.shape(x)
    if set(values["dilations"]) == {1} or set(values["strides"]) != {1} or dims is None or None in dims[1:3]:
        return None
    spans = _spans(values, dims, weights)
    if spans is None or any(span.before != span.after for span in spans):
        return None
    block, extra = [span.dilation for span in spans], [-(span.size + 2 * span.before) % span.dilation for span in spans]
    batched = build.op(
        "SpaceToBatchND", x, block, [[s.before, s.after + more] for s, more in zip(spans, extra, strict=True)]
    )
    result = build.like(conv, batched, conv.inputs[1], name=conv.op, dilations=(1, 1, 1, 1), **_UNPADDED)
    return build.op("BatchToSpaceND", result, block, [[0, more] for more in extra])


def _spans(values: Attrs, dims: Any, weights: Array) -> tuple[Span, ...] | None:
    try:
        padding = values["padding"].decode()
        slide = sliding(4, values["strides"], padding, "NHWC", values["dilations"], values["explicit_paddings"])
        return slide.spans(tuple(dims[1:3]), weights.shape[:2]) if len(dims) == weights.ndim == 4 else None
    except GraphError:
        return None


@rule(_CONVOLUTION)
def dilate_filter(build: Rewriter, conv: Node, x: Ref, weights: Array) -> Ref | None:
    steps = build.attrs(conv)["dilations"]
    if set(steps) == {1} or len(steps) != 4 or weights.ndim != 4 or min(steps) < 1:
        return None
    shape = (
        *((size - 1) * step + 1 for size, step in zip(weights.shape[:2], steps[1:3], strict=True)),
        *weights.shape[2:],
    )
    check_tensor_bytes(math.prod(shape) * weights.itemsize)
    spaced = np.zeros(shape, weights.dtype)
    spaced[:: steps[1], :: steps[2]] = weights
    return build.like(conv, x, spaced, name=conv.op, dilations=(1, 1, 1, 1))


@rule(Op("Conv2DBackpropInput", Const("sizes"), Const("weights"), Var("x"), name="node", data_format="NHWC"))
def crop_after_transposed_convolution(build: Rewriter, node: Node, sizes: Array, weights: Array, x: Ref) -> Ref | None:
    values = build.attrs(node)
    spans = _spans(values, sizes.tolist(), weights) if values["padding"] != b"VALID" and sizes.ndim == 1 else None
    if spans is None:
        return None
    whole = [sizes[0], *(span.before + span.size + span.after for span in spans), sizes[3]]
    result = build.like(node, np.array(whole, np.int32), node.inputs[1], x, name=node.op, **_UNPADDED)
    return build.op("Slice", result, [0, *(span.before for span in spans), 0], [-1, *(span.size for span in spans), -1])


RULES = (
    widen_weights,
    fuse_leaky_relu,
    add_plainly,
    add_in_pairs,
    spell_out_function,
    spell_out_operation,
    match_operands,
    multiply_by_plain_matrix,
    scale_and_shift,
    reduce_as_opencv_can,
    find_index_in_rows,
    reshape_instead,
    make_image_from_pixel,
    slice_plainly,
    slice_each_part,
    join_two_slices,
    dilate_in_batches,
    dilate_filter,
    crop_after_transposed_convolution,
)
