"""Read, run, rewrite and check TensorFlow graphs, without TensorFlow."""

from typing import TYPE_CHECKING

from graphdef.ir import Builder, Graph, GraphError, Node, ParseError, validate
from graphdef.ir.lazy import lazy_exports
from graphdef.ir.limits import limits

if TYPE_CHECKING:
    from graphdef import interp, ir, passes, targets, testing
    from graphdef.inspecting.checking import check
    from graphdef.inspecting.diffing import diff
    from graphdef.inspecting.drawing import draw
    from graphdef.inspecting.listing import show
    from graphdef.inspecting.summarizing import summary
    from graphdef.parser import dumps, load, load_checkpoint, loads
    from graphdef.passes import infer_shapes, optimize
    from graphdef.running import Interpreter, run
    from graphdef.saving import save
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "graphdef.inspecting.checking": "check",
            "graphdef.inspecting.diffing": "diff",
            "graphdef.inspecting.drawing": "draw",
            "graphdef.inspecting.listing": "show",
            "graphdef.inspecting.summarizing": "summary",
            "graphdef.interp": "interp",
            "graphdef.ir": "ir",
            "graphdef.parser": "dumps load load_checkpoint loads",
            "graphdef.passes": "infer_shapes optimize passes",
            "graphdef.running": "Interpreter run",
            "graphdef.saving": "save",
            "graphdef.targets": "targets",
            "graphdef.testing": "testing",
        },
    )

__all__ = [
    "Builder",
    "Graph",
    "GraphError",
    "Interpreter",
    "Node",
    "ParseError",
    "check",
    "diff",
    "draw",
    "dumps",
    "infer_shapes",
    "interp",
    "ir",
    "limits",
    "load",
    "load_checkpoint",
    "loads",
    "optimize",
    "passes",
    "run",
    "save",
    "show",
    "summary",
    "targets",
    "testing",
    "validate",
]


def _picture(graph: Graph) -> str | None:
    from graphdef.inspecting.drawing import notebook_picture

    return notebook_picture(graph)


# The IR may not import what draws it, so a notebook's hook is attached here.
Graph._repr_svg_ = _picture  # type: ignore[attr-defined]
