"""Cutting the places where a pass acts out of a large model, and making their tensors small."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import TypeAlias

from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import PLAIN_IDENTITIES, ROUTING
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.passes.shapes.inference import infer_shapes
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.generator.choices import Choices
from graphdef.testing.mutating.offspring import edited
from graphdef.testing.mutating.sizes import equalize_sizes, resize_everywhere
from graphdef.testing.mutating.specimens import HANDLES, Specimen, pruned
from graphdef.testing.shrinking.cases import Case
from graphdef.testing.shrinking.functions import hoisted

ActsOn: TypeAlias = Callable[[Graph], Collection[str]]

_MOST_NODES = 40
_MOST_CHANGED_NODES = 24
_MOST_REGIONS, _MOST_ATTEMPTS = 12, 40
_MARGINS = 4
_FEW_ELEMENTS, _SHORT_AXIS = 1000, 8


def is_small(graph: Graph) -> bool:
    return len(all_nodes(graph)) <= _MOST_NODES


def regions(graph: Graph, whole: Specimen | None, acts_on: ActsOn) -> list[Specimen]:
    """Small graphs on which the pass acts too, no two from like places. `whole` is None if the graph does not run."""
    return list(islice(_regions(whole.graph if whole else pruned(graph), whole, acts_on, set()), _MOST_REGIONS))


def _regions(graph: Graph, whole: Specimen | None, acts_on: ActsOn, seen: set[object]) -> Iterator[Specimen]:
    changed, cutter = set(acts_on(graph)), _Cutter(graph, whole)
    for names in _clusters(graph, changed):
        kind = frozenset(Counter(graph.nodes[name].op for name in names).items())
        if kind in seen or len(seen) >= _MOST_ATTEMPTS:
            continue
        seen.add(kind)
        # A pass may look at more than it changes.
        for margin in range(_MARGINS):
            with suppress(GraphError):
                if acts_on(part := (cut := cutter.cut(names)).graph):
                    yield Specimen.of(part, cut.feeds)
                    break
            names |= {producer(ref) for name in names for ref in graph.nodes[name].inputs}
            names |= {node.name for name in names for node in graph.consumers[name] if margin}
    if any(node.name in changed for function in graph.functions.values() for node in function.node_list):
        for body in hoisted(Case(graph, whole.feeds if whole else {})):
            with suppress(GraphError):
                if acts_on(body.graph):
                    inner = Specimen.of(body.graph, body.feeds)
                    yield from [inner] if is_small(inner.graph) else _regions(inner.graph, inner, acts_on, seen)


def _clusters(graph: Graph, changed: set[str]) -> Iterator[set[str]]:
    """Changed nodes that touch each other, from the outputs backwards. A long stretch comes in pieces."""
    left = {name for name in changed if name in graph.nodes and graph.nodes[name].op not in ROUTING}
    for last in reversed(execution_order(graph.nodes)):
        if last.name not in left or not last.inputs:
            continue
        cluster = [last.name]
        for name in cluster:
            near = (*map(producer, graph.nodes[name].inputs), *(node.name for node in graph.consumers[name]))
            fresh = [other for other in dict.fromkeys(near) if other in left and other not in cluster]
            cluster += [other for other in fresh if graph.nodes[other].inputs][: _MOST_CHANGED_NODES - len(cluster)]
        left.difference_update(cluster)
        yield set(cluster)


class _Cutter:
    def __init__(self, graph: Graph, whole: Specimen | None) -> None:
        self._graph, self._whole = graph, whole
        self._facts = cache(partial(infer_shapes, graph))
        self._fed = set(map(to_ref, graph.inputs.values()))
        self._fetched = set(map(to_ref, graph.outputs.values()))

    def cut(self, wanted: set[str]) -> Case:
        """These nodes with their constants and variables. Whatever else they read becomes an input."""
        graph, build = self._graph, Builder()
        inner = {name for name in wanted if graph.nodes[name].op not in ROUTING and name not in self._fed}
        sources = {ref for name in inner for ref in graph.nodes[name].inputs}
        names = inner | ancestors(graph.nodes, filter(self._is_kept, sources))
        variables = {name for name in names if graph.library.is_stateful(graph.nodes[name])}
        init = self._init_of(variables) if variables else []
        names |= ancestors(graph.nodes, init)
        nodes = [node for node in graph.node_list if node.name in names]
        build.add_functions(graph.library.function_list)
        for node in nodes:
            build.add(node.replace(control_inputs=[name for name in node.control_inputs if name in names]))
        inputs, feeds = {}, dict[str, Array]()
        for ref in dict.fromkeys(ref for node in nodes for ref in node.inputs if producer(ref) not in names):
            value = self._whole.value(ref) if self._whole else None
            dims = self._facts()[ref].shape if value is None else value.shape
            inputs[ref] = build.placeholder("x", graph.dtype_of(ref), dims)
            feeds |= {} if value is None else {inputs[ref]: value}
        for node in nodes:
            build.add(build.nodes[node.name].replace(inputs=[inputs.get(ref, ref) for ref in node.inputs]))
        read = {
            ref for name in inner for node in graph.consumers[name] if node.name not in names for ref in node.inputs
        }
        ends = sorted(ref for ref in read | self._fetched if producer(ref) in inner and not self._is_kept(ref))
        # A pass may spare the node that an output names.
        outputs = [build.op("Identity", ref, name="out") if graph.dtype_of(ref) else ref for ref in ends]
        part = pruned(build.graph(list(inputs.values()), outputs, init))
        return Case(part, {name: value for name, value in feeds.items() if name in part.inputs})

    def _init_of(self, variables: set[str]) -> list[str]:
        """The writes that set these variables up, without those for all the others."""
        graph = self._graph
        setup = ancestors(graph.nodes, graph.init)
        return sorted({node.name for name in variables for node in graph.consumers[name] if node.name in setup})

    def _is_kept(self, ref: Ref) -> bool:
        node = self._graph.nodes[producer(ref)]
        while node.op in PLAIN_IDENTITIES:
            node = self._graph.nodes[producer(node.inputs[0])]
        is_weight = not node.inputs and node.name not in self._fed and not node.control_inputs
        return is_weight or (self._graph.dtype_of(ref) in HANDLES and bool(self._graph.output_dtypes(node)))


def miniature(specimen: Specimen, acts_on: ActsOn) -> Specimen:
    """The same with its long axes as short as they can be while the pass acts on it."""
    choose, is_acted_on = Choices.seeded("miniature"), bool(acts_on(specimen.graph))
    values = (value for name, values in specimen.results.items() for value in values if value is not None)
    for old in sorted({size for value in values for size in value.shape if size > _SHORT_AXIS}, reverse=True):
        if specimen.largest <= _FEW_ELEMENTS:
            break
        for new in (size for size in (choose.pick((4, 6)), 8, 16, 32, 64, 128, 256) if size < old):
            smaller = edited(specimen, partial(resize_everywhere, old=old, new=new, settings=True), choose)
            if smaller and (not is_acted_on or acts_on(smaller.graph)):
                specimen = smaller
                break
    return specimen


def with_equal_sizes(specimen: Specimen, acts_on: ActsOn) -> Specimen:
    """The same with all axes as long, if the pass still acts on it. A mix-up of axes is then one mutation away."""
    cubes = (edited(specimen, partial(equalize_sizes, length=n), Choices.seeded("equal")) for n in (4, 3, 2))
    return next((cube for cube in cubes if cube and acts_on(cube.graph)), specimen)
