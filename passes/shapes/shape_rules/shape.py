"""Ops that read, compute or change shapes."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.axes import normalize_axis
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    axis_of,
    first_size,
    ranked,
    replaced,
    require,
    vector_items,
    with_rank,
)
from graphdef.passes.shapes.sizes import (
    ShapeConflictError,
    Size,
    Sizes,
    Symbol,
    broadcast,
    compatible,
    conflicting,
    divide,
    merge,
    product,
    show,
    static,
    unknown_sizes,
)


@shape_rule("Shape")
def shape_of(x: Fact, *, out_type: DType) -> Result:
    return (None,) if x.sizes is None else Fact.of_items(x.sizes, out_type)


@shape_rule("ShapeN")
def shape_n(values: list[Fact], *, out_type: DType) -> list[Result]:
    return [shape_of(x, out_type=out_type) for x in values]


@shape_rule("Size")
def size_of(x: Fact, *, out_type: DType) -> Result:
    return Fact.of_items([product(x.sizes)], out_type, scalar=True)


@shape_rule("Rank")
def rank_of(x: Fact) -> Result:
    return Fact.of_items([x.rank], DType.int32, scalar=True)


def _reshaped(x: Fact, sizes: Sizes) -> Result:
    """The elements of `x` in another shape."""
    if x.partial is not None and sizes in ((), (len(x.partial),)):
        return Fact.of_items(x.partial, x.dtype, scalar=not sizes)
    return x if sizes == x.sizes and None not in sizes else sizes


@shape_rule("Reshape")
def reshape(x: Fact, shape: Fact) -> Result:
    target = shape.items
    if target is None:
        return None
    if [size for size in target if isinstance(size, int) and size < 0] not in ([], [-1]):
        raise ShapeConflictError(f"the shape {show(target)} may have one -1 and no other negative size")
    count = product(x.sizes)
    # A size that is not known to be -1 may be so all the same, and the count of elements then tells it.
    open_axes = [axis for axis, size in enumerate(target) if size == -1 or size is None]
    if not open_axes and isinstance(count, int) and count:
        open_axes = [axis for axis, size in enumerate(target) if isinstance(size, Symbol)]
    if len(open_axes) == 1:
        (axis,) = open_axes
        missing = _missing_size(x, product(replaced(target, axis)), target)
        return _reshaped(x, replaced(target, axis, missing))
    if not open_axes and conflicting(count, product(target)):
        raise _bad_target(x, target)
    return _reshaped(x, tuple([None if size == -1 else size for size in target]))


def _missing_size(x: Fact, others: Size, target: Sizes) -> Size:
    """The size that makes up the elements of `x`, where the target's other sizes multiply to `others`."""
    count = product(x.sizes)
    if isinstance(others, int) and isinstance(count, int):
        if count % others if others else count:
            raise _bad_target(x, target)
        return count // others if others else _missing_among_zeros(x, target)
    if isinstance(others, Symbol) and isinstance(count, Symbol):
        # TensorFlow leaves zeros out of both products, so symbols cancel even if they are 0, provided that each is
        # a whole axis on both sides.
        if _symbols(x.sizes or ()) == _symbols(target) and -1 in target:
            return divide(count.coefficient, others.coefficient)
        return None
    return divide(count, others)


def _missing_among_zeros(x: Fact, target: Sizes) -> Size:
    if -1 not in target:
        return None
    return divide(
        product(static([size for size in x.sizes or () if size != 0])),
        product([size for size in target if size not in (0, -1)]),
    )


def _symbols(sizes: Sizes) -> list[Symbol]:
    return sorted(size for size in sizes if isinstance(size, Symbol))


def _bad_target(x: Fact, target: Sizes) -> ShapeConflictError:
    return ShapeConflictError(f"a tensor of shape {show(x.sizes)} cannot be given the shape {show(target)}")


@shape_rule("ExpandDims")
def expand_dims(x: Fact, dim: Fact) -> Result:
    if x.sizes is None:
        return None
    axis = axis_of(dim, len(x.sizes) + 1) if x.sizes else 0
    if axis is None:
        return unknown_sizes(len(x.sizes) + 1)
    return _reshaped(x, (*x.sizes[:axis], 1, *x.sizes[axis:]))


@shape_rule("Squeeze")
def squeeze(x: Fact, *, squeeze_dims: tuple[int, ...]) -> Result:
    if x.sizes is None:
        return None
    if not squeeze_dims:
        is_known = all(isinstance(size, int) for size in x.sizes)
        return _reshaped(x, tuple([size for size in x.sizes if size != 1])) if is_known else None
    axes = {normalize_axis(axis, len(x.sizes)) for axis in squeeze_dims}
    for axis in axes:
        require(not conflicting(x.sizes[axis], 1), f"cannot squeeze axis {axis}, which has size {x.sizes[axis]}")
    return _reshaped(x, tuple([size for axis, size in enumerate(x.sizes) if axis not in axes]))


@shape_rule("Transpose", "ConjugateTranspose")
def transpose(x: Fact, perm: Fact) -> Result:
    sizes = ranked(x, first_size(perm))
    if sizes is None or len(sizes) < 2:
        return sizes
    order = static(vector_items(perm, len(sizes), "perm")) or ()
    axes = [None if axis is None else normalize_axis(axis, len(sizes)) for axis in order]
    if None not in axes and len(set(axes)) < len(axes):
        raise ShapeConflictError(f"{show(order)} is not a permutation")
    any_size = sizes[0] if len(set(sizes)) == 1 else None
    return tuple([any_size if axis is None else sizes[axis] for axis in axes])


@shape_rule("InvertPermutation")
def invert_permutation(x: Fact) -> Result:
    return with_rank(x, 1)


@shape_rule("BroadcastTo")
def broadcast_to(x: Fact, shape: Fact) -> Result:
    target = shape.items
    if target is None or x.sizes is None:
        return target
    require(len(x.sizes) <= len(target), f"cannot broadcast the shape {show(x.sizes)} to {show(target)}")
    # Only a size of 1 can stretch.
    fixed = [size if size != 1 else None for size in static(x.sizes) or ()]
    padded = (*[None] * (len(target) - len(fixed)), *fixed)
    require(compatible(padded, target), f"cannot broadcast the shape {show(x.sizes)} to {show(target)}")
    return merge(target, padded)


@shape_rule("BroadcastArgs")
def broadcast_args(first: Fact, second: Fact, *, T: DType) -> Result:
    sizes = broadcast(first.items, second.items)
    return (None,) if sizes is None else Fact.of_items(sizes, T)


@shape_rule("BroadcastGradientArgs")
def broadcast_gradient_args(first: Fact, second: Fact, *, T: DType) -> list[Result]:
    if first.items is not None and first.items == second.items and None not in first.items:
        return [Fact.of_items((), T)] * 2
    return [(None,), (None,)]
