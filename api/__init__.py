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
    },
)

__all__ = ["Builder", "Graph", "GraphError", "Node", "ParseError", "limits", "validate"]
