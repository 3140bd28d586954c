"""What is mutated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import attrs

from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.refs import Ref, producer, split_ref, to_ref
from graphdef.ir.tensor import to_array
from graphdef.testing.comparing.interface import needed_inputs
from graphdef.testing.comparing.sides import Feeds, Side
from graphdef.testing.feeds.search import find_inputs

Results: TypeAlias = Mapping[str, Sequence[Array | None]]
"""The outputs of each node. None stands for a handle, and for whatever else is not known."""

HANDLES = (DType.resource, DType.variant, None)
_MAX_ITERATIONS = 20_000


@attrs.frozen(eq=False)
class Specimen:
    """A graph that runs on `feeds`. Its interface has no names but those of its tensors.

    The `steady` inputs are indices, sizes or the like, for which most other values would be refused.
    """

    graph: Graph
    feeds: Mapping[Ref, Array]
    steady: frozenset[Ref]
    results: Results

    @classmethod
    def of(cls, graph: Graph, given: Feeds | None = None) -> Specimen:
        """Makes up the feeds that are not given. A GraphError says why the graph does not run."""
        feeds = {graph.feed_ref(name): value for name, value in (given or {}).items()}
        feeds = {ref: to_array(value, graph.dtype_of(ref)) for ref, value in feeds.items()}
        outputs = list(dict.fromkeys(map(to_ref, graph.outputs.values())))
        if not outputs:
            raise GraphError("it has no outputs")
        graph = graph.with_io({ref: ref for ref in (*map(to_ref, graph.inputs.values()), *feeds)}, _named(outputs))
        side = Side(graph, outputs, "reference", _MAX_ITERATIONS)
        found = find_inputs(side, needed_inputs(graph, outputs, feeds), feeds, seed=0)
        if found.error:
            raise found.error
        steady = {
            ref for ref, guess in found.guesses.items() if guess.bound or guess.encoder or guess.value is not None
        }
        steady |= {ref for ref, value in feeds.items() if value.dtype.kind in "iuO" and not _is_data(graph, ref)}
        graph = pruned(graph)
        feeds = {ref: value for ref, value in (found.feeds | feeds).items() if ref in graph.inputs}
        seen = attrs.evolve(side, graph=graph).watch(feeds)
        results = {name: _without_handles(graph, name, values) for name, values in seen.items()}
        results |= {ref: [value] for ref, value in feeds.items() if ref in graph.nodes and ref not in results}
        return cls(graph, feeds, frozenset(steady), results)

    def value(self, ref: Ref) -> Array | None:
        return self.feeds[ref] if ref in self.feeds else result_of(self.results, ref)

    @cached_property
    def largest(self) -> int:
        """The number of elements in its largest tensor."""
        return max((v.size for values in self.results.values() for v in values if v is not None), default=0)


def result_of(results: Results, ref: Ref) -> Array | None:
    name, port = split_ref(ref)
    values = results.get(name, ())
    return values[port] if port < len(values) else None


def pruned(graph: Graph) -> Graph:
    """Without the nodes, inputs and functions that its outputs and its init do not need."""
    live = without_unused_functions(without_dead_nodes(graph.with_io(inputs={})))
    return live.with_io(inputs={name: ref for name, ref in graph.inputs.items() if producer(ref) in live.nodes})


def is_structural(graph: Graph, op: str, values: Mapping[str, Any], position: int) -> bool:
    """Whether an op takes axes, sizes or indices at this input, and not numbers to compute with."""
    signature = graph.library.signature(op)
    if signature is None or op.startswith("Bitwise") or op.endswith("Shift"):
        return False
    groups = signature.input_groups(signature.with_defaults(values))  # type: ignore[arg-type]
    for arg, group in zip(signature.inputs, groups, strict=True):
        if position < (group.stop if isinstance(group, slice) else group + 1):
            types = signature.attr_specs[arg.type_attr].allowed if arg.type_attr else (arg.type,)
            return bool(types) and all(dtype.is_integer for dtype in types)
    return False


def _is_data(graph: Graph, ref: Ref) -> bool:
    readers = graph.consumers[producer(ref)]
    uses = ((node, position) for node in readers for position, read in enumerate(node.inputs) if read == ref)
    return graph.dtype_of(ref) is not DType.string and not any(is_structural(graph, n.op, n.attrs, p) for n, p in uses)


def _named(refs: Sequence[Ref]) -> dict[str, Ref]:
    return {ref: ref for ref in refs}


def _without_handles(graph: Graph, name: str, values: Sequence[Any]) -> list[Array | None]:
    dtypes = graph.output_dtypes(graph.nodes[name])
    return [None if dtypes and dtypes[port] in HANDLES else value for port, value in enumerate(values)]
