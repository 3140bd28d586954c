"""Freezing a graph's structure for OpenCV, and writing its constants and attributes as OpenCV reads them."""

import attrs
import numpy as np

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Library
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import TRANSPOSED_CONVOLUTIONS
from graphdef.ir.refs import producer
from graphdef.ir.tensor import Tensor
from graphdef.passes.editing.channels.converting import convert_to_nhwc
from graphdef.passes.editing.inputs import set_input_shapes
from graphdef.passes.editing.tidying import add_default_attrs, clear_devices, map_nodes, sort_nodes
from graphdef.passes.onednn.renaming import restore_from_onednn
from graphdef.passes.optimizing import optimizations
from graphdef.passes.optimizing.pipeline import RUNNING_PASSES, optimize
from graphdef.passes.optimizing.preparing import free_to_inline
from graphdef.passes.optimizing.releasing import with_producer
from graphdef.passes.shapes import infer_shapes
from graphdef.targets.onnx.preparing import with_implied_ranks, with_placeholders
from graphdef.targets.opencv.layouts import AS_IS, IMAGE, is_transposed, layout_problems
from graphdef.targets.opencv.merging import constant_of, merged_safely

_PASSES = (*RUNNING_PASSES, optimizations.remove_debug_ops)
_NEEDLESS = (optimizations.fold_into_weights, optimizations.simplify_arithmetic, optimizations.flatten_small_branches)


def prepare(graph: Graph) -> Graph:
    """OpenCV has no functions, branches or checks, and computes neither constants nor shapes."""
    graph = with_placeholders(with_producer(restore_from_onednn(map_nodes(graph, without_marks))))
    graph = _simplified(convert_to_nhwc(_simplified(with_implied_ranks(free_to_inline(clear_devices(graph))))))
    if not _has_computed_sizes(graph):
        return graph
    facts = infer_shapes(graph)
    shapes = {name: facts[ref].shape for name, ref in graph.inputs.items()}
    try:
        single = set_input_shapes(
            graph, {name: (1, *dims[1:]) for name, dims in shapes.items() if dims and not dims[0]}
        )
    except GraphError:
        return graph
    return graph if _has_computed_sizes(single := _simplified(single)) else single


def _has_computed_sizes(graph: Graph) -> bool:
    """A transposed convolution needs a constant for the sizes of its result, although OpenCV ignores the first."""
    transposed = [node for node in graph.node_list if node.op in TRANSPOSED_CONVOLUTIONS]
    return any(constant_of(graph, node.inputs[0]) is None for node in transposed)


def _simplified(graph: Graph) -> Graph:
    return optimize(graph, passes=_PASSES, skip=_NEEDLESS)


def finish(graph: Graph) -> Graph:
    graph = add_default_attrs(_with_own_constants(without_dead_nodes(merged_safely(_without_unread_inputs(graph)))))
    facts = infer_shapes(graph)
    ranks = {name: facts[name].rank if name in facts else None for name in graph.nodes}
    graph = graph.with_nodes(_annotated(node, ranks[node.name]) for node in graph.node_list)
    if any(layout_problems(graph)):
        graph = graph.with_nodes(
            node.with_attrs(data_format=IMAGE if is_transposed(graph, node.name, ranks[node.name]) else AS_IS)
            for node in graph.node_list
            if node.op != "Const" and "data_format" not in node.attrs
        )
    is_called = any(any(graph.library.callees(node)) for node in graph.node_list)
    return sort_nodes(graph if is_called else graph.replace(library=Library()))


def _without_unread_inputs(graph: Graph) -> Graph:
    needed = ancestors(graph.nodes, [*graph.outputs.values(), *graph.init])
    return without_dead_nodes(graph.with_io({name: ref for name, ref in graph.inputs.items() if ref in needed}))


def spelt_out(value: Tensor) -> Tensor:
    """The tensor with no element left to be filled in. OpenCV reads an axis from `int_val` alone."""
    if value.dtype is DType.int32 and not value.shape:
        return value if value.packed.get("int_val") and not value.content else Tensor.of(value.array)
    is_whole = value.content or (
        value.dtype is DType.float32 and len(value.packed.get("float_val", b"")) == 4 and not value.shape
    )
    if is_whole or value.dtype not in (DType.float32, DType.int32) or not value.size:
        return value
    return attrs.evolve(value, content=value.array.tobytes(), packed=FrozenDict())


def last_axis(rank: int) -> int:
    """Where OpenCV has it."""
    return 1 if rank == 4 else rank - 1


def without_marks(node: Node) -> Node:
    """Without the attributes that only OpenCV reads."""
    signature = op_signature(node.op)
    marks = [key for key in ("data_format", "axis", "blocksize") if signature and key not in signature.attr_specs]
    return node.with_attrs(**dict.fromkeys(marks)) if not node.attrs.keys().isdisjoint(marks) else node


def _with_own_constants(graph: Graph) -> Graph:
    """OpenCV changes some constants in place, and takes no int64."""
    build, seen = Builder(graph), set[str]()
    for node in graph.node_list:
        inputs, changes = list(node.inputs), {}
        for index, source in enumerate(graph.nodes[producer(ref)] for ref in node.inputs):
            if source.op != "Const":
                continue
            name = build.unique_name(source.name) if source.name in seen else source.name
            value = source.attrs["value"]
            key = _index_type(graph, node, index)
            if key and value.dtype is DType.int64 and np.array_equal(value.array.astype(np.int32), value.array):
                value, changes[key] = Tensor.of(value.array, DType.int32), DType.int32
            seen.add(source.name)
            inputs[index] = build.add(source.replace(name=name).with_attrs(value=spelt_out(value), dtype=value.dtype))
        if node.op != "Const":
            build.add(node.replace(inputs=inputs, spelling=None).with_attrs(**changes))
    return graph.replace(node_list=build.nodes.values())


def _index_type(graph: Graph, node: Node, index: int) -> str | None:
    """The attribute that has the type of an input, unless that is the data."""
    signature, values = graph.signature(node), graph.attrs_of(node)
    keys = [arg.type_attr for arg in signature.inputs for _ in range(arg.count(values))] if signature else []
    return keys[index] if keys and keys[index] in ("Tidx", "Tshape", "Tperm", "Tpaddings", "Index") else None


def _annotated(node: Node, rank: int | None) -> Node:
    if node.op == "Softmax" and rank and rank > 2:
        return node.with_attrs(axis=last_axis(rank))
    return node.with_attrs(blocksize=node.attrs["block_size"]) if "block_size" in node.attrs else node
