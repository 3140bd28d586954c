"""Computing only the pixels that a strided 1x1 convolution reads, as at the end of each stage of a ResNet."""

from collections.abc import Mapping
from typing import TypeAlias

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.builder import Builder
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ARITHMETIC, FUSED_ACTIVATIONS
from graphdef.ir.refs import producer

_Strides: TypeAlias = tuple[int, ...]
_DENSE = (1, 1, 1, 1)


def subsample_early(graph: Graph) -> Graph:
    """Hand such strides on to the convolutions before, through elementwise nodes. Every sum keeps its terms."""
    if not any(_is_pointwise(graph, node) and node.attrs["strides"] != _DENSE for node in graph.node_list):
        return graph
    fed = set(map(producer, graph.inputs.values()))
    images: dict[str, Node] = {}
    for node in execution_order(graph.nodes):
        if node.name not in fed and (_window(graph, node) or _keeps_pixels_apart(graph, node, images)):
            images[node.name] = node
    thinned: dict[str, _Strides] = {}
    wishes: dict[str, _Strides] = {}  # The strides at which each node reads its images.
    for name, node in reversed(images.items()):
        wanted = {
            wishes.get(reader.name) if name in reader.inputs else None for reader in graph.consumers.get(name, ())
        }
        strides = wanted.pop() if len(wanted) == 1 and name not in graph.interface_nodes else None
        if strides and strides != _DENSE and _can_be_thinned(graph, node):
            thinned[name] = strides
        if node.op != "Conv2D" or _is_pointwise(graph, node):
            wishes[name] = thinned.get(name) or node.attrs.get("strides", _DENSE)
    build = Builder(graph)
    changed = [_rewritten(graph, build, node, thinned, images) for node in images.values()]
    return build.graph().with_nodes(changed) if thinned else graph


def _rewritten(
    graph: Graph, build: Builder, node: Node, thinned: Mapping[str, _Strides], images: Mapping[str, Node]
) -> Node:
    strides = thinned.get(node.name)
    if node.op == "Conv2D" and node.inputs[0] in thinned:
        return node.with_attrs(strides=_DENSE)
    if strides is None:
        return node
    if node.op != "Conv2D":
        inputs = [_sliced(build, ref, strides) if ref in images and ref not in thinned else ref for ref in node.inputs]
        return node.replace(inputs=inputs)
    if node.attrs["padding"] != b"SAME":
        return node.with_attrs(strides=strides)
    pads = [pad for size in _window(graph, node) for pad in ((size - 1) // 2, size // 2)]
    return node.with_attrs(strides=strides, padding="EXPLICIT", explicit_paddings=(0, 0, *pads, 0, 0))


def _sliced(build: Builder, image: str, strides: _Strides) -> str:
    return build.op("StridedSlice", image, [0] * 4, [0] * 4, list(strides), begin_mask=15, end_mask=15)


def _constant_shape(graph: Graph, ref: str) -> tuple[int, ...] | None:
    """A constant that waits for something may be in an Enter/Exit loop, where new constants would be out of place."""
    node = graph.nodes.get(ref)
    if node is None or node.op != "Const" or node.control_inputs or ref in graph.interface_nodes:
        return None
    return tuple(node.attrs["value"].shape)


def _window(graph: Graph, node: Node) -> tuple[int, ...]:
    """Its height and width, if the node is a plain convolution of an image that has its channels last."""
    if node.op != "Conv2D" or len(shape := _constant_shape(graph, node.inputs[1]) or ()) != 4:
        return ()
    attrs = graph.attrs_of(node)
    is_plain = attrs["data_format"] == b"NHWC" and attrs["dilations"] == _DENSE
    return shape[:2] if is_plain and attrs["strides"][::3] == (1, 1) and min(attrs["strides"]) > 0 else ()


def _is_pointwise(graph: Graph, node: Node) -> bool:
    return _window(graph, node) == (1, 1) and node.attrs["padding"] != b"EXPLICIT"


def _can_be_thinned(graph: Graph, node: Node) -> bool:
    return node.op != "Conv2D" or node.attrs["strides"] == _DENSE


def _keeps_pixels_apart(graph: Graph, node: Node, images: Mapping[str, Node]) -> bool:
    is_bias = node.op == "BiasAdd" and graph.attrs_of(node)["data_format"] == b"NHWC"
    if not (is_bias or node.op in ARITHMETIC or node.op in FUSED_ACTIVATIONS):
        return False
    others = [_constant_shape(graph, ref) for ref in node.inputs if ref not in images]
    return len(others) < len(node.inputs) and all(shape is not None and len(shape) < 2 for shape in others)
