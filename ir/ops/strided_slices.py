"""What the masks of a StridedSlice mean. It works on plain ints, so passes can use it on partly known shapes."""

from collections.abc import Sequence
from typing import NamedTuple

from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Dims

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


class StridedIndex(NamedTuple):
    """A slice resolved against a shape.

    `items` is a NumPy index without an ellipsis: None adds an axis, an int takes one element of the next input axis,
    and a slice takes a run of it. It is None if a number that matters is unknown. `dims` is the shape of the result.
    """

    items: tuple[int | slice | None, ...] | None
    dims: Dims


def resolve_strided_slice(
    dims: Dims,
    begin: Sequence[int | None],
    end: Sequence[int | None],
    strides: Sequence[int | None],
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> StridedIndex:
    """None stands for an unknown number. Raises GraphError for a slice that fails whatever the unknowns are."""
    count = len(begin)
    if not count == len(end) == len(strides):
        raise GraphError(f"begin, end and strides have the unequal lengths {count}, {len(end)} and {len(strides)}")
    if ellipsis_mask & (ellipsis_mask - 1):
        raise GraphError("a slice can have only one ellipsis")
    given = (1 << count) - 1
    spare_axes = len(dims) - count + ((ellipsis_mask | new_axis_mask) & given).bit_count()
    if spare_axes < 0:
        raise GraphError(f"the slice indexes {len(dims) - spare_axes} axes of a tensor of rank {len(dims)}")

    items: list[int | slice | None] = []
    result: list[int | None] = []
    axis, is_known = 0, True
    for position, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << position
        if ellipsis_mask & bit:
            items += [slice(None)] * spare_axes
            result += dims[axis : axis + spare_axes]
            axis += spare_axes
            continue
        if new_axis_mask & bit:
            items.append(None)
            result.append(1)
            continue
        size = dims[axis]
        if step == 0:
            raise GraphError(f"the stride of axis {axis} is 0")
        if shrink_axis_mask & bit:
            _check_single_index(start, step, size, axis)
            items.append(start)
            is_known = is_known and start is not None
        elif step is None or (start is None and not begin_mask & bit) or (stop is None and not end_mask & bit):
            result.append(0 if size == 0 else None)
            is_known = False
        else:
            run = slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
            items.append(run)
            result.append(None if size is None else len(range(size)[run]))
        axis += 1
    items += [slice(None)] * (len(dims) - axis)
    return StridedIndex(tuple(items) if is_known else None, (*result, *dims[axis:]))


def _check_single_index(index: int | None, step: int | None, size: int | None, axis: int) -> None:
    if step is not None and step < 0:
        raise GraphError(f"axis {axis} is indexed by one number, so its stride must be positive")
    if index is not None and size is not None and not -size <= index < size:
        raise GraphError(f"index {index} is out of range for axis {axis}, which has size {size}")
