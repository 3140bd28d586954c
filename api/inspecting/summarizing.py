"""What a model is, at a glance."""

from __future__ import annotations

import math
import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from graphdef.inspecting.costs import count_flops
from graphdef.inspecting.wording import plain
from graphdef.interp.program import missing_kernels
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict, Message
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import ASSIGNMENTS, INITIALIZATION_TESTS, VARIABLES
from graphdef.ir.shape import Dims, Shape, format_dims
from graphdef.ir.state.resources import source_node
from graphdef.parser.documents import Document
from graphdef.parser.files import graph_in, read_document
from graphdef.parser.models.meta_graph import SignatureTensor, meta_graphs, pick_meta_graph
from graphdef.passes.editing.control_flow import is_branch_marker
from graphdef.passes.editing.weights import constants, is_weight
from graphdef.passes.shapes import Fact, infer_shapes

_KINDS = {"graph": "GraphDef", "meta_graph": "MetaGraph", "saved_model": "SavedModel"}
_MOST_LISTED = 12
_LEFTOVER_SCOPE = re.compile(r"(^|/)(save|gradients)(_\d+)?/")


@attrs.frozen
class TensorSummary:
    name: str
    tensor: str
    dtype: str | None
    shape: Dims | None

    def __str__(self) -> str:
        inner = "" if self.tensor.removesuffix(":0") == self.name.removesuffix(":0") else f"  ({plain(self.tensor)})"
        return f"{plain(self.name)}: {self.dtype or '?'}{plain(format_dims(self.shape))}{inner}"


@attrs.frozen
class SignatureSummary:
    name: str
    tags: tuple[str, ...]
    inputs: tuple[TensorSummary, ...]
    outputs: tuple[TensorSummary, ...]


@attrs.frozen(repr=False)
class Summary:
    """`nodes` and `ops` count inside functions too. `flops` is a lower bound unless `flops_complete`."""

    kind: str
    encoding: str | None
    signatures: tuple[SignatureSummary, ...]
    inputs: tuple[TensorSummary, ...]
    outputs: tuple[TensorSummary, ...]
    nodes: int
    ops: dict[str, int]
    functions: dict[str, int]
    parameters: int
    flops: int
    flops_complete: bool
    unsupported_ops: tuple[str, ...]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The same as plain values, ready for JSON."""
        return attrs.asdict(self)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        encoding = f", {self.encoding}" if self.encoding else ""
        yield f"{self.kind}{encoding}: {self.nodes:,} nodes, {len(self.functions):,} functions"
        yield from (f"note: {plain(note, 400)}" for note in self.notes)
        for signature in self.signatures:
            yield f"signature {plain(signature.name)} (tags: {plain(', '.join(signature.tags))})"
            yield from _indented([*(f"in  {t}" for t in signature.inputs), *(f"out {t}" for t in signature.outputs)])
        for title, tensors in ("inputs", self.inputs), ("outputs", self.outputs):
            yield f"{title}:" if tensors else f"{title}: none"
            yield from _indented(list(map(str, tensors)))
        yield f"parameters: {self.parameters:,}"
        bound = "" if self.flops_complete else "at least "
        yield f"FLOPs: {bound}{self.flops:,} in convolutions and matrix products, with an unknown batch size as 1"
        counts = ", ".join(f"{plain(op)}:{count:,}" for op, count in list(self.ops.items())[:100])
        yield textwrap.fill(f"ops: {counts}", 100, subsequent_indent="  ", break_long_words=False)
        if self.functions:
            yield "functions:"
            yield from _indented([f"{plain(name)}: {count:,} nodes" for name, count in self.functions.items()])
        yield f"ops that cannot run here: {plain(', '.join(self.unsupported_ops), 2000) or 'none'}"


def _indented(lines: list[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_MOST_LISTED])
    if len(lines) > _MOST_LISTED:
        yield f"  and {len(lines) - _MOST_LISTED:,} more"


def summary(model: Graph | str | os.PathLike[str], **options: Any) -> Summary:
    """Facts about a graph, or about the model in a file, for which `options` are those of `load`. Print it."""
    if isinstance(model, Graph):
        if options:
            raise TypeError(f"`{min(options)}` is an option for loading a file. On a Graph, use with_io.")
        return summarize(model)
    document = read_document(model)
    graph, notes = graph_to_summarize(document, model, options)
    return summarize(graph, document, notes)


def graph_to_summarize(
    document: Document, path: str | os.PathLike[str], options: Mapping[str, Any]
) -> tuple[Graph, tuple[str, ...]]:
    """A model that does not load by default is still described, as its signatures say how to load it."""
    try:
        return graph_in(document, path, **options), ()
    except GraphError as error:
        if not isinstance(document.message, Message) or any(value is not None for value in options.values()):
            raise
        candidates = meta_graphs(document.message, document.kind)
        stored = pick_meta_graph(candidates[:1], None).graph
        return stored, (str(error), "What follows is the graph as it is stored.")


def summarize(graph: Graph, document: Document | None = None, notes: tuple[str, ...] = ()) -> Summary:
    facts, likely = infer_shapes(graph), _with_likely_interface(graph)
    flops = count_flops(likely)
    bodies = (function.node_list for function in graph.library.function_list)
    ops = Counter(node.op for nodes in (graph.node_list, *bodies) for node in nodes)

    def tensors(interface: Mapping[str, str]) -> tuple[TensorSummary, ...]:
        return tuple(_tensor_summary(name, ref, facts.get(ref)) for name, ref in interface.items())

    return Summary(
        kind=_KINDS[document.kind if document else "graph"],
        encoding=_encoding(document) if document else None,
        signatures=tuple(_signatures(document)) if document else (),
        inputs=tensors(likely.inputs),
        outputs=tensors(likely.outputs),
        nodes=ops.total(),
        ops=dict(ops.most_common()),
        functions={name: len(function.node_list) for name, function in graph.functions.items()},
        parameters=_count_parameters(graph),
        flops=flops.count,
        flops_complete=flops.is_complete,
        unsupported_ops=tuple(sorted(missing_kernels(graph))),
        notes=notes,
    )


def _encoding(document: Document) -> str:
    return "text" if document.is_text else "binary"


def _tensor_summary(name: str, ref: str, fact: Fact | None) -> TensorSummary:
    if fact is None:
        return TensorSummary(name, ref, None, None)
    return TensorSummary(name, ref, fact.dtype.name if fact.dtype else None, fact.shape)


def _with_likely_interface(graph: Graph) -> Graph:
    """Much of a training graph's default interface is a leftover of saving, initialising or taking gradients."""
    inputs, outputs = dict(graph.inputs), dict(graph.outputs)
    if graph.declared_outputs is None:
        outputs = {name: name for name in outputs if not _is_leftover(graph, name)} or outputs
    if graph.declared_inputs is None:
        needed = ancestors(graph.nodes, outputs.values())
        inputs = {name: name for name in inputs if name in needed or not _LEFTOVER_SCOPE.search(name)}
    return graph.replace(declared_inputs=FrozenDict(inputs), declared_outputs=FrozenDict(outputs))


def _is_leftover(graph: Graph, name: str) -> bool:
    node = graph.nodes[name]
    source = source_node(graph.nodes, name) or node
    is_state = source.op in VARIABLES | ASSIGNMENTS | INITIALIZATION_TESTS or source.op in ("Const", "ReadVariableOp")
    return is_state or bool(_LEFTOVER_SCOPE.search(name)) or is_branch_marker(graph, node)


def _signatures(document: Document) -> Iterator[SignatureSummary]:
    def tensors(ports: Mapping[str, SignatureTensor]) -> tuple[TensorSummary, ...]:
        return tuple(
            TensorSummary(
                name, port.tensor, port.dtype.name if port.dtype.value else None, (port.shape or Shape()).dims
            )
            for name, port in ports.items()
        )

    for meta in meta_graphs(document.message, document.kind) if isinstance(document.message, Message) else ():
        for name, ports in meta.signatures.items():
            yield SignatureSummary(name, meta.tags, tensors(ports.inputs), tensors(ports.outputs))


def _count_parameters(graph: Graph) -> int:
    """The elements of variables, and of constant weights other than scalars and the variables' initial values."""

    def is_initial_value(name: str) -> bool:
        readers = graph.consumers.get(name, ())
        return bool(readers) and all(reader.op in ("Assign", "AssignVariableOp") for reader in readers)

    shapes = [
        value.declared_shape for key, _, value in constants(graph) if is_weight(value) and not is_initial_value(key)
    ]
    shapes = [shape for shape in shapes if shape and shape.dims]
    shapes += [node.attrs.get("shape") for node in graph.node_list if node.op in VARIABLES]
    known = (shape.dims for shape in shapes if isinstance(shape, Shape) and shape.dims is not None)
    return sum(math.prod(max(size or 0, 0) for size in dims) for dims in known)
