"""Taking a graph's weights out, putting them back, and storing them in fewer bits."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from graphdef.ir.bodies import map_bodies
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.ir.tensor import Tensor
from graphdef.passes.editing.arguments import require_editable, require_mapping
from graphdef.passes.editing.tidying import with_function_nodes

_LARGEST_CODE = 127


def constants(graph: Graph) -> Iterator[tuple[str, Node, Tensor]]:
    """Each constant with its key: the node's name, and inside a function "node@function"."""
    holders = [("", graph.node_list), *((f"@{name}", f.node_list) for name, f in graph.functions.items())]
    for suffix, nodes in holders:
        for node in nodes:
            if node.op == "Const" and isinstance(value := node.attrs.get("value"), Tensor):
                yield node.name + suffix, node, value


def is_weight(value: Tensor) -> bool:
    """Shapes, axes and indices are int32 or int64; weights are floats, or the narrow integers of quantised models."""
    dtype = value.dtype
    return dtype.is_floating or dtype.is_complex or dtype.is_quantized or dtype in (DType.int8, DType.uint8)


def get_weights(graph: Graph) -> dict[str, Array]:
    """A copy of each floating-point or quantised constant, by its node's name; inside a function, "node@function"."""
    require_graph(graph)
    return {key: value.array.copy() for key, _, value in constants(graph) if is_weight(value)}


def set_weights(graph: Graph, weights: Mapping[str, Any]) -> Graph:
    """Give constants other values, named as by `get_weights`. Each keeps its dtype, and must keep its shape."""
    require_editable(graph)
    require_mapping(weights, "weights")
    known = {key: (node, value) for key, node, value in constants(graph)}
    changed: dict[str, Node] = {}
    for key, array in weights.items():
        if key not in known:
            raise GraphError(f"the graph has no constant {key!r}.{did_you_mean(key, known)}")
        node, old = known[key]
        try:
            new = Tensor.of(array, old.dtype)
        except GraphError as error:
            raise GraphError(f"weight {key!r}: {error}") from None
        if new.shape != old.shape:
            raise GraphError(f"weight {key!r} has shape {list(old.shape)}, but the new value has {list(new.shape)}")
        if new != Tensor.of(old.array, old.dtype):
            changed[key] = node.with_attrs(value=new)

    def nodes_for(function: Function) -> tuple[Node, ...]:
        return tuple(changed.get(f"{node.name}@{function.name}", node) for node in function.node_list)

    graph = with_function_nodes(graph, nodes_for)
    return graph.with_nodes(node for key, node in changed.items() if key == node.name)


def compress_weights(graph: Graph, dtype: Literal["float16", "int8"] = "float16", *, min_size: int = 1024) -> Graph:
    """Store float32 and float64 constants of `min_size` elements or more in fewer bits, and widen them in the graph.

    int8 has one scale for each output channel, and leaves vectors, which are small and sensitive, as they are.
    A constant that the type cannot hold stays too. `testing.measure_error` tells what the change costs.
    """
    require_editable(graph)
    if dtype not in ("float16", "int8"):
        raise GraphError(f"weights can be stored as 'float16' or 'int8', not as {dtype!r}")
    store = _store_as_float16 if dtype == "float16" else _store_as_int8

    def compress(part: Graph) -> Graph:
        build = Builder(part)
        for node in part.node_list:
            value = node.attrs.get("value") if node.op == "Const" else None
            if isinstance(value, Tensor) and _stored_floats(value) >= min_size:
                store(build, node, value)
        return build.graph()

    return compress(map_bodies(graph, compress))


def _stored_floats(value: Tensor) -> int:
    """How many elements take room; a repeated value is small already."""
    if value.dtype not in (DType.float32, DType.float64):
        return 0
    return (len(value.content) + sum(map(len, value.packed.values()))) // value.dtype.numpy.itemsize


def _store_as_float16(build: Builder, node: Node, value: Tensor) -> None:
    with np.errstate(over="ignore"):
        narrow = value.array.astype(np.float16)
    if np.array_equal(np.isinf(narrow), np.isinf(value.array)):
        stored = _constant(build, node, "float16", narrow)
        build.add(Node(node.name, "Cast", [stored], (), node.device, {"SrcT": DType.float16, "DstT": value.dtype}))


def _store_as_int8(build: Builder, node: Node, value: Tensor) -> None:
    array = value.array
    if array.ndim < 2 or not np.isfinite(array).all():
        return
    # A depthwise filter has its channels on the last axis but one.
    channel_axes = 2 if array.ndim == 4 and array.shape[-1] == 1 else 1
    largest = np.abs(array).max(axis=tuple(range(array.ndim - channel_axes)))
    scale = np.maximum(largest / _LARGEST_CODE, np.finfo(array.dtype).tiny)
    codes = _constant(build, node, "int8", np.rint(array / scale).astype(np.int8))
    wide = build.op("Cast", codes, DstT=value.dtype, name=f"{node.name}/widened", device=node.device)
    scales = _constant(build, node, "scale", scale)
    build.add(Node(node.name, "Mul", [wide, scales], (), node.device, {"T": value.dtype}))


def _constant(build: Builder, node: Node, suffix: str, array: Array) -> Ref:
    return build.const(array, name=f"{node.name}/{suffix}", control_inputs=node.control_inputs)
