"""Chooses how much of a graph's text to keep."""

from collections.abc import Iterable

from graphdef.ir.graph import Graph
from graphdef.parser.guards import writing
from graphdef.parser.layout.commenting import has_comments, with_comments
from graphdef.parser.layout.patching import patched
from graphdef.parser.layout.sources import OpenText, OpenTexts
from graphdef.parser.text_writer import format_chunks


def file_chunks(graph: Graph, *, keep_layout: bool) -> Iterable[bytes]:
    """What a text file of the graph holds. It is UTF-8, unless the layout that it keeps was typed in another."""
    texts = OpenTexts()
    with writing():
        if keep_layout and (text := _typed_graph(graph, texts)):
            data = text.restored(patched(graph, text, texts))
            return [data if text.encoding == "utf-8" else data.decode("utf-8", "replace").encode(text.encoding)]
        return _in_usual_layout(graph, texts)


def text_with_layout(graph: Graph) -> str:
    texts = OpenTexts()
    with writing():
        if text := _typed_graph(graph, texts):
            return text.restored(patched(graph, text, texts)).decode("utf-8", text.errors)
        return b"".join(_in_usual_layout(graph, texts)).decode("utf-8", "surrogateescape")


def _typed_graph(graph: Graph, texts: OpenTexts) -> OpenText | None:
    """The graph's own text, if it has one and that is a GraphDef."""
    return texts[graph.origin] if graph.origin and texts[graph.origin].graph is not None else None


def _in_usual_layout(graph: Graph, texts: OpenTexts) -> Iterable[bytes]:
    if has_comments(graph, texts):
        return with_comments(graph, texts)
    return map(str.encode, format_chunks("GraphDef", graph))
