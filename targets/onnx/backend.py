"""The "onnxruntime" backend. It exports each subgraph that it takes, and leaves the rest to "numpy"."""

from importlib.util import find_spec
from typing import Any

from graphdef.interp.backend import Backend
from graphdef.interp.backends.numpy import NUMPY
from graphdef.ir.attributes import Attrs
from graphdef.ir.extras import import_extra
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node

NAME = "onnxruntime"
# With these, a subgraph gets its weights as constants. The others run on each subgraph, as it is exported.
_PASSES = ("inline_functions", "remove_identities", "fold_constants")


def load() -> Backend:
    """Every process that lists the backends comes here, so nothing heavy is imported until a graph runs."""
    for package in "onnx", "onnxruntime":
        if find_spec(package) is None:
            import_extra(package, extra=NAME, purpose=f"The backend {NAME!r}")
    return Backend(NAME, accepts=_accepts, compile_subgraph=_compile, fallback=NUMPY, passes=_PASSES)


def _accepts(node: Node, attrs: Attrs) -> bool:
    from graphdef.targets.onnx.delegating import accepts

    return accepts(node, attrs)


def _compile(graph: Graph) -> Any:
    from graphdef.targets.onnx.delegating import compile_subgraph

    return compile_subgraph(graph)
