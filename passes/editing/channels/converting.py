"""Making each op that has a `data_format` work on channels-last images, between two transposes."""

from functools import cached_property

import numpy as np

from graphdef.ir.bodies import map_bodies
from graphdef.ir.builder import Builder
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import ENTERS
from graphdef.ir.ops.windows import channels_to_back, channels_to_front
from graphdef.ir.refs import Ref, make_ref, producer, to_ref
from graphdef.ir.rewiring import redirect
from graphdef.passes.editing.arguments import require_editable
from graphdef.passes.editing.channels import sinking
from graphdef.passes.editing.cutting import without_orphans
from graphdef.passes.registry import register
from graphdef.passes.rewriting import rewrite
from graphdef.passes.shapes import Shapes, infer_shapes

_CHANNELS_LAST = {b"NCHW": b"NHWC", b"NCDHW": b"NDHWC", b"CHANNELS_FIRST": b"CHANNELS_LAST", b"NCHW_VECT_C": b""}
# TensorFlow's signatures give these names to the inputs that are images, and to those with an entry for each axis.
_IMAGE_ARGS = (
    "input",
    "value",
    "x",
    "y",
    "side_input",
    "orig_input",
    "orig_output",
    "grad",
    "out_backprop",
    "y_backprop",
)
_PER_AXIS_ARGS = ("input_sizes", "orig_input_shape", "ksize", "strides")
_PER_AXIS_ATTRS = ("ksize", "strides", "dilations", "explicit_paddings")


@register
def convert_to_nhwc(graph: Graph) -> Graph:
    """Turn NCHW ops into NHWC ones, which TensorFlow can run on a CPU. Inputs and outputs keep their layout."""
    require_editable(graph)
    if not any(map(_is_channels_first, _all_nodes(graph))):
        return graph
    if any(node.op.startswith("_Mkl") for node in _all_nodes(graph)):
        from graphdef.passes.onednn.renaming import restore_from_onednn

        graph = restore_from_onednn(graph)
    graph = _converted(map_bodies(graph, _converted))
    for node in _all_nodes(graph):
        if _is_channels_first(node) and not node.op.startswith("BiasAdd"):
            raise GraphError(f"{graph.describe(node)} is in a function that is polymorphic or broken. Inline it first.")
    return rewrite(graph, sinking.RULES)


def _all_nodes(graph: Graph) -> list[Node]:
    return [*graph.node_list, *(node for function in graph.functions.values() for node in function.node_list)]


def _is_channels_first(node: Node) -> bool:
    layout = node.attrs.get("data_format")
    if type(layout) is not bytes or layout not in _CHANNELS_LAST:
        return False
    signature = op_signature(node.op)
    return signature is not None and "data_format" in signature.attr_specs


def _converted(graph: Graph) -> Graph:
    converter = _Converter(graph)
    for node in filter(_is_channels_first, graph.node_list):
        try:
            converter.convert(node)
        except GraphError as error:
            raise GraphError(f"{graph.describe(node)} cannot be made NHWC: {error}") from None
    return without_orphans(graph, redirect(converter.build.graph(), converter.moves))


class _Converter:
    def __init__(self, graph: Graph) -> None:
        self.build, self._graph = Builder(graph), graph
        self.moves: dict[Ref, Ref] = {}
        self._has_loops = any(node.op in ENTERS for node in graph.node_list)
        self._transposed: dict[object, Ref] = {}
        self._named = set(map(to_ref, (*graph.inputs.values(), *graph.outputs.values())))

    @cached_property
    def _facts(self) -> Shapes:
        return infer_shapes(self._graph)

    def convert(self, node: Node) -> None:
        build, signature, values = self.build, self._graph.signature(node), self._graph.attrs_of(node)
        layout = _CHANNELS_LAST[values["data_format"]]
        if signature is None or not layout or values.get("batch_dims", 1) != 1 or "padding_list" in node.attrs:
            raise GraphError("there is no rule for its op or its format")
        names = [arg.name for arg in signature.inputs for _ in range(arg.count(values))]
        if len(names) != len(node.inputs):
            raise GraphError(f"it takes {len(names)} inputs, but has {len(node.inputs)}")
        rank = len(values.get("strides") or layout)
        if node.op.startswith("BiasAdd"):
            rank = self._facts[node.inputs[0]].rank or 0
            if rank < 3:  # With an unknown rank it stays: this op alone runs on a CPU in either format.
                build.add(node.with_attrs(data_format=layout) if rank else node)
                return
        order = channels_to_back(rank)
        inputs = [self._input(node, name, ref, order) for name, ref in zip(names, node.inputs, strict=True)]
        changes = {key: _reordered(node.attrs[key], order) for key in _PER_AXIS_ATTRS if node.attrs.get(key)}
        inner = node.with_attrs(data_format=layout, _output_shapes=None, **changes).replace(inputs=inputs)
        if node.op == "BiasAddGrad" or "BackpropFilter" in node.op:
            build.add(inner)
            return
        name = build.add(inner.replace(name=build.unique_name(f"{node.name}/nhwc")))
        back = self._transpose(name, channels_to_front(rank), f"{node.name}/nchw", node.replace(control_inputs=()))
        others = build.outputs(name)[1:]
        old = [make_ref(node.name, port + 1) for port in range(len(others))]
        if not self._named.isdisjoint(old):
            back = build.op("IdentityN", [back, *others], device=node.device)
        else:
            self.moves |= zip(old, others, strict=True)
        heir = build.nodes[back]
        build.remove(back)
        build.remove(node.name)
        build.add(heir.replace(name=node.name))

    def _input(self, node: Node, name: str, ref: Ref, order: list[int]) -> Ref:
        if name in _IMAGE_ARGS or (name == "args" and self._facts[ref].rank == len(order)):
            key = (ref, node.control_inputs, node.device)
            if key not in self._transposed:
                self._transposed[key] = self._transpose(ref, order, f"{node.name}/input", node)
            return self._transposed[key]
        if name not in _PER_AXIS_ARGS:
            return ref
        fact, label = self._facts[ref], f"{node.name}/{name}"
        if fact.shape == (len(order) - 2,):  # The spatial sizes alone.
            return ref
        if fact.shape != (len(order),):
            if len(order) == 4:
                return self.build.op("DataFormatVecPermute", ref, src_format="NCHW", dst_format="NHWC", name=label)
        elif (source := self._graph.nodes[producer(ref)]).op == "Const" and fact.value is not None:
            return self.build.const(fact.value[order], name=label, control_inputs=source.control_inputs)
        return self.build.op("Gather", ref, self._order(order, ref, label), name=label, device=node.device)

    def _transpose(self, ref: Ref, order: list[int], name: str, like: Node) -> Ref:
        axes = self._order(order, ref, name)
        return self.build.op("Transpose", ref, axes, name=name, device=like.device, control_inputs=like.control_inputs)

    def _order(self, order: list[int], beside: Ref, name: str) -> Ref:
        """A constant is in a loop only if it waits for a node there."""
        return self.build.const(order, "int32", name=f"{name}/order", control_inputs=[beside] * self._has_loops)


def _reordered(values: tuple[int, ...], order: list[int]) -> list[int]:
    if len(values) not in (len(order), 2 * len(order)):
        raise GraphError(f"{list(values)} does not have an entry for each of {len(order)} axes")
    return [int(value) for value in np.reshape(values, (len(order), -1))[order].flat]
