"""The one place where the format of an output is chosen."""

import os
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from graphdef import parser
from graphdef.ir.errors import GraphError, listed
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.serving import Endpoint

Format: TypeAlias = Literal["graphdef", "saved_model", "onnx"]


def format_of(path: str | os.PathLike[str]) -> Format:
    """The format that a name asks for."""
    name = os.fspath(path)
    return "saved_model" if name.endswith(("/", os.sep)) else "onnx" if name.lower().endswith(".onnx") else "graphdef"


def save(
    graph: Graph,
    path: str | os.PathLike[str],
    *,
    format: Format | None = None,
    signatures: Iterable[str] | None = None,
    keep_layout: bool = False,
    opset: int | None = None,
    nchw: bool | Iterable[str] = False,
) -> None:
    """Write the graph, whole or not at all. Unless `format` is given, the name decides it.

    A name that ends in a slash gets a "saved_model" folder, with the tag `serve` and the signature `serving_default`,
    or with the signatures that the graph was loaded with. `signatures` names others: each takes the inputs and
    outputs whose public names start with its name and a slash.

    A name that ends in .onnx gets an "onnx" model. `opset` and `nchw` are as for `targets.onnx.export`.

    Any other name gets a "graphdef". It is text if the name ends in .pbtxt, .txt, .textproto, .prototxt or .txtpb,
    and otherwise binary. A further .gz compresses it. It never takes the place of a MetaGraph or a SavedModel.
    Text keeps the comments that were read, and with `keep_layout` all that was typed and not edited.
    """
    require_graph(graph)
    format = format or format_of(path)
    if format not in get_args(Format):
        raise GraphError(f"there is no format {format!r:.80}. Choose among {listed(get_args(Format))}.")
    if signatures is not None and format != "saved_model":
        raise GraphError("only a SavedModel has signatures. End the name in a slash to write one.")
    if (opset is not None or nchw) and format != "onnx":
        raise GraphError("only an ONNX model has an opset, or NCHW inputs. End the name in .onnx to write one.")
    if format == "onnx":
        from graphdef.targets.onnx.exporting import DEFAULT_OPSET, translate

        translate(graph, opset=DEFAULT_OPSET if opset is None else opset, nchw=nchw).save(path)
    elif format == "saved_model":
        _save_saved_model(graph, path, signatures)
    else:
        parser.save(graph, path, keep_layout=keep_layout)


def _save_saved_model(graph: Graph, path: str | os.PathLike[str], signatures: Iterable[str] | None) -> None:
    from graphdef.parser.models.export.folder import write_saved_model
    from graphdef.passes.shapes import infer_shapes

    endpoints = None
    if signatures is not None:
        endpoints = [
            Endpoint(name, f"{name}/") for name in ([signatures] if isinstance(signatures, str) else signatures)
        ]
        for endpoint in endpoints:
            if not any(name.startswith(endpoint.prefix) for name in graph.outputs):
                raise GraphError(
                    f"the signature {endpoint.name!r} needs an output whose name starts {endpoint.prefix!r}"
                )
    facts = infer_shapes(graph)
    write_saved_model(graph, path, lambda ref: fact.shape if (fact := facts.get(ref)) else None, endpoints)
