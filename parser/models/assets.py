"""Reading a SavedModel's assets into constants while it loads, since a running graph never opens a file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from graphdef.ir.bodies import function_body, make_function
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ASSIGNMENTS
from graphdef.ir.refs import producer
from graphdef.ir.serving import Serving, Vocabulary
from graphdef.ir.state.resources import constant_node, resource_behind, source_node
from graphdef.ir.tensor import Tensor
from graphdef.parser.models.checkpoint import read_part_of_file

ASSETS = "assets/"
EXTRA_ASSETS = "assets.extra/"
_TABLE_READERS = {
    "InitializeTableFromTextFile": "InitializeTable",
    "InitializeTableFromTextFileV2": "InitializeTableV2",
}
_MOST_FOLDERS = 4
_LINE_NUMBER = -1
_WHOLE_LINE = -2


def with_asset_names(graph: Graph, assets: Mapping[str, str]) -> Graph:
    """A constant that holds the asset's path, within the model, for each tensor that stands for one."""
    named = {producer(tensor): Tensor.of(ASSETS + file) for tensor, file in assets.items()}
    return graph.with_nodes(constant_node(name, path) for name, path in named.items() if name in graph.nodes)


def with_assets_read(graph: Graph, folder: str, beside: Sequence[str] = ()) -> Graph:
    """Constants in the place of each node that reads an asset, or a vocabulary that is in a folder of `beside`."""
    names, fresh, files, vocabularies = NameUniquer(taken=graph.nodes), [], dict[str, bytes](), []
    for node in graph.node_list:
        is_table = node.op in _TABLE_READERS
        if not (is_table or node.op == "ReadFile") or not node.inputs:
            continue
        path = _path_behind(graph, node.inputs[-1])
        found = _find_file(path, folder, beside if is_table else ())
        if found is None:
            continue
        try:
            content = read_part_of_file(found)
            nodes = _table(graph, node, content, names) if is_table else _file(node, content)
        except GraphError as error:
            raise GraphError(f"{graph.describe(node)} cannot read its asset: {error}") from None
        fresh += nodes
        path = path if path.startswith(ASSETS) else ASSETS + os.path.basename(found)
        if is_table and files.setdefault(path, content) == content:
            vocabularies.append(Vocabulary(path, node, *(column.attrs["value"] for column in nodes[:2])))
    return _remembering(graph.with_nodes(fresh), files, vocabularies)


def with_asset_readers(graph: Graph, files: Iterable[str], folder: str) -> Graph:
    """A function learns the path only when it runs, so its ReadFile picks among the assets that the graph names."""
    readers = [f for f in graph.functions.values() if any(node.op == "ReadFile" for node in f.node_list)]
    paths = sorted({ASSETS + file for file in files} & set(map(lone_string, graph.node_list))) if readers else []
    if not paths:
        return graph
    contents = [read_part_of_file(_within(folder, path)) for path in paths]
    functions = []
    for function in readers:
        body = function_body(graph, function.name)
        build = Builder(body)
        for node in body.node_list:
            if node.op == "ReadFile":
                is_wanted = build.op("Equal", *node.inputs[:1], build.const(paths))
                place = build.op("Reshape", build.op("Where", is_wanted), build.const([], "int32"), name="which_asset")
                picked = build.op("GatherV2", build.const(contents), place, 0)
                build.add(node.replace(op="Identity", inputs=[picked], attrs={"T": DType.string}, extras=None))
        functions.append(make_function(function.name, build.graph(), like=function))
    return graph.with_functions(functions)


def with_other_files(graph: Graph, files: Iterable[str], folder: str, *, extras: bool) -> Graph:
    """Remember the assets that the graph still names, and with `extras` what the folder has for a server."""
    paths = sorted({ASSETS + file for file in files} & set(map(lone_string, graph.node_list)))
    if extras:
        paths += sorted(path.relative_to(folder).as_posix() for path in Path(folder, EXTRA_ASSETS).rglob("*"))
    places = {path: _within(folder, path) for path in paths}
    return _remembering(graph, {path: read_part_of_file(at) for path, at in places.items() if os.path.isfile(at)})


def _remembering(graph: Graph, files: Mapping[str, bytes], vocabularies: Sequence[Vocabulary] = ()) -> Graph:
    if not files:
        return graph
    old = graph.serving or Serving()
    new = attrs.evolve(old, files={**old.files, **files}, vocabularies=(*old.vocabularies, *vocabularies))
    return graph.replace(serving=new)


def _find_file(path: str, folder: str, beside: Sequence[str]) -> str | None:
    """Any path but an asset's is of the machine that made the graph, so only its end is looked for, in `beside`."""
    if path.startswith(ASSETS) and (not beside or os.path.isfile(_within(folder, path))):
        return _within(folder, path)
    parts = path.replace("\\", "/").split("/")
    endings = ["/".join(parts[start:]) for start in range(max(len(parts) - _MOST_FOLDERS, 0), len(parts))]
    places = (_within(place, ending) for ending in endings if not _leads_out(ending) for place in beside)
    return next(filter(os.path.isfile, places), None)


def _path_behind(graph: Graph, ref: str) -> str:
    source = source_node(graph.nodes, ref)
    if source is not None and source.op == "ReadVariableOp" and source.inputs:
        # TensorFlow 2 keeps the path in a variable.
        variable = resource_behind(graph.nodes, source.inputs[0])
        writes = [n for n in graph.node_list if n.op in ASSIGNMENTS and len(n.inputs) == 2]
        writes = [n for n in writes if resource_behind(graph.nodes, n.inputs[0]) == variable]
        source = source_node(graph.nodes, writes[0].inputs[1]) if len(writes) == 1 else None
    return lone_string(source)


def lone_string(node: Node | None) -> str:
    value = node.attrs.get("value") if node is not None and node.op == "Const" else None
    if not isinstance(value, Tensor) or value.dtype is not DType.string or value.size != 1:
        return ""
    return str(value.array.item().decode(errors="replace"))


def _leads_out(path: str) -> bool:
    parts = path.replace("\\", "/").split("/")
    return any(part in ("", "..") or "\0" in part or os.path.splitdrive(part)[0] for part in parts)


def _within(folder: str, path: str) -> str:
    if _leads_out(path):
        raise GraphError(f"the asset {path.removeprefix(ASSETS)!r:.200} lies outside the model's folder")
    return os.path.join(folder, *path.replace("\\", "/").split("/"))


def _file(node: Node, content: bytes) -> list[Node]:
    return [constant_node(node.name, Tensor.of(content)).replace(control_inputs=node.predecessors)]


def _table(graph: Graph, node: Node, content: bytes, names: NameUniquer) -> list[Node]:
    values, table = graph.attrs_of(node), source_node(graph.nodes, node.inputs[0])
    signature = graph.signature(node)
    if objections := signature.objections(values) if signature else []:
        raise GraphError(objections[0])
    if table is None or not all(isinstance(table.attrs.get(key), DType) for key in ("key_dtype", "value_dtype")):
        raise GraphError("the types of its table cannot be told")
    lines = content.replace(b"\r", b"").removesuffix(b"\n").split(b"\n") if content else []
    if values["vocab_size"] > len(lines):
        raise GraphError(f"the file has {len(lines)} lines, but {values['vocab_size']} are expected")
    lines = lines[: values["vocab_size"]] if values["vocab_size"] >= 0 else lines
    if b"" in lines:
        raise GraphError(f"line {lines.index(b'') + 1} is empty")
    dtypes = {"key": table.attrs["key_dtype"], "value": table.attrs["value_dtype"]}
    columns = [
        constant_node(names.unique(f"{node.name}/{role}s"), Tensor.of(_column(lines, role, dtype, values), dtype))
        for role, dtype in dtypes.items()
    ]
    inputs = [node.inputs[0], *(column.name for column in columns)]
    types = {"Tkey": dtypes["key"], "Tval": dtypes["value"]}
    return [*columns, node.replace(op=_TABLE_READERS[node.op], inputs=inputs, attrs=types)]


def _column(lines: list[bytes], role: str, dtype: DType, values: Mapping[str, Any]) -> Array:
    index, offset = values[f"{role}_index"], values["offset"]
    if index == _LINE_NUMBER:
        return np.arange(offset, offset + len(lines))
    try:
        cells = lines if index == _WHOLE_LINE else [line.split(values["delimiter"])[index] for line in lines]
        if dtype is DType.string:
            return np.array(cells, object)
        # TensorFlow adds the offset to line numbers and to int32 cells, but not to int64 ones.
        shift = offset if dtype is DType.int32 else 0
        return np.array([int(cell) + shift if dtype.is_integer else float(cell) for cell in cells], dtype.numpy)
    except (IndexError, ValueError, OverflowError):
        raise GraphError(f"not every line has a {role} of type {dtype} in column {index}") from None
