"""What the sizes that are written into a node may stand for.

A rule gives each way to read them: none if it cannot tell, and one that is empty if they stay as they are.
"""

import itertools
from collections.abc import Iterable, Sequence

from graphdef.ir.node import Node
from graphdef.ir.ops.traits import PRODUCTS, RESIZES, TRANSPOSED_CONVOLUTIONS
from graphdef.ir.refs import Ref, producer
from graphdef.passes.editing.resizing.extents import Extent, Reading, Resizing
from graphdef.passes.editing.resizing.reshapes import reshape_readings


def readings(tensors: Resizing, node: Node) -> list[Reading]:
    if node.op == "Reshape" and len(node.inputs) == 2:
        return reshape_readings(tensors, node)
    if node.op in RESIZES and len(node.inputs) == 2:
        return _resize(tensors, node)
    if node.op in TRANSPOSED_CONVOLUTIONS and len(node.inputs) == 3:
        return _transposed_convolution(tensors, node)
    if node.op in ("Slice", "StridedSlice") and len(node.inputs) >= 3:
        return _crop(tensors, node)
    return [{}]


def _like_earlier(tensors: Resizing, data: Ref, index: int, wanted: dict[int, tuple[int, int]]) -> list[Reading]:
    """The sizes of each earlier tensor that had these, farthest first. `wanted` has an axis and a size by element."""
    found = []
    for ref in tensors.earlier(data):
        sizes = tensors.sizes(ref)
        if len(sizes) == len(tensors.sizes(data)) and all(sizes[axis] == size for axis, size in wanted.values()):
            found.append({(index, item): Extent(ref, (axis,)) for item, (axis, _) in wanted.items()})
    return found[::-1]


def _resize(tensors: Resizing, node: Node) -> list[Reading]:
    data, size = node.inputs[0], [item for item in tensors.written(node.inputs[1]) if item is not None]
    given, earlier = tensors.sizes(data)[1:3], [data, *tensors.earlier(data)]
    images = (ref for ref in earlier if len(tensors.sizes(ref)) == 4)
    if len(size) != 2 or len(given) != 2 or not any(tensors.has_changed(ref, a) for ref in images for a in (1, 2)):
        return [{}]
    found = _like_earlier(tensors, data, 1, {0: (1, size[0]), 1: (2, size[1])})
    for corner in (0, 1) if tensors.graph.attrs_of(node).get("align_corners") else (0,):
        scaled = [_scaled(data, axis, given[axis - 1], size[axis - 1], corner) for axis in (1, 2)]
        if scaled[0] and scaled[1]:
            found.append({(1, 0): scaled[0], (1, 1): scaled[1]})
    if any(tensors.graph.nodes[producer(ref)].op in PRODUCTS for ref in earlier):
        return found if any(tensors.has_changed(data, axis) for axis in (1, 2)) else found or [{}]
    # Before the first layer, a resize may be there to bring any picture to one size.
    return [*found, {}] if isinstance(given[0], int) and size[0] > given[0] else [{}]


def _scaled(data: Ref, axis: int, old: object, new: int, corner: int) -> Extent | None:
    """As a whole multiple or fraction: of the pixels, or with `corner` of the gaps between them."""
    if not isinstance(old, int) or min(old, new) <= corner:
        return None
    times, rest = divmod(new - corner, old - corner)
    if not rest:
        return Extent(data, (axis,), times, corner - corner * times)
    return Extent(data, (axis,), over=old // new) if not corner and old % new == 0 else None


def _transposed_convolution(tensors: Resizing, node: Node) -> list[Reading]:
    size, data, attrs = tensors.written(node.inputs[0]), node.inputs[2], tensors.graph.attrs_of(node)
    given, strides = tensors.sizes(data), attrs.get("strides", ())
    if not size or len(given) != len(strides) or len(size) not in (2, len(given)):
        return [{}]
    first = 2 if attrs["data_format"].startswith(b"NC") else 1
    has_batch = len(size) == len(given)
    # Where the batch is not known here, it may still be one that changed on the way.
    sources = [data] if isinstance(given[0], int) else tensors.earlier(data)
    follows = has_batch and size[0] is not None and any(tensors.sizes(x) and tensors.has_changed(x, 0) for x in sources)
    batch = {(0, 0): Extent(data, (0,))} if follows else {}
    wanted, scaled = {}, {}
    for axis in range(first, first + len(given) - 2):
        item, old = axis if has_batch else axis - first, given[axis]
        if isinstance(old, int) and (new := size[item]) is not None and tensors.has_changed(data, axis):
            wanted[item] = axis, new
            scaled[0, item] = Extent(data, (axis,), strides[axis], new - old * strides[axis])
    found = _like_earlier(tensors, data, 0, wanted) if wanted else []
    return [batch | reading for reading in (*found, scaled)]


def _crop(tensors: Resizing, node: Node) -> list[Reading]:
    data, attrs = node.inputs[0], tensors.graph.attrs_of(node)
    begins, limits = (tensors.written(ref) for ref in node.inputs[1:3])
    given, is_strided = tensors.sizes(data), node.op == "StridedSlice"
    steps: Sequence[int | None] = tensors.written(node.inputs[-1]) if is_strided else [1] * len(begins)
    if not len(begins) == len(limits) == len(steps):
        return [{}]
    whole: Reading = {}
    margins: Reading = {}
    centred: Reading = {}
    wanted = {}
    for item, axis in _sliced_axes(node, tensors, len(begins), len(given)):
        begin, old = 0 if attrs.get("begin_mask", 0) >> item & 1 else begins[item], given[axis]
        limit, step = limits[item], steps[item]
        if begin is None or limit is None or step is None or min(begin, limit, step) < 0:
            continue
        if not isinstance(old, int) or not tensors.has_changed(data, axis):
            continue
        end = limit if is_strided else begin + limit
        to_margin = Extent(data, (axis,), plus=limit - old)
        if begin == 0 and end == old:
            whole[2, item] = to_margin
        elif begin and end == old:
            margins[2, item] = to_margin
        elif begin and abs(old - end - begin) <= 1:
            margins[2, item] = to_margin
            centred[1, item] = Extent(data, (axis,), plus=2 * begin - old, over=2)
            if is_strided:
                centred[2, item] = Extent(data, (axis,), plus=2 * end - old, over=2)
        elif begin == 0 and end > 1:
            wanted[item] = axis, end
    like = _like_earlier(tensors, data, 2, wanted) if wanted else []
    return [whole | a | b for a, b in itertools.product([margins, centred], [*like, {}])]


def _sliced_axes(node: Node, tensors: Resizing, count: int, rank: int) -> Iterable[tuple[int, int]]:
    """The elements of a slice's bounds that give the end of a range, with their axes."""
    attrs = tensors.graph.attrs_of(node)

    def marked(mask: str) -> Sequence[int]:
        return [item for item in range(count) if attrs.get(mask, 0) >> item & 1]

    ellipsis, added = marked("ellipsis_mask"), marked("new_axis_mask")
    items = [item for item in range(count) if item not in ellipsis and item not in added]
    for position, item in enumerate(items if len(items) <= rank else ()):
        if item not in marked("end_mask") and item not in marked("shrink_axis_mask"):
            yield item, position + (rank - len(items) if ellipsis and item > ellipsis[0] else 0)
