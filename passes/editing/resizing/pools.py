"""Pools whose window is written as the size of the whole picture."""

from graphdef.ir.builder import Builder
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import POOLS
from graphdef.passes.editing.resizing.extents import Extent, Resizing

# Up to this size, a window with strides may be one of a row of pools that has come down to the last pixels.
_LARGEST_LOCAL_WINDOW = 3


def globally_pooled_axes(tensors: Resizing, node: Node) -> list[int]:
    """The axes of a global pool, if one of them has changed."""
    if node.op not in POOLS or len(node.inputs) != 1:
        return []
    attrs, given = tensors.graph.attrs_of(node), tensors.sizes(node.inputs[0])
    window, strides = attrs.get("ksize", ()), attrs.get("strides", ())
    if attrs.get("padding") != b"VALID" or not len(window) == len(strides) == len(given):
        return []
    first = 2 if attrs["data_format"].startswith(b"NC") else 1
    picture = range(first, first + len(given) - 2)
    if any(window[axis] != given[axis] for axis in picture):
        return []
    is_global = max(strides, default=1) == 1 or (node.op.startswith("Avg") and max(window) > _LARGEST_LOCAL_WINDOW)
    axes = [axis for axis in picture if window[axis] > 1]
    return axes if is_global and any(tensors.has_changed(node.inputs[0], axis) for axis in axes) else []


def global_pool(build: Builder, tensors: Resizing, node: Node, axes: list[int], *, is_final: bool) -> Node:
    """With the new window, or as a reduction where the size is not known until the graph runs."""
    data, window = node.inputs[0], list(node.attrs["ksize"])
    for axis in axes:
        window[axis] = tensors.value(Extent(data, (axis,)))
    if is_final and all(isinstance(size, int) for size in window):
        return node.with_attrs(ksize=window)
    # In a branch or a loop, a constant needs a control input from there.
    anchor = build.op("Shape", data, name=f"{node.name}/size")
    over = build.const(axes, "int32", name=f"{node.name}/axes", control_inputs=[anchor])
    values = {"T": tensors.graph.attrs_of(node)["T"], "keep_dims": True}
    return node.replace(op="Mean" if node.op.startswith("Avg") else "Max", inputs=[data, over], attrs=values)
