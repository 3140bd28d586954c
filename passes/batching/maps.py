"""`vectorize_maps`: in tf.data pipelines, map-then-batch becomes batch-then-map."""

from __future__ import annotations

from collections.abc import Sequence

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.analysis.reachability import keeping_only, without_unused_functions
from graphdef.ir.bodies import map_bodies
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, producer
from graphdef.ir.shape import Shape
from graphdef.ir.validation import validate
from graphdef.passes.batching.calling import CallForm
from graphdef.passes.batching.functions import Functions
from graphdef.passes.batching.operand import Operand
from graphdef.passes.registry import register
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.inference import infer_shapes
from graphdef.passes.shapes.shape_rules.datasets import element_of

_MAPS = frozenset({"MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2"})
_BATCHES = frozenset({"BatchDataset", "BatchDatasetV2", "ParallelBatchDataset"})
# All the elements of these have one shape, even where it is unknown.
_UNIFORM_SOURCES = frozenset({"TensorDataset", "TensorSliceDataset"})
# These hand on some of the elements of their first input.
_SELECTIONS = ("Take", "Skip", "Repeat", "Shuffle", "Filter", "Prefetch", "Cache", "Shard", "Options")


@register
def vectorize_maps(graph: Graph) -> Graph:
    """Batch before mapping, and map with a vectorised function, wherever that gives the same elements.

    A pipeline stays as it is if the function is stateful, if something else reads the map, or if the elements before
    the map may differ in shape.
    """
    nodes = (*graph.node_list, *(node for function in graph.functions.values() for node in function.node_list))
    ops = {node.op for node in nodes}
    # Where errors are skipped, it matters how many elements one error takes with it.
    if ops.isdisjoint(_MAPS) or ops.isdisjoint(_BATCHES) or any("IgnoreErrors" in op for op in ops):
        return graph
    for problem in validate(graph, allow_unknown_ops=True):
        raise GraphError(str(problem))
    swapped = map_bodies(_swap_all(graph), _swap_all)
    return graph if swapped is graph else without_unused_functions(swapped)


def _swap_all(graph: Graph) -> Graph:
    if not any(node.op in _BATCHES for node in graph.node_list):
        return graph
    pipelines = _Pipelines(graph)
    for node in pipelines.order:
        if node.op in _BATCHES:
            pipelines.move_up(node)
    return pipelines.result()


class _Pipelines:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._shapes, self._functions = graph, infer_shapes(graph), Functions(graph)
        self._names = NameUniquer(taken=graph.nodes)
        self._nodes = dict(graph.nodes)
        self._added: list[Function] = []
        self.order = execution_order(graph.nodes)
        self._uniform: set[Ref] = set()
        for node in self.order:
            if self._keeps_one_shape(node):
                self._uniform.add(node.name)

    def result(self) -> Graph:
        if not self._added:
            return self._graph
        graph = self._graph.with_functions(self._added).replace(node_list=self._nodes.values())
        return keeping_only(graph, self._nodes)

    def move_up(self, batch: Node) -> None:
        """Move a batch ahead of as many maps as possible. Each map takes the name of the node that followed it."""
        while batch.inputs and (mapping := self._map_behind(batch.inputs[0])):
            element = self._element(mapping.inputs[0])
            vectorized = element and self._vectorized(mapping, element)
            if not element or not vectorized:
                return
            declared = batch.attrs.get("output_shapes") or (Shape(),)
            rows = declared[0].dims[0] if declared[0].dims else None
            earlier = _restated(
                batch,
                self._names.unique(f"{batch.name}/elements"),
                mapping.inputs[0],
                output_types=[fact.dtype for fact in element],
                output_shapes=[Shape(None if fact.shape is None else (rows, *fact.shape)) for fact in element],
            )
            del self._nodes[mapping.name]
            self._nodes[earlier.name] = earlier
            self._nodes[batch.name] = _restated(vectorized, batch.name, earlier.name, output_shapes=declared)
            batch = earlier

    def _map_behind(self, ref: Ref) -> Node | None:
        graph = self._graph
        node = graph.nodes.get(ref)
        if node is None or node.op not in _MAPS or not node.inputs or node.name in graph.interface_nodes:
            return None
        is_stateful = graph.library.is_stateful(node.replace(op="PartitionedCall"))
        return None if is_stateful or len(graph.consumers[ref]) != 1 else node

    def _element(self, dataset: Ref) -> list[Fact] | None:
        """The facts of the dataset's elements, if those can be batched."""
        element = element_of(self._shapes[dataset]) or _declared_element(self._graph.nodes[producer(dataset)])
        if not element or any(fact.dtype in (None, DType.variant, DType.resource) for fact in element):
            return None
        is_static = all(fact.shape is not None and None not in fact.shape for fact in element)
        return element if is_static or dataset in self._uniform else None

    def _keeps_one_shape(self, node: Node) -> bool:
        if node.name in self._graph.inputs.values():
            return False
        if node.op in _MAPS and node.inputs and node.inputs[0] in self._uniform:
            return self._follows_shapes_alone(node)
        if node.op == "ZipDataset":
            return all(ref in self._uniform or self._element(ref) for ref in node.inputs)
        is_selection = node.op.startswith(_SELECTIONS) and "Dataset" in node.op
        return node.op in _UNIFORM_SOURCES or (is_selection and not self._uniform.isdisjoint(node.inputs[:1]))

    def _follows_shapes_alone(self, mapping: Node) -> bool:
        """Whether every size in a map's results is known, or is one of the sizes of its arguments."""
        arguments = [*(self._element(mapping.inputs[0]) or ()), *map(self._shapes.__getitem__, _captured(mapping))]
        types = {"Tin": [fact.dtype for fact in arguments], "Tout": mapping.attrs.get("output_types")}
        call = Node(mapping.name, "PartitionedCall", attrs={"f": mapping.attrs.get("f"), **types})
        given = {size for fact in arguments for size in fact.sizes or () if size is not None}
        return all(
            fact.sizes is not None and all(isinstance(size, int) or size in given for size in fact.sizes)
            for fact in self._shapes.infer_node(call, arguments)
        )

    def _vectorized(self, mapping: Node, element: Sequence[Fact]) -> Node | None:
        arguments = [Operand("", True, fact) for fact in element]
        arguments += [Operand(ref, False, self._shapes[ref]) for ref in _captured(mapping)]
        try:
            outcome = self._functions.batched(mapping.attrs["f"], arguments, CallForm(forced=None, takes_size=False))
        except GraphError:
            return None
        if any(x.dtype is DType.variant for x in outcome.results):
            return None
        self._added += self._functions.needed([outcome.ref])
        return mapping.with_attrs(f=outcome.ref)


def _captured(mapping: Node) -> tuple[Ref, ...]:
    """A parallel map's last input is its number of calls."""
    return mapping.inputs[1:] if mapping.op == "MapDataset" else mapping.inputs[1:-1]


def _declared_element(node: Node) -> list[Fact]:
    """What a dataset op that has no shape rule, such as a reader of files, says of its elements."""
    types, shapes = node.attrs.get("output_types") or (), node.attrs.get("output_shapes") or ()
    if node.op.startswith(("TFRecordDataset", "TextLineDataset", "FixedLengthRecordDataset")):
        return [Fact(DType.string, ())]
    return [Fact(dtype, shape.dims) for dtype, shape in zip(types, shapes, strict=False)]


def _restated(node: Node, name: str, dataset: Ref, **attrs: object) -> Node:
    """The node on another dataset, without the type annotation that described its old elements."""
    return node.replace(name=name, inputs=(dataset, *node.inputs[1:]), extras=None).with_attrs(**attrs)
