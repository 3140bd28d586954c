"""What several files of rules need."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.ir.shape import Dims
from graphdef.passes.rewriting import Rewriter

if TYPE_CHECKING:
    from graphdef.passes.shapes.sizes import Size, Sizes

# The most that folding may add to a graph in one constant.
MOST_FOLDED_BYTES = 1 << 20
_NUMPY_NUMBERS = frozenset(
    {DType.bool, DType.float16, DType.float32, DType.float64, DType.complex64, DType.complex128}
    | {DType[f"{sign}int{bits}"] for sign in ("", "u") for bits in (8, 16, 32, 64)}
)


def result_dtype(build: Rewriter) -> DType:
    """The type of the matched node's first output."""
    return build.dtype_of(build.root.name) or DType.invalid


def rank_of(build: Rewriter, ref: Ref) -> int | None:
    shape = build.shape(ref)
    return None if shape is None else len(shape)


def is_permutation(order: Array) -> bool:
    return order.ndim == 1 and sorted(order.tolist()) == list(range(len(order)))


def reshape_target(dims: Dims | None) -> list[int] | None:
    """The constant that makes a Reshape give this shape, if there is one."""
    if dims is None or dims.count(None) > 1 or (None in dims and 0 in dims):
        return None
    target = [-1 if size is None else size for size in dims]
    return target if math.prod(map(abs, target)) < 2**31 else None


def reshapes_alike(build: Rewriter, x: Ref, regrouped: Node, target: Ref) -> bool:
    """Whether a Reshape to `target` is proven to give one shape from `x` and from a node that regroups `x`.

    Beside a 0, any size would fit a -1, so TensorFlow works it out from the input's sizes that are not 0.
    """
    if regrouped.op != "Reshape" or not _may_hold_zero_and_minus_one(build, target):
        return True
    before, after = (_nonzero_factors(build.fact(ref).sizes) for ref in (x, regrouped.name))
    return before is not None and before == after


def _may_hold_zero_and_minus_one(build: Rewriter, target: Ref) -> bool:
    source, items = build.producer(target), build.fact(target).items
    if items is None:
        return source is None or source.op != "Shape"
    doubtful = [item for item in items if not (isinstance(item, int) and item > 0)]
    return len(doubtful) > 1 and (-1 in doubtful or None in doubtful)


def _nonzero_factors(sizes: Sizes | None) -> tuple[int, Counter[Size]] | None:
    """What tells the product of the sizes that are not 0: that of the known ones, and each symbol."""
    if sizes is None or None in sizes:
        return None
    known = math.prod(size for size in sizes if isinstance(size, int) and size)
    return known, Counter(size for size in sizes if not isinstance(size, int))


def uniform_value(build: Rewriter, ref: Ref) -> Array | None:
    """The one number, as a scalar, that fills a constant, a Fill, a ZerosLike or a OnesLike."""
    node = build.producer(ref)
    if node is not None and node.op in ("ZerosLike", "OnesLike"):
        dtype = build.dtype_of(ref)
        return np.array(node.op == "OnesLike", dtype.numpy) if dtype is not None and is_numpy_number(dtype) else None
    value = build.value(node.inputs[1] if node is not None and node.op == "Fill" else ref)
    if value is None or not value.size or value.dtype == object:
        return None
    flat = value.reshape(-1)
    is_uniform = flat.size == 1 or (flat[0] == flat[-1] and flat.tobytes() == flat[:1].tobytes() * flat.size)
    return flat[:1].reshape(()) if is_uniform else None


def is_numpy_number(dtype: DType) -> bool:
    """Whether it is a plain number or bool that NumPy has without any extra."""
    return dtype in _NUMPY_NUMBERS


def keeps_shape(build: Rewriter, x: Ref, other: Ref) -> bool:
    """Whether broadcasting `x` against `other` is proven to leave its shape as it is."""
    if build.shape(other) == ():
        return True
    return build.fact(x).covers(build.fact(other))


def with_input(build: Rewriter, node: Node, index: int, ref: Ref) -> Ref:
    """A copy of a node with one input changed."""
    return build.like(node, *node.inputs[:index], ref, *node.inputs[index + 1 :], name=node.op)


def reads_outputs_in_order(build: Rewriter, refs: Sequence[Ref]) -> Node | None:
    """The node of which these are all the outputs, in order."""
    node = build.producer(refs[0])
    if node is None or build.output_count(node.name) != len(refs):
        return None
    return node if build.outputs(node.name) == tuple(refs) else None
