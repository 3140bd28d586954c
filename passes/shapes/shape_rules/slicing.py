"""Ops that cut a tensor into parts."""

import itertools
from collections.abc import Sequence

import numpy as np

from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.ops.strided_slices import resolve_strided_slice
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    axis_of,
    length_of,
    ranked,
    replaced,
    require,
    shape_like,
    vector_items,
)
from graphdef.passes.shapes.sizes import (
    Size,
    Sizes,
    divide_evenly,
    fresh_symbol,
    merge_size,
    show,
    static,
    subtract,
    total,
    unknown_sizes,
)

_WHOLE = (slice(None), slice(None, None, 1), slice(0, None, 1), slice(None, None, -1))


@shape_rule("Slice")
def slice_(x: Fact, begin: Fact, size: Fact) -> Result:
    sizes = ranked(x, merge_size(length_of(begin, "begin"), length_of(size, "size"), "the lengths of begin and size"))
    if sizes is None:
        return None
    starts, lengths = vector_items(begin, len(sizes), "begin"), vector_items(size, len(sizes), "size")
    result = tuple(map(_run_length, sizes, starts, lengths))
    if x.partial is not None and result and isinstance(starts[0], int) and isinstance(result[0], int):
        return Fact.of_items(x.partial[starts[0] : starts[0] + result[0]], x.dtype)
    return result


def _run_length(size: Size, start: Size, length: Size) -> Size:
    taken = subtract(size, start) if length == -1 else length
    if isinstance(size, int) and isinstance(start, int) and isinstance(taken, int):
        require(
            0 <= start <= start + taken <= size, f"cannot take {length} elements from {start} along an axis of {size}"
        )
    return taken


@shape_rule("StridedSlice")
def strided_slice(
    x: Fact,
    begin: Fact,
    end: Fact,
    strides: Fact,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Result:
    count = next((len(bound.items) for bound in (begin, end, strides) if bound.items is not None), None)
    if x.sizes is None or count is None:
        return None
    starts, stops, steps = (vector_items(bound, count, "a bound") for bound in (begin, end, strides))
    index = resolve_strided_slice(
        x.shape or (),
        *(static(bounds) or () for bounds in (starts, stops, steps)),
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    if index.items is None or (x.partial is None and None not in index.dims):
        return index.dims
    if x.partial is not None and len(index.dims) <= 1:
        places = np.arange(len(x.partial)).reshape((-1,) if x.sizes else ())[index.items]
        return Fact.of_items([x.partial[place] for place in np.ravel(places)], x.dtype, scalar=not index.dims)
    return tuple(map(merge_size, index.dims, _whole_axes(x.sizes, index.items)))


def _whole_axes(sizes: Sizes, items: Sequence[int | slice | None]) -> list[Size]:
    """For each axis of a slice's result, the size of the input's axis if it is taken whole."""
    remaining = iter(sizes)
    sources = [(item, 1 if item is None else next(remaining)) for item in items]
    return [size if item in _WHOLE else None for item, size in sources if not isinstance(item, int)]


@shape_rule("StridedSliceGrad")
def strided_slice_gradient(shape: Fact, *others: Fact) -> Result:
    return shape.items


@shape_rule("TensorStridedSliceUpdate")
def strided_slice_update(x: Fact, *others: Fact) -> Result:
    return shape_like(x)


def _parts(x: Fact, axis: int | None, lengths: Sequence[Size]) -> list[Result]:
    """The results of cutting `x` along an axis."""
    if x.sizes is None or axis is None:
        return [unknown_sizes(x.rank)] * len(lengths)
    known = [length for length in lengths if isinstance(length, int)]
    if x.partial is not None and len(known) == len(lengths):
        bounds = itertools.pairwise(itertools.accumulate(known, initial=0))
        return [Fact.of_items(x.partial[start:stop], x.dtype) for start, stop in bounds]
    return [replaced(x.sizes, axis, length) for length in lengths]


@shape_rule("Split")
def split(split_dim: Fact, x: Fact, *, num_split: int) -> list[Result]:
    if num_split == 1:
        return [x]
    axis = None if x.sizes is None else axis_of(split_dim, len(x.sizes))
    size = (
        None if x.sizes is None or axis is None else divide_evenly(x.sizes[axis], num_split, f"the size of axis {axis}")
    )
    return _parts(x, axis, [fresh_symbol() if size is None else size] * num_split)


@shape_rule("SplitV")
def split_v(x: Fact, size_splits: Fact, split_dim: Fact, *, num_split: int) -> list[Result]:
    lengths = vector_items(size_splits, num_split, "size_splits")
    axis = None if x.sizes is None else axis_of(split_dim, len(x.sizes))
    if x.sizes is not None and axis is not None:
        require(lengths.count(-1) <= 1, "only one size can be -1")
        rest = subtract(x.sizes[axis], total([length for length in lengths if length != -1]))
        fits = not isinstance(rest, int) or (rest >= 0 if -1 in lengths else rest == 0)
        require(fits, f"axis {axis} has size {x.sizes[axis]}, and cannot split into {show(lengths):.200}")
        lengths = tuple([rest if length == -1 else length for length in lengths])
    return [x] if num_split == 1 and (axis is None or lengths == (None,)) else _parts(x, axis, lengths)


@shape_rule("Unpack")
def unpack(x: Fact, *, num: int, axis: int) -> list[Result]:
    if x.sizes is None:
        return [Fact(x.dtype).named()] * num
    axis = normalize_axis(axis, len(x.sizes))
    merge_size(x.sizes[axis], num, f"the size of axis {axis} and num")
    if x.partial is not None:
        return [Fact.of_items([item], x.dtype, scalar=True) for item in x.partial]
    return [replaced(x.sizes, axis)] * num
