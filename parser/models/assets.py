"""Reading a SavedModel's assets into constants while it loads, since a running graph never opens a file."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from graphdef.ir.bodies import function_body, make_function
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.refs import producer
from graphdef.ir.tensor import Tensor
from graphdef.parser.models.checkpoint import read_part_of_file
from graphdef.parser.models.resources import ASSIGN_OPS, constant_node, resource_behind, source_node

_FOLDER = "assets/"
_TABLE_READERS = {
    "InitializeTableFromTextFile": "InitializeTable",
    "InitializeTableFromTextFileV2": "InitializeTableV2",
}
_LINE_NUMBER = -1
_WHOLE_LINE = -2


def with_asset_names(graph: Graph, assets: Mapping[str, str]) -> Graph:
    """A constant that holds the asset's path, within the model, for each tensor that stands for one."""
    named = {producer(tensor): Tensor.of(_FOLDER + file) for tensor, file in assets.items()}
    return graph.with_nodes(constant_node(name, path) for name, path in named.items() if name in graph.nodes)


def with_assets_read(graph: Graph, folder: str) -> Graph:
    """Constants in the place of each node that reads an asset."""
    names, fresh = NameUniquer(taken=graph.nodes), []
    for node in graph.node_list:
        if (node.op in _TABLE_READERS or node.op == "ReadFile") and node.inputs:
            path = _asset_path(graph, node.inputs[-1], folder)
            if path is None:
                continue
            try:
                content = read_part_of_file(path)
                fresh += _table(graph, node, content, names) if node.op in _TABLE_READERS else _file(node, content)
            except GraphError as error:
                raise GraphError(f"{graph.describe(node)} cannot read its asset: {error}") from None
    return graph.with_nodes(fresh)


def with_asset_readers(graph: Graph, files: Iterable[str], folder: str) -> Graph:
    """A function learns the path only when it runs, so its ReadFile picks among the assets that the graph names."""
    readers = [f for f in graph.functions.values() if any(node.op == "ReadFile" for node in f.node_list)]
    paths = sorted({_FOLDER + file for file in files} & set(map(_lone_string, graph.node_list))) if readers else []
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


def _asset_path(graph: Graph, ref: str, folder: str) -> str | None:
    source = source_node(graph.nodes, ref)
    if source is not None and source.op == "ReadVariableOp" and source.inputs:
        # TensorFlow 2 keeps the path in a variable.
        variable = resource_behind(graph.nodes, source.inputs[0])
        writes = [n for n in graph.node_list if n.op in ASSIGN_OPS and len(n.inputs) == 2]
        writes = [n for n in writes if resource_behind(graph.nodes, n.inputs[0]) == variable]
        source = source_node(graph.nodes, writes[0].inputs[1]) if len(writes) == 1 else None
    path = _lone_string(source)
    return _within(folder, path) if path.startswith(_FOLDER) else None


def _lone_string(node: Node | None) -> str:
    value = node.attrs.get("value") if node is not None and node.op == "Const" else None
    if not isinstance(value, Tensor) or value.dtype is not DType.string or value.size != 1:
        return ""
    return str(value.array.item().decode(errors="replace"))


def _within(folder: str, path: str) -> str:
    parts = path.replace("\\", "/").split("/")
    if any(part in ("", "..") or "\0" in part or os.path.splitdrive(part)[0] for part in parts):
        raise GraphError(f"the asset {path.removeprefix(_FOLDER)!r:.200} lies outside the model's folder")
    return os.path.join(folder, *parts)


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
    attrs = {"Tkey": dtypes["key"], "Tval": dtypes["value"]}
    return [*columns, node.replace(op=_TABLE_READERS[node.op], inputs=inputs, attrs=attrs)]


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
