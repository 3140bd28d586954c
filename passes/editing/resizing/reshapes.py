"""What the target of a Reshape stands for."""

import itertools
from collections.abc import Iterator

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer
from graphdef.passes.editing.resizing.extents import Extent, Reading, Resizing
from graphdef.passes.shapes.sizes import Sizes, conflicting, product, proven_equal


def reshape_readings(tensors: Resizing, node: Node) -> list[Reading]:
    data, target = node.inputs
    given, result, written = tensors.sizes(data), tensors.sizes(node.name), tensors.before(target).items
    changed = _changed_axes(tensors, data)
    if not written or len(written) != len(result):
        return [{}]
    items = tensors.after(target).items
    if not changed:
        return _after_merging(tensors, data, tensors.written(target))
    if items != written:  # It is computed from shapes, though the batch among them may be a constant.
        keeps_batch = 0 in changed and items and items[0] == written[0] == given[0]
        return [{(1, 0): Extent(data, (0,))} if keeps_batch else {}]
    reading: Reading = {}
    for sources, axes in _groups(given, result, is_time_major=given[0] != 1 and _batch_was_one(tensors, data)):
        if changed.isdisjoint(sources):
            continue
        found = _regrouped(tensors, data, sources, axes, result)
        if found is None:
            if -1 not in [written[axis] for axis in axes] or (axes[0] == 0 and written[0] != -1 and 0 in changed):
                return []
            continue
        is_merged = len(sources) > 1 and len(found) == 1 and written[axes[0]] != -1
        has_grown_from_one = any(given[axis] == 1 for axis in changed.intersection(sources))
        # An axis of 1 may have moved instead, which no Reshape does for a larger one.
        if is_merged and has_grown_from_one and result.count(1) >= given.count(1):
            return []
        reading |= found
    return [{place: extent for place, extent in reading.items() if written[place[1]] != -1}]


def _changed_axes(tensors: Resizing, ref: Ref) -> set[int]:
    return {axis for axis in range(len(tensors.sizes(ref))) if tensors.has_changed(ref, axis)}


def _after_merging(tensors: Resizing, data: Ref, written: list[int | None]) -> list[Reading]:
    """An earlier Reshape may have hidden a changed axis in one of unknown size, which this one takes apart again."""
    if all(isinstance(size, int) for size in tensors.sizes(data)):
        return [{}]
    nodes = (tensors.graph.nodes[producer(ref)] for ref in (data, *tensors.earlier(data)))
    for node in nodes:
        if _changed_axes(tensors, node.name):
            break
        if node.op != "Reshape" or not (hidden := _changed_axes(tensors, source := node.inputs[0])):
            continue
        sizes, reading = tensors.sizes(source), {}
        for axis in hidden:
            leading = zip(sizes[:axis], written, strict=False)
            is_in_place = all(item in (size, -1, None) or not isinstance(size, int) for size, item in leading)
            if written[axis : axis + 1] == [sizes[axis]] and is_in_place:
                reading[1, axis] = Extent(source, (axis,))
            elif {-1, None}.isdisjoint(written) or sizes[axis] in (written[:1] if sizes[axis] == 1 else written):
                return []
        return [reading]
    return [{}]


def _groups(given: Sizes, result: Sizes, *, is_time_major: bool) -> Iterator[tuple[range, range]]:
    """The shortest runs of axes before and after that hold the same elements.

    Axes of 1 pair up where they can. Others of the input join the run after them, as the pixels of a picture are
    flattened into its features, unless they may be a batch that is not the first axis.
    """
    cuts = [(0, 0)]
    for i, j in itertools.product(range(1, len(given)), range(1, len(result))):
        is_cut = proven_equal(product(given[:i]), product(result[:j]))
        is_cut |= proven_equal(product(given[i:]), product(result[j:]))
        joins_back = is_time_major and result[j] != 1 if given[i] == 1 else result[j] == 1
        is_cut &= not joins_back or product(result[cuts[-1][1] : j]) == 1
        if is_cut and i > cuts[-1][0] and j > cuts[-1][1]:
            cuts.append((i, j))
    for (i, j), (next_i, next_j) in itertools.pairwise([*cuts, (len(given), len(result))]):
        yield range(i, next_i), range(j, next_j)


def _regrouped(tensors: Resizing, data: Ref, sources: range, axes: range, result: Sizes) -> Reading | None:
    """Several axes are told apart by an earlier tensor that had them. Axes of 1 that none had are just padding."""
    whole = Extent(data, tuple(sources))
    wanted = result[axes.start : axes.stop]
    for ref in tensors.earlier(data) if len(axes) > 1 else ():
        sizes = tensors.sizes(ref)
        for start in range(len(sizes) - len(axes) + 1):
            run = tuple(range(start, start + len(axes)))
            fits = sizes[start : start + len(axes)] == wanted and any(tensors.has_changed(ref, axis) for axis in run)
            if fits and not conflicting(tensors.value(Extent(ref, run)), tensors.value(whole)):
                return {(1, axis): Extent(ref, (other,)) for axis, other in zip(axes, run, strict=True)}
    proper = [axis for axis in axes if result[axis] != 1] or [axes[0]]
    if len(proper) == 1 and (proper[0] == axes[0] or axes[0] > 0 or not _batch_was_one(tensors, data)):
        return {(1, proper[0]): whole}
    return None


def _batch_was_one(tensors: Resizing, data: Ref) -> bool:
    return any(tensors.sizes(ref)[:1] == (1,) and tensors.has_changed(ref, 0) for ref in (data, *tensors.earlier(data)))
