"""Ops that read, compute or change shapes."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.ops.windows import channels_to_back
from graphdef.passes.shapes.sizes import Sizes, proven_equal
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters._common import (
    Length,
    any_of,
    arange,
    concat,
    count_of,
    equal,
    expand,
    flatten,
    larger,
    length,
    lengths,
    pad,
    part,
    product,
    reduce,
    reshape,
    shape_of,
    size,
    sizes,
    squeeze,
    take,
    tensor,
    unsqueeze,
    vector,
    where,
)
from graphdef.targets.onnx.layouts import inverse
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter

converter("Shape")(lambda build, x: shape_of(x))
converter("ShapeN")(lambda build, values: list(map(shape_of, values)))
converter("Size")(lambda build, x: tensor(build, count_of(x)))
converter("Rank")(lambda build, x: tensor(build, count_of(shape_of(x))))
converter("BroadcastTo")(lambda build, x, shape: expand(x, shape))


@converter("Reshape")
def reshape_(build: OnnxBuilder, x: Value, shape: Value, *, context: ExportContext) -> Value:
    static = context.outputs[0].shape
    if static is not None and static.count(None) <= (0 not in static):
        shape = build.const([-1 if each is None else each for each in static], DType.int64)
    elif 0 in (*(x.shape or ()), *(static or ())) or (shape.value is None and not any(static or ())):
        shape = _resolved(x, vector(build, shape))
    if static is None or not _keeps_layout(x, context.inputs[0].sizes, context.outputs[0].sizes):
        return reshape(x, shape)
    perm = channels_to_back(len(static))
    return reshape(x.untransposed()[0], take(shape, inverse(perm))).with_shape((None,) * len(perm)).transpose(perm)


def _resolved(x: Value, shape: Value) -> Value:
    """ONNX takes no -1 beside a 0. There, TensorFlow works it out from the sizes that are not 0."""
    has_zero = any_of(equal(shape, 0))
    given = where(has_zero, larger(shape_of(x), 1), shape_of(x))
    total, known = (reduce("ReduceProd", each, None) for each in (given, larger(shape, 1)))
    return where(equal(shape, -1), total // known, shape)


def _keeps_layout(x: Value, before: Sizes | None, after: Sizes | None) -> bool:
    """Whether a convolution's result can keep its channels first, as only its spatial axes change."""
    if before is None or after is None or min(len(before), len(after)) < 3:
        return False
    keeps_ends = proven_equal(before[0], after[0]) and proven_equal(before[-1], after[-1])
    return keeps_ends and x.untransposed()[1] == channels_to_back(x.rank)


@converter("ExpandDims")
def expand_dims(build: OnnxBuilder, x: Value, dim: Value) -> Value:
    if dim.value is not None:
        return unsqueeze(x, length(dim))
    shape, axis = shape_of(x), length(dim) % (count_of(shape_of(x)) + 1)
    return reshape(x, concat([part(shape, 0, 0, axis), build.const([1]), part(shape, 0, axis)], 0))


@converter("Squeeze")
def squeeze_(build: OnnxBuilder, x: Value, *, squeeze_dims: tuple[int, ...]) -> Value:
    if squeeze_dims or (x.shape is not None and None not in x.shape):
        return squeeze(x, *(squeeze_dims or [axis for axis, each in enumerate(x.dims) if each == 1]))
    return reshape(x, build.op("Compress", shape_of(x), ~equal(shape_of(x), 1), axis=0))


@converter("Transpose", "ConjugateTranspose")
def transpose(build: OnnxBuilder, x: Value, perm: Value) -> Value:
    if perm.value is None:
        return _permuted(x, lengths(perm, None if x.shape is None else x.rank))
    axes = perm.value.tolist()
    axes = [normalize_axis(axis, len(axes)) for axis in axes]
    require(len(set(axes)) == len(axes), "an axis is listed twice")
    return x.with_shape((None,) * len(axes)).transpose(axes)


def _permuted(x: Value, perm: list[Length]) -> Value:
    """ONNX's Transpose takes its order as an attribute, so one that the model computes is a gather."""
    build, rank = x.build, len(perm)
    counts = sizes(x.with_shape((None,) * rank))
    strides, places = vector(build, [product(counts[axis + 1 :]) for axis in range(rank)]), build.const(0)
    for source in perm:
        places = unsqueeze(places, -1) + arange(build, take(shape_of(x), source)) * take(strides, source)
    return take(flatten(x), places)


@converter("InvertPermutation")
def invert_permutation(build: OnnxBuilder, x: Value) -> Value:
    return build.op("ScatterElements", x, x, arange(build, size(x, 0), x.dtype))


def _aligned(s0: Value, s1: Value) -> list[Value]:
    """Two shapes, with leading ones added to the shorter."""
    rank = larger(size(s0, 0), size(s1, 0))
    return [pad(s, [(rank - size(s, 0), 0)], 1) for s in (s0, s1)]


@converter("BroadcastArgs")
def broadcast_args(build: OnnxBuilder, s0: Value, s1: Value) -> Value:
    first, second = _aligned(s0, s1)
    return where(equal(first, 1), second, first)


@converter("BroadcastGradientArgs")
def broadcast_gradient_args(build: OnnxBuilder, s0: Value, s1: Value) -> list[Value]:
    first, second = _aligned(s0, s1)
    differ = any_of(~equal(first, second)) | ~equal(tensor(build, size(s0, 0), DType.int64), size(s1, 0))
    return [flatten(build.op("NonZero", equal(sizes, 1) & differ)) for sizes in (first, second)]
