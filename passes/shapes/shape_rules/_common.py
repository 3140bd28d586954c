"""Readings and checks that rules of many families share."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from graphdef.ir.ops.axes import normalize_axis
from graphdef.ir.shape import Dims
from graphdef.passes.shapes.binding import UninferableError
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.sizes import (
    MAX_RANK,
    ShapeConflictError,
    Size,
    Sizes,
    fresh_symbol,
    merge,
    merge_size,
    show,
    unknown_sizes,
)

# What a rule gives for one output.
Result: TypeAlias = Fact | Sizes | None


def paired(*lists: Sequence[Any]) -> Iterable[tuple[Any, ...]]:
    """`zip`, for lists whose lengths a malformed node can set at odds."""
    if len(set(map(len, lists))) > 1:
        raise UninferableError(f"lists that should match have {' and '.join(str(len(each)) for each in lists)} items")
    return zip(*lists, strict=True)


def require(condition: object, message: str) -> None:
    if not condition:
        raise ShapeConflictError(message)


def shape_like(x: Fact) -> Fact:
    """The shape of `x`, without its value."""
    return x.like(x.dtype)


def merged_sizes(facts: Iterable[Fact], what: str = "the shapes of its inputs") -> Sizes | None:
    """The sizes of tensors that must all have one shape."""
    sizes = None
    for fact in facts:
        sizes = merge(sizes, fact.sizes, what)
    return sizes


def common_shape(facts: Sequence[Fact]) -> Result:
    """Like `merged_sizes`, but a shape of unknown rank stays tied to that of the first."""
    sizes = merged_sizes(facts)
    return shape_like(facts[0]) if sizes == facts[0].sizes else sizes


def scalars_or_one_sizes(facts: Sequence[Fact]) -> Sizes | None:
    """The sizes of tensors that have one shape, but for any that are scalars."""
    return () if all(fact.sizes == () for fact in facts) else merged_sizes(fact for fact in facts if fact.sizes)


def with_rank(x: Fact, rank: int, what: str = "the input") -> Sizes:
    if x.sizes is None:
        return (None,) * rank
    if len(x.sizes) != rank:
        raise ShapeConflictError(f"{what} must have rank {rank}, but has shape {show(x.sizes)}")
    return x.sizes


def at_least(x: Fact, rank: int, what: str = "the input") -> Sizes | None:
    if x.sizes is not None and len(x.sizes) < rank:
        raise ShapeConflictError(f"{what} must have rank {rank} or more, but has shape {show(x.sizes)}")
    return x.sizes


def length_of(x: Fact, what: str = "the input") -> Size:
    """The size of a tensor that must be a vector."""
    return with_rank(x, 1, what)[0]


def integers(x: Fact) -> list[int] | None:
    """All the elements of an integer tensor, if they are known."""
    return None if x.value is None or x.value.dtype.kind not in "iu" else list(x.value.reshape(-1).tolist())


def lone_size(x: Fact) -> Size:
    """The element of an integer tensor that has one."""
    items = x.partial or integers(x)
    return items[0] if items and len(items) == 1 else None


def lone_int(x: Fact) -> int | None:
    item = lone_size(x)
    return item if isinstance(item, int) else None


def axis_of(x: Fact, rank: int) -> int | None:
    axis = lone_int(x)
    return None if axis is None else normalize_axis(axis, rank)


def vector_items(x: Fact, length: int, what: str) -> Sizes:
    """The elements of an integer vector that must have that length."""
    merge(x.sizes, (length,), f"the shape of {what} and the one that it needs")
    return x.items or (None,) * length


def pairs_of(x: Fact, count: int, what: str) -> list[tuple[int | None, int | None]]:
    """The rows of a matrix of paddings or crops."""
    merge(x.sizes, (count, 2), f"the shape of {what} and the one that it needs")
    flat = integers(x)
    if flat is None:
        return [(None, None)] * count
    require(min(flat, default=0) >= 0, f"{what} must not be negative")
    return list(zip(flat[::2], flat[1::2], strict=True))


def ranked(x: Fact, rank: Size) -> Sizes | None:
    """The sizes of `x`, whose rank another input may tell."""
    return unknown_sizes(rank) if x.sizes is None else x.sizes


def first_size(x: Fact) -> Size:
    return x.sizes[0] if x.sizes else None


def replaced(sizes: Sizes, axis: int, *new: Size) -> Sizes:
    """The sizes with any number of others in the place of one."""
    return (*sizes[:axis], *new, *sizes[axis + 1 :])


def concatenated(*parts: Sizes | None) -> Sizes | None:
    return None if None in parts else tuple([size for part in parts for size in part or ()])


def after(x: Fact, count: int | None) -> Sizes | None:
    """The sizes of `x` without the first `count`."""
    sizes = None if count is None else at_least(x, count)
    return None if sizes is None else sizes[count:]


def leading(x: Fact, count: int) -> Sizes | None:
    """The sizes of `x` without the last `count`."""
    sizes = at_least(x, count)
    return None if sizes is None else sizes[: len(sizes) - count]


def matrices(x: Fact, what: str = "the input") -> tuple[Sizes | None, Size, Size]:
    """The batch axes, the rows and the columns of a batch of matrices."""
    sizes = at_least(x, 2, what)
    return (None, None, None) if sizes is None else (sizes[:-2], sizes[-2], sizes[-1])


def squares(x: Fact) -> tuple[Sizes | None, Size]:
    """The batch axes and the order of a batch of square matrices."""
    batch, rows, columns = matrices(x)
    return batch, merge_size(rows, columns, "the numbers of rows and columns")


def declared(dims: Dims | None) -> Dims | None:
    """A shape from an attribute, in which any negative size is unknown."""
    if dims is None or len(dims) > MAX_RANK:
        return None
    return tuple([None if size is None or size < 0 else size for size in dims])


def entry_count(indices: Fact, values: Fact) -> Size:
    return merge_size(first_size(indices), first_size(values), "the numbers of indices and values")


def sparse_tensor(rank: Size, count: Size = None) -> list[Result]:
    """The indices, the values and the dense shape of a sparse tensor with `count` entries."""
    count = fresh_symbol() if count is None else count
    return [(count, rank), (count,), (rank,)]


def grouped_by_part(tensors: Iterable[list[Result]]) -> list[Result]:
    """The indices of all these sparse tensors, then all their values, then all their shapes."""
    return [part for parts in zip(*tensors, strict=True) for part in parts]
