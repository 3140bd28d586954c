"""Using what shape inference proves."""

import math

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import SIZE_ARITHMETIC
from graphdef.ir.refs import Ref
from graphdef.ir.shape import dims_compatible
from graphdef.passes.optimizing.rewrites._common import MOST_FOLDED_BYTES, is_numpy_number, reshape_target, result_dtype
from graphdef.passes.rewriting import Each, Op, Rewriter, Var, rule

_MOST_STEPS_BACK = 64


@rule(Op({"Shape", "ShapeN", "Size", "Rank", *SIZE_ARITHMETIC}, Each(Var("inputs"))))
def fold_known_sizes(build: Rewriter, inputs: list[Ref]) -> list[Ref] | None:
    """Also where only the part of a shape that is picked out is known."""
    dtype = result_dtype(build)
    if dtype not in (DType.int32, DType.int64):
        return None
    if build.root.op in SIZE_ARITHMETIC and not _may_hold_sizes(build, inputs):
        return None
    outputs = build.outputs(build.root.name)
    values = [build.fact(ref).value for ref in outputs]
    if build.root.op == "ShapeN" and any(value is not None for value in values):
        pairs = zip(inputs, values, strict=True)
        return [build.op("Shape", x, out_type=dtype) if v is None else build.const(v, dtype) for x, v in pairs]
    return None if any(value is None for value in values) else [build.const(value, dtype) for value in values]


def _may_hold_sizes(build: Rewriter, inputs: list[Ref]) -> bool:
    sources = [node.op for node in map(build.producer, inputs) if node is not None]
    return not {"Shape", "ShapeN", "Pack", "ConcatV2", *SIZE_ARITHMETIC}.isdisjoint(sources)


@rule(Op({"ZerosLike", "OnesLike"}, Var("x")))
def fold_filled_like(build: Rewriter, x: Ref) -> Ref | None:
    dtype = result_dtype(build)
    dims = build.shape(x) if is_numpy_number(dtype) else None
    if dims is None or None in dims:
        return None
    sizes = [size or 0 for size in dims]
    if math.prod(max(size, 1) for size in sizes) * dtype.numpy.itemsize > MOST_FOLDED_BYTES:
        return None
    return build.const(np.full(sizes, build.root.op == "OnesLike", dtype.numpy))


@rule(Op({"Shape", "ZerosLike", "OnesLike"}, Var("x"), name="node"))
def read_earlier_shape(build: Rewriter, node: Node, x: Ref) -> Ref | None:
    """Readers of one shape then meet at the first tensor that has it, and need nothing computed after that."""
    earliest = x
    for _ in range(_MOST_STEPS_BACK):
        source = build.producer(earliest)
        # Behind a Switch, a Merge or an Enter is another branch or frame.
        if source is None or source.op in ("Switch", "Merge", "Enter", "Exit", "NextIteration"):
            break
        alike = [ref for ref in source.inputs[:3] if _can_stand_in(build, ref, x, any_type=node.op == "Shape")]
        if not alike:
            break
        earliest = build.memo.get((read_earlier_shape, node.op, alike[0]), alike[0])
        earliest = earliest if build.has(earliest) else alike[0]
    build.memo[read_earlier_shape, node.op, x] = earliest
    return None if earliest == x else build.like(node, earliest)


def _can_stand_in(build: Rewriter, ref: Ref, x: Ref, *, any_type: bool) -> bool:
    dtype = build.dtype_of(ref)
    if dtype in (None, DType.variant, DType.resource) or not (any_type or dtype is build.dtype_of(x)):
        return False
    return build.fact(ref).same_shape(build.fact(x))


@rule(Op("Reshape", Var("x"), Var("shape")))
def fix_reshape_target(build: Rewriter, x: Ref, shape: Ref) -> Ref | None:
    """With one size unknown, -1 finds it."""
    if build.value(shape) is not None:
        return None
    target = reshape_target(build.shape(build.root.name))
    return None if target is None else build.op("Reshape", x, build.const(target, "int32"))


@rule(Op("EnsureShape", Var("x"), name="node"))
def skip_proven_shape_check(build: Rewriter, node: Node, x: Ref) -> Ref | None:
    wanted, known = node.attrs["shape"].dims, build.shape(x)
    if wanted is None:
        return x
    if known is None or not dims_compatible(wanted, known):
        return None
    return x if all(size in (None, proven) for size, proven in zip(wanted, known, strict=True)) else None


@rule(Op("BroadcastGradientArgs", Op("Shape", Var("x")), Op("Shape", Var("x"))))
def fold_gradient_axes_of_equal_shapes(build: Rewriter, x: Ref) -> list[Ref]:
    """Nothing was broadcast, so there is nothing to sum."""
    nothing: Array = np.zeros(0, result_dtype(build).numpy)
    return [build.const(nothing)] * 2


RULES = (
    fold_known_sizes,
    fold_filled_like,
    read_earlier_shape,
    fix_reshape_target,
    skip_proven_shape_check,
    fold_gradient_axes_of_equal_shapes,
)
