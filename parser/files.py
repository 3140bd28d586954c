"""Loading and saving graphs."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeAlias, overload

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError, ParseError, did_you_mean, listed
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.state.resources import every_node
from graphdef.ir.tensor import Tensor
from graphdef.ir.wire import ByteSource
from graphdef.parser import binary_writer
from graphdef.parser.atomic import atomic_write
from graphdef.parser.binary_writer import encode_chunks, stored_bytes
from graphdef.parser.documents import Document, check_size, parse_document, read_bounded, sniff_kind
from graphdef.parser.file_bytes import FileBytes
from graphdef.parser.foreign import CHECKPOINT_ADVICE, refuse_foreign_name
from graphdef.parser.overwriting import SAVED_MODEL_FILES, saved_model_file
from graphdef.parser.text_writer import format_chunks

StrPath: TypeAlias = str | os.PathLike[str]

TEXT_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".prototxt", ".txtpb")
_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta")
_FOLDER_ADVICE = 'To write a SavedModel, give the name of a folder with a slash at its end, or format="saved_model".'
_LARGEST_READ_WHOLE = 1 << 20


def loads(data: str | bytes | bytearray | memoryview) -> Graph:
    """The graph in a GraphDef or MetaGraph. A str is text; bytes are text or binary, and may be gzipped."""
    if not isinstance(data, str | bytes | bytearray | memoryview):
        raise TypeError(f"loads takes str or bytes, not {type(data).__name__}; for a file, use load")
    document = parse_document(data if isinstance(data, str) else bytes(data))
    if document.kind == "saved_model":
        raise GraphError("this is a SavedModel, whose weights are in other files. Give its folder to load.")
    return _stored_graph(document)


def load(
    path: StrPath,
    *,
    signature: str | Iterable[str] | None = None,
    tags: str | Iterable[str] | None = None,
    checkpoint: StrPath | None = None,
    outputs: Iterable[str] | None = None,
    init: Iterable[str] | None = None,
) -> Graph:
    """The graph in a GraphDef, MetaGraph or SavedModel, text or binary, told by content. "-" is standard input.

    A GraphDef comes as it is stored, and so does a MetaGraph's, unless `checkpoint` gives the values of its variables
    or another option is given. A SavedModel comes ready to run: `tags` picks its MetaGraph, and `signature` its inputs
    and outputs, with "*" for all of them. In any kind of file, `outputs` names the tensors that are wanted, and `init`
    nodes that must run first.
    """
    options = {"signature": signature, "tags": tags, "checkpoint": checkpoint, "outputs": outputs, "init": init}
    return graph_in(read_document(path), path, **options)


def graph_in(document: Document, path: StrPath, **options: Any) -> Graph:
    """What `load` gives for a file that has been read already."""
    outputs, init = options.pop("outputs", None), options.pop("init", None)
    given = [name for name, value in options.items() if value is not None]
    if document.kind == "graph" and given not in ([], ["checkpoint"]):
        wrong = next(name for name in given if name != "checkpoint")
        raise GraphError(f"{path}: {wrong!r} is for a MetaGraph or a SavedModel, and this is a plain GraphDef")
    if document.kind != "saved_model" and not given:
        graph = _stored_graph(document)
        return graph if outputs is init is None else graph.with_io(outputs=outputs, init=init)
    from graphdef.parser.models.loading import load_model

    return load_model(document, path, outputs=outputs, init=init, **options)


def load_checkpoint(path: StrPath) -> dict[str, Array]:
    """The tensors of a checkpoint, by their keys, without any graph. Saved iterators and the like are left out.

    `path` is its prefix, one of its files, or a folder with a `checkpoint` file that names the latest.
    """
    from graphdef.parser.models.checkpoint import open_checkpoint

    checkpoint = open_checkpoint(path)
    return {key: checkpoint.read(key).array.copy() for key in checkpoint.weights}


def _stored_graph(document: Document) -> Graph:
    graph: Graph = document.message if document.kind == "graph" else document.message.fields.get("graph_def", Graph())
    return graph


def read_document(path: StrPath) -> Document:
    """What a file holds, told by content. A folder stands for its saved_model.pb, and "-" for standard input."""
    name = os.fspath(path)
    if name == "-":
        return parse_document(read_bounded(sys.stdin.buffer, "<stdin>"), "<stdin>")
    if "\n" in name and not os.path.exists(name):
        raise GraphError(f"{name[:40]!r}... is not the name of a file. For the text of a graph, use loads.")
    if os.path.isdir(name):
        name = saved_model_file(name) or _no_saved_model(name)
    with _content(name) as data:
        return parse_document(data, name)


def _no_saved_model(folder: str) -> str:
    inside = _names_in(folder)
    models = [n for n in inside if n.endswith(_MODEL_SUFFIXES) or saved_model_file(os.path.join(folder, n))]
    hint = f" Name one of the models inside it: {listed(models)}." if models else ""
    raise GraphError(f"{folder}: this folder has no saved_model.pb or saved_model.pbtxt.{hint}")


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []


@contextmanager
def _content(name: str) -> Iterator[ByteSource]:
    try:
        with open(name, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            check_size(size, name)
            yield FileBytes(file, size, name) if size > _LARGEST_READ_WHOLE else read_bounded(file, name)
    except GraphError:
        raise
    except FileNotFoundError:
        raise GraphError(f"cannot read {name}: {_why_missing(name)}") from None
    except (OSError, ValueError) as error:
        raise GraphError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _why_missing(name: str) -> str:
    if os.path.isfile(name + ".index"):
        return f"that is the name of a checkpoint. {CHECKPOINT_ADVICE}"
    folder, base = os.path.split(name)
    return f"there is no such file.{did_you_mean(base, _names_in(folder))}"


@overload
def dumps(graph: Graph, *, binary: Literal[False] = False, keep_layout: bool = False) -> str: ...
@overload
def dumps(graph: Graph, *, binary: Literal[True]) -> bytes: ...
@overload
def dumps(graph: Graph, *, binary: bool, keep_layout: bool = False) -> str | bytes: ...
def dumps(graph: Graph, *, binary: bool = False, keep_layout: bool = False) -> str | bytes:
    """The graph as a GraphDef: text as protobuf prints it, or with `binary` bytes.

    With `keep_layout`, a graph that was read from text is that very text, but for the values that were edited.
    """
    require_graph(graph)
    if keep_layout and not binary:
        from graphdef.parser.layout.writing import text_with_layout

        return text_with_layout(graph)
    return b"".join(_encoded(graph, "the graph")) if binary else "".join(format_chunks("GraphDef", graph))


def save(graph: Graph, path: StrPath, *, keep_layout: bool = False) -> None:
    """Write the graph as a GraphDef, whole or not at all.

    It is text if the name ends in .pbtxt, .txt, .textproto, .prototxt or .txtpb, and otherwise binary.
    A further .gz compresses it. It never takes the place of a MetaGraph or a SavedModel, which hold more.
    Text keeps the comments that were read, and with `keep_layout` all that was typed and not edited.
    """
    require_graph(graph)
    _refuse_to_replace_a_model(os.fspath(path))
    refuse_foreign_name(os.fspath(path))
    name = Path(path).name.lower()
    chunks: Iterable[bytes]
    if name.removesuffix(".gz").endswith(TEXT_SUFFIXES):
        from graphdef.parser.layout.writing import file_chunks

        _require_fit(_weight_bytes(graph), os.fspath(path))
        chunks = file_chunks(graph, keep_layout=keep_layout)
    else:
        chunks = _encoded(graph, os.fspath(path))
    with atomic_write(path) as file:
        if name.endswith(".gz"):
            _write_gzipped(chunks, file)
        else:
            file.writelines(chunks)


def _encoded(graph: Graph, name: str) -> list[bytes]:
    chunks = encode_chunks("GraphDef", graph)
    _require_fit(sum(map(len, chunks)), name)
    return chunks


def _weight_bytes(graph: Graph) -> int:
    values = (node.attrs.get("value") for node in every_node(graph))
    return sum(stored_bytes(value) for value in values if type(value) is Tensor)


def _require_fit(size: int, name: str) -> None:
    if size > binary_writer.LARGEST_MESSAGE:
        raise GraphError(
            f"cannot write {name}: it would take {size:,} bytes, and no protobuf reader opens more than 2 GiB. "
            f"A SavedModel keeps large weights in a checkpoint. {_FOLDER_ADVICE}"
        )


def _write_gzipped(chunks: Iterable[bytes], file: BinaryIO) -> None:
    import gzip

    # With no name and no time in the header, one graph always gives the same bytes.
    with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed:
        compressed.writelines(chunks)


def _refuse_to_replace_a_model(name: str) -> None:
    folder, base = os.path.split(name)
    if os.path.isdir(name):
        what = "a SavedModel" if saved_model_file(name) else "a folder"
        raise GraphError(
            f"cannot write {name}: it is {what}. Give the name of a file, such as model.pb. {_FOLDER_ADVICE}"
        )
    if base in SAVED_MODEL_FILES:
        what = "replace" if saved_model_file(folder) else "pass for"
        raise GraphError(f"cannot write {name}: a plain GraphDef would {what} a SavedModel. {_FOLDER_ADVICE}")
    if not os.path.isfile(name):
        return
    try:
        with _content(name) as data:
            kind = sniff_kind(data)
    except ParseError:
        return
    if kind != "graph":
        what = "a MetaGraph" if kind == "meta_graph" else "a SavedModel"
        raise GraphError(f"cannot write {name}: a plain GraphDef would replace {what}. Save it under another name.")
