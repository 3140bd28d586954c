"""Read, run, rewrite and check TensorFlow graphs, without TensorFlow."""

from graphdef.ir import Builder, Graph, GraphError, Node, ParseError, validate
from graphdef.ir.lazy import lazy_exports
from graphdef.ir.limits import limits

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "graphdef.parser": "dumps load loads save",
        "graphdef.running": "Interpreter run",
        "graphdef.passes": "passes infer_shapes optimize",
        "graphdef.testing": "testing",
        "graphdef.interp": "interp",
        "graphdef.inspecting.checking": "check",
        "graphdef.inspecting.diffing": "diff",
        "graphdef.inspecting.drawing": "draw",
        "graphdef.inspecting.listing": "show",
        "graphdef.inspecting.summarizing": "summary",
    },
)

__all__ = ["Builder", "Graph", "GraphError", "Node", "ParseError", "limits", "validate"]


def _picture(graph: Graph) -> str | None:
    from graphdef.inspecting.drawing import notebook_picture

    return notebook_picture(graph)


# The IR may not import what draws it, so a notebook's hook is attached here.
Graph._repr_svg_ = _picture  # type: ignore[attr-defined]
