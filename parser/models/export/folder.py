"""From a graph to the files of a SavedModel."""

import os
from collections.abc import Sequence
from typing import Any

from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import to_ref
from graphdef.ir.serving import Endpoint, Serving
from graphdef.ir.shape import Shape
from graphdef.ir.tensor import Tensor
from graphdef.ir.validation import validate
from graphdef.parser import binary_writer
from graphdef.parser.atomic import atomic_folder
from graphdef.parser.models.export.bundle import write_checkpoint
from graphdef.parser.models.export.concrete import with_concrete_functions
from graphdef.parser.models.export.saver import with_saver, with_weights_as_variables
from graphdef.parser.models.export.signatures import DimsOf, signature_defs, split_interface
from graphdef.parser.models.export.startup import split_startup, with_tables_filled
from graphdef.parser.models.export.vocabularies import assets_of, with_vocabulary_files
from graphdef.parser.models.interface import with_placeholder_inputs
from graphdef.parser.models.meta_graph import DEFAULT_SIGNATURE, MAIN_OP, SignatureTensor


def write_saved_model(
    graph: Graph, path: str | os.PathLike[str], dims_of: DimsOf, endpoints: Sequence[Endpoint] | None = None
) -> None:
    """`dims_of` tells the shapes of the graph's inputs and outputs, which signatures record."""
    serving = graph.serving or Serving()
    try:
        chunks, saved, files = _model(graph, serving, serving.endpoints if endpoints is None else endpoints, dims_of)
    except GraphError as error:
        raise GraphError(f"cannot write {os.fspath(path)}: {error}") from None
    with atomic_folder(path) as folder:
        folder.create("saved_model.pb").writelines(chunks)
        (folder.path / "variables").mkdir()
        if saved:
            shard = folder.create("variables/variables.data-00000-of-00001")
            write_checkpoint(saved, shard, folder.create("variables/variables.index"))
        for name, content in files.items():
            folder.create(name).write(content)


def _model(
    graph: Graph, serving: Serving, endpoints: Sequence[Endpoint], dims_of: DimsOf
) -> tuple[list[bytes], dict[str, Tensor], dict[str, bytes]]:
    """The encoded SavedModel, the tensors of its checkpoint, and its assets."""
    if not any(endpoint.prefix for endpoint in endpoints):
        graph, dims_of = _cut_at_inputs(graph, dims_of)
    graph = _servable(graph)
    signatures = split_interface(graph, endpoints or [Endpoint(DEFAULT_SIGNATURE)])
    startup = split_startup(graph)
    graph = without_unused_functions(with_vocabulary_files(startup.graph, serving))
    files, fed = assets_of(graph, serving)
    graph, defs = signature_defs(graph, signatures, dims_of)
    described = {
        "meta_info_def": {"tags": ["serve"], "stripped_default_attrs": True},
        "signature_def": defs,
        "asset_file_def": [{"tensor_info": {"name": f"{name}:0"}, "filename": file} for name, file in fed.items()],
    }
    saved = dict(startup.saved)
    chunks = _encoded(graph, saved, described)
    if _is_too_large(chunks):
        graph, weights = with_weights_as_variables(graph)
        saved |= weights
        chunks = _encoded(graph, saved, described)
    if _is_too_large(chunks):
        raise GraphError(
            "the graph is past protobuf's 2 GiB even without its weights. Constants inside functions count, "
            "so inline the calls first, with `edit --inline`."
        )
    return chunks, saved, files


def _cut_at_inputs(graph: Graph, dims_of: DimsOf) -> tuple[Graph, DimsOf]:
    """A caller of a signature gives every input, so what would compute one is not needed."""
    ports = {key: SignatureTensor(ref, shape=Shape(dims_of(to_ref(ref)))) for key, ref in graph.inputs.items()}
    cut = with_placeholder_inputs(graph, ports)
    origins = {to_ref(ref): to_ref(graph.inputs[key]) for key, ref in cut.inputs.items()}
    return cut, lambda ref: dims_of(origins.get(ref, ref))


def _servable(graph: Graph) -> Graph:
    """What the interface needs. It must be sound, or no loader would take it."""
    graph = without_unused_functions(without_dead_nodes(with_tables_filled(graph)))
    if problems := validate(graph, allow_unknown_ops=True):
        raise GraphError(f"TensorFlow would not load it: {problems[0]}")
    return with_concrete_functions(graph)


def _portable(graph: Graph) -> Graph:
    functions = [f.replace(node_list=tuple(map(_portable_node, f.node_list))) for f in graph.functions.values()]
    return graph.with_nodes(map(_portable_node, graph.node_list)).with_functions(functions)


def _portable_node(node: Node) -> Node:
    """On any device, and without the attributes that say nothing: an older server refuses those that it lacks."""
    signature = op_signature(node.op)
    node = node.replace(device="", attrs=signature.without_defaults(node.attrs) if signature else node.attrs)
    return node.with_attrs(debug_name=None) if node.op == "VarHandleOp" else node


def _encoded(graph: Graph, saved: dict[str, Tensor], described: dict[str, Any]) -> list[bytes]:
    collections: dict[str, Any] = {MAIN_OP: {"node_list": {"value": graph.init}}} if graph.init else {}
    meta = {**described, "collection_def": collections}
    if saved:
        graph, meta["saver_def"], variables = with_saver(graph, saved)
        collections["variables"] = {"bytes_list": {"value": variables}}
    model = {"saved_model_schema_version": 1, "meta_graphs": [{**meta, "graph_def": _portable(graph)}]}
    return binary_writer.encode_chunks("SavedModel", model)


def _is_too_large(chunks: list[bytes]) -> bool:
    return sum(map(len, chunks)) > binary_writer.LARGEST_MESSAGE
