"""From a SavedModel, or a MetaGraph and its checkpoint, to a graph that stands alone."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import Message
from graphdef.ir.graph import INIT_NODE, Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import producer
from graphdef.ir.shape import Shape, dims_compatible
from graphdef.ir.tensor import Tensor
from graphdef.parser.documents import Document
from graphdef.parser.models.assets import with_asset_names, with_asset_readers, with_assets_read
from graphdef.parser.models.checkpoint import Checkpoint, open_checkpoint
from graphdef.parser.models.freezing import freeze
from graphdef.parser.models.handles import with_dense_tables_inserted, with_plain_handles
from graphdef.parser.models.initializers import RESTORED_NODE, Initializers, InitStep, resources_in
from graphdef.parser.models.interface import named_after_keys, with_placeholder_inputs
from graphdef.parser.models.meta_graph import MetaGraph, meta_graphs, pick_meta_graph
from graphdef.parser.models.resources import ASSIGN_OPS, VARIABLE_OPS, Resource, resource_of, source_node
from graphdef.parser.models.restoring import RESTORE_OPS, with_restore_op, with_restored_tensors

_SAVER_OPS = RESTORE_OPS | {"Save", "SaveSlices", "SaveV2"}
_INITIALIZED_OPS = frozenset({"IsVariableInitialized", "VarIsInitializedOp"})


def load_model(
    document: Document,
    path: str | os.PathLike[str],
    *,
    signature: str | Iterable[str] | None = None,
    tags: str | Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    outputs: Iterable[str] | None = None,
) -> Graph:
    assert isinstance(document.message, Message)
    folder = os.fspath(path) if os.path.isdir(path) else os.path.dirname(path)
    try:
        meta = pick_meta_graph(meta_graphs(document.message, document.kind), tags)
        whole = with_asset_names(meta.graph, meta.assets)
        has_checkpoint = checkpoint is not None
        if checkpoint is None and document.kind == "saved_model":
            checkpoint = os.path.join(folder, "variables", "variables")
            has_checkpoint = os.path.exists(f"{checkpoint}.index")
        if has_checkpoint and not meta.restore_op:
            whole, restore_op = with_restore_op(whole, meta.saved_variables)
        else:
            restore_op = meta.restore_op
        restore_ops = [restore_op] if restore_op else []
        whole = with_plain_handles(whole, [*restore_ops, *meta.init_ops])
        by_signature = signature is not None or bool(meta.signatures) or document.kind == "saved_model"
        graph, roots = _select(whole, meta, by_signature, signature, outputs)
        opened = functools.cache(lambda: _open(checkpoint))
        graph = _stand_alone(graph, roots, whole, restore_ops, meta.init_ops, opened, folder)
        graph = with_asset_readers(graph, meta.assets.values(), folder)
        return named_after_keys(graph) if by_signature else graph
    except GraphError as error:
        raise GraphError(f"{os.fspath(path)}: {error}") from None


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
        ports = meta.ports(signature)
        inputs = {key: port.tensor for key, port in ports.inputs.items()}
        graph = whole.with_io(inputs, {key: port.tensor for key, port in ports.outputs.items()}, [])
        return with_placeholder_inputs(graph.with_io(outputs=outputs), ports.inputs), ()
    roots = [] if outputs is not None else _ends_apart_from_saving(meta)
    graph = _pruned(whole.with_io([], outputs or [], []), roots)
    placeholders = [node.name for node in graph.node_list if node.op in PLACEHOLDERS]
    if outputs is None:
        outputs = [name for name in roots if graph.output_dtypes(graph.nodes[name]) != () and name not in placeholders]
    return graph.with_io(placeholders, outputs), roots


def _has_default_signature(meta: MetaGraph) -> bool:
    try:
        meta.ports(None)
    except GraphError:
        return False
    return True


def _ends_apart_from_saving(meta: MetaGraph) -> list[str]:
    """The nodes that nothing reads, less those that save, restore or initialise variables."""
    graph = meta.graph
    starts = {*meta.variable_initializers, *map(producer, meta.init_ops)}
    pending = [node for node in graph.node_list if node.op in _SAVER_OPS or node.name in starts]
    dropped: set[str] = set()
    for node in pending:
        if node.name not in dropped:
            dropped.add(node.name)
            pending += graph.consumers[node.name]

    def is_end(node: Node) -> bool:
        if node.name in dropped or node.op in _INITIALIZED_OPS or graph.consumers[node.name]:
            return False
        source = source_node(graph.nodes, node.name)
        return source is None or source.op not in (*VARIABLE_OPS, "ReadVariableOp")

    return [node.name for node in graph.node_list if is_end(node)]


def _pruned(graph: Graph, roots: Iterable[str]) -> Graph:
    kept = without_dead_nodes(graph.replace(declared_init=(*graph.init, *roots)))
    return kept.replace(declared_init=graph.init)


def _stand_alone(
    graph: Graph,
    roots: Sequence[str],
    whole: Graph,
    restore_ops: Sequence[str],
    init_ops: Sequence[str],
    checkpoint: Callable[[], Checkpoint],
    folder: str,
) -> Graph:
    """The graph with the initialisers of the state that it uses, and constants for the variables that it only reads."""
    graph = _pruned(graph, roots)
    initializers = Initializers(whole, taken=graph.nodes)
    restores, inits = initializers.add(restore_ops), initializers.add(init_ops)
    steps = initializers.needed_steps([*restores, *inits], resources_in(graph.nodes, graph.nodes))
    roots = [*roots, *(step.name for step in steps)]
    graph = _pruned(graph.with_nodes(initializers.nodes.values()), roots)
    graph = with_dense_tables_inserted(with_restored_tensors(graph, checkpoint))
    graph = _pruned(with_assets_read(graph, folder), roots)
    graph, frozen = _freeze_read_only(without_unused_functions(graph), steps)

    left = {step.name for step in steps if not step.targets <= frozen}
    roots = [name for name in roots if name not in initializers.nodes]
    if left:
        graph = _with_init_node(
            graph, [s.name for s in restores if s.name in left], [s.name for s in inits if s.name in left]
        )
    return without_unused_functions(_pruned(graph, roots)).replace(extras=None)


def _freeze_read_only(graph: Graph, steps: Sequence[InitStep]) -> tuple[Graph, set[Resource]]:
    """Freeze the variables that get one constant when the model loads, and are only read after that."""
    writes = Counter(resource for step in steps for resource in step.targets)
    values: dict[Resource, Tensor] = {}
    assigns: dict[Resource, Node] = {}
    for step in steps:
        assign = graph.nodes[step.name]
        if assign.op in ASSIGN_OPS and len(assign.inputs) == 2:
            variable, source = (source_node(graph.nodes, ref) for ref in assign.inputs)
            value = source.attrs.get("value") if source is not None and source.op == "Const" else None
            resource = None if variable is None else resource_of(variable)
            if variable and resource and isinstance(value, Tensor) and writes[resource] == 1:
                _check_fits(graph, variable, value)
                values[resource], assigns[resource] = value, assign
    stand_ins = (
        n.replace(op="Identity", inputs=n.inputs[1:], attrs={"T": values[r].dtype}) for r, n in assigns.items()
    )
    graph, frozen = freeze(graph.with_nodes(stand_ins), values)
    return graph.with_nodes(node for resource, node in assigns.items() if resource not in frozen), frozen


def _check_fits(graph: Graph, variable: Node, value: Tensor) -> None:
    shape = variable.attrs.get("shape")
    # An old variable spells an unknown shape like a scalar's.
    if isinstance(shape, Shape) and shape.dims and not dims_compatible(shape.dims, value.shape):
        raise GraphError(f"{graph.describe(variable)} has shape {shape}, but its saved value has {list(value.shape)}")


def _with_init_node(graph: Graph, restores: Sequence[str], inits: Sequence[str]) -> Graph:
    """One node that runs the restoring steps, and then the others."""
    handles = {node.name for node in graph.node_list if resource_of(node)}
    later = ancestors(graph.nodes, inits) if restores else set()
    waiting = [
        node.replace(control_inputs=[*node.control_inputs, RESTORED_NODE])
        for node in graph.node_list
        if node.name in later and not handles.isdisjoint(node.inputs)
    ]
    gatherers = [Node(RESTORED_NODE, "NoOp", (), restores), Node(INIT_NODE, "NoOp", (), [*restores, *inits])]
    return graph.with_nodes([*waiting, *gatherers]).replace(declared_init=(INIT_NODE,))
