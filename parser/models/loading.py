"""From a SavedModel, or a MetaGraph and its checkpoint, to a graph that stands alone."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Sequence

from graphdef.ir.collector import collector_paused
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import Message
from graphdef.ir.graph import INIT_NODE, Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import INITIALIZATION_TESTS, PLACEHOLDERS, RESTORES, SAVES, VARIABLES
from graphdef.ir.refs import producer
from graphdef.ir.serving import Endpoint, Serving
from graphdef.ir.state.read_only import require_values
from graphdef.ir.state.resources import source_node
from graphdef.parser.documents import Document
from graphdef.parser.models.assets import ASSETS, with_asset_names, with_asset_readers, with_other_files
from graphdef.parser.models.checkpoint import Checkpoint, open_checkpoint
from graphdef.parser.models.handles import with_plain_handles
from graphdef.parser.models.initializers import table_initializers
from graphdef.parser.models.interface import named_after_keys, with_placeholder_inputs
from graphdef.parser.models.matching import find_variables
from graphdef.parser.models.meta_graph import (
    DEFAULT_SIGNATURE,
    EVERY_SIGNATURE,
    MetaGraph,
    meta_graphs,
    pick_meta_graph,
    ports_of,
)
from graphdef.parser.models.restoring import with_originals_restored, with_restore_op
from graphdef.parser.models.standalone import Sources, pruned, stand_alone


@collector_paused()
def load_model(
    document: Document,
    path: str | os.PathLike[str],
    *,
    signature: str | Iterable[str] | None = None,
    tags: str | Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    outputs: Iterable[str] | None = None,
    init: Iterable[str] | None = None,
) -> Graph:
    folder, is_export = (
        os.fspath(path) if os.path.isdir(path) else os.path.dirname(path),
        document.kind == "saved_model",
    )
    try:
        meta = _meta_graph(document, tags)
        has_checkpoint, beside = checkpoint is not None, [os.path.join(folder, ASSETS)]
        if checkpoint is None and is_export:
            checkpoint = os.path.join(folder, "variables", "variables")
            has_checkpoint = os.path.exists(f"{checkpoint}.index")
        elif checkpoint is not None:
            beside.append(os.fspath(checkpoint) if os.path.isdir(checkpoint) else os.path.dirname(checkpoint))
        opened = functools.cache(lambda: _open(checkpoint))
        whole, restore_ops = _with_restore_ops(meta, opened if has_checkpoint else None)
        whole = with_plain_handles(whole, [*restore_ops, *meta.init_ops])
        by_signature = signature is not None or bool(meta.signatures) or is_export
        graph, roots = _select(whole, meta, by_signature, signature, outputs)
        beside = beside if is_export else [folder, *beside]
        sources = Sources(whole, restore_ops, meta.init_ops, _named_init(whole, init), opened, folder, beside)
        graph = with_asset_readers(stand_alone(graph, roots, sources), meta.assets.values(), folder)
        if has_checkpoint and not roots:
            advice = (
                f"They are not restored from {opened().path}. If a node gives them their values, name it with --init."
            )
            require_values(graph, advice, even_if_written=document.kind == "graph")
        graph = with_other_files(graph, meta.assets.values(), folder, extras=is_export and signature == EVERY_SIGNATURE)
        return named_after_keys(graph) if by_signature else graph
    except GraphError as error:
        raise GraphError(f"{os.fspath(path)}: {error}") from None


def _meta_graph(document: Document, tags: str | Iterable[str] | None) -> MetaGraph:
    if isinstance(document.message, Message):
        return pick_meta_graph(meta_graphs(document.message, document.kind), tags)
    tables = Message({"node_list": Message({"value": tuple(table_initializers(document.message))})})
    return MetaGraph(Message({"graph_def": document.message, "collection_def": {"table_initializer": tables}}))


def _with_restore_ops(meta: MetaGraph, checkpoint: Callable[[], Checkpoint] | None) -> tuple[Graph, list[str]]:
    """The model's whole graph, and its restore op if it has one. For a checkpoint it is given one."""
    whole = with_asset_names(meta.graph, meta.assets)
    if meta.restore_op:
        return with_originals_restored(whole, meta.restore_op) if meta.has_objects else whole, [meta.restore_op]
    if checkpoint is None:
        return whole, []
    saved, tables = (meta.saved_variables, []) if meta.saved_variables else find_variables(whole, checkpoint())
    whole, restore_op = with_restore_op(whole, saved, tables)
    return whole, [restore_op]


def _named_init(whole: Graph, init: Iterable[str] | None) -> Sequence[str]:
    """The node that loading adds runs first in any case."""
    names = [init] if isinstance(init, str) else init or ()
    return whole.with_io(init=[name for name in names if name != INIT_NODE]).init


def _open(checkpoint: str | os.PathLike[str] | None) -> Checkpoint:
    if checkpoint is None:
        raise GraphError("the values of its variables are in a checkpoint: say which with checkpoint= or --checkpoint")
    return open_checkpoint(checkpoint)


def _select(
    whole: Graph,
    meta: MetaGraph,
    by_signature: bool,
    signature: str | Iterable[str] | None,
    outputs: Iterable[str] | None,
) -> tuple[Graph, Sequence[str]]:
    """The graph with the interface that was asked for, and the other nodes that must stay."""
    if by_signature and (outputs is None or signature is not None or _has_default_signature(meta)):
        endpoints = meta.endpoints(signature)
        ports = ports_of(endpoints)
        inputs = {key: port.tensor for key, port in ports.inputs.items()}
        graph = whole.with_io(inputs, {key: port.tensor for key, port in ports.outputs.items()}, [])
        if endpoints and (signature is None or isinstance(signature, str)) and signature != EVERY_SIGNATURE:
            # One signature alone is what a saved copy serves by default, whatever else it is called.
            endpoints = list(dict.fromkeys([*endpoints, Endpoint(DEFAULT_SIGNATURE, "", endpoints[0].declared)]))
        graph = graph.replace(serving=Serving(tuple(endpoints)))
        return with_placeholder_inputs(graph.with_io(outputs=outputs), ports.inputs), ()
    roots = [] if outputs is not None else _ends_apart_from_saving(meta)
    graph = pruned(whole.with_io([], outputs or [], []), roots)
    placeholders = [node.name for node in graph.node_list if node.op in PLACEHOLDERS]
    if outputs is None:
        outputs = [name for name in roots if graph.output_dtypes(graph.nodes[name]) != () and name not in placeholders]
    return graph.with_io(placeholders, outputs), roots


def _has_default_signature(meta: MetaGraph) -> bool:
    try:
        meta.endpoints(None)
    except GraphError:
        return False
    return True


def _ends_apart_from_saving(meta: MetaGraph) -> list[str]:
    """The nodes that nothing reads, less those that save, restore or initialise variables."""
    graph = meta.graph
    starts = {*meta.variable_initializers, *map(producer, meta.init_ops)}
    pending = [node for node in graph.node_list if node.op in RESTORES or node.op in SAVES or node.name in starts]
    dropped: set[str] = set()
    for node in pending:
        if node.name not in dropped:
            dropped.add(node.name)
            pending += graph.consumers[node.name]

    def is_end(node: Node) -> bool:
        if node.name in dropped or node.op in INITIALIZATION_TESTS or graph.consumers[node.name]:
            return False
        source = source_node(graph.nodes, node.name)
        return source is None or source.op not in (*VARIABLES, "ReadVariableOp")

    return [node.name for node in graph.node_list if is_end(node)]
