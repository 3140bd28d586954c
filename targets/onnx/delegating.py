"""Which subgraphs the backend hands to ONNX Runtime.

ONNX computes on where TensorFlow would fail: it clamps a slice, or broadcasts a bias. So the backend takes only nodes
whose failures follow from shapes and constants, or else recur in the exported model, and a run that fails falls back.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphdef.interp.interpreter import PlainInterpreter
from graphdef.interp.tiers import Shapes, shapes_of
from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.attributes import Attrs
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.binding import form_of
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import Ref, producer
from graphdef.passes.shapes import Fact, infer_shapes
from graphdef.targets.onnx.element_types import is_tensor_type
from graphdef.targets.onnx.exporting import translate
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import CONVERTERS
from graphdef.targets.onnx.sessions import OnnxSession

_MOST_REMEMBERED_SHAPES = 4096
# These trade a division for a product, and 41 * (1 / 41) is less than 1.
_INEXACT_OPTIMIZERS = ("MatMulScaleFusion", "DivMulFusion")


def _fails_alike(op: str) -> bool:
    """Whether no value of an input makes the op fail, unless it makes the exported model fail too."""
    families = traits.ELEMENTWISE, traits.IDENTITIES, traits.SHAPE_READERS, traits.GATHERS, traits.FILLS
    return any(op in trait for trait in families) or op in ("IdentityN", "Reshape", "StridedSlice", "Tile")


def _is_taken(op: str) -> bool:
    families = (
        *(traits.PRODUCTS, traits.POOLS, traits.FUSED_BATCH_NORMS, traits.RESIZES, traits.SUMS, traits.SELECTS),
        *(traits.MOVES, traits.REDUCTIONS, traits.ARG_REDUCTIONS, traits.WHILES),
    )
    others = "BroadcastTo", "LogSoftmax", "LRN", "Range", "Softmax"
    around_loops = "TensorListFromTensor", "TensorListReserve", "TensorListStack"
    return _fails_alike(op) or any(op in trait for trait in (*families, others, around_loops))


def accepts(node: Node, attrs: Attrs) -> bool:
    form = form_of(op_signature(node.op), attrs)
    dtypes = {*(form.input_dtypes or ()), *(form.output_dtypes or ())} - {DType.variant}
    if not all(is_tensor_type(dtype) and dtype not in (DType.string, DType.bfloat16) for dtype in dtypes):
        return False
    return node.op in CONVERTERS and (_is_taken(node.op) or not CONVERTERS.is_built_in(node.op))


def _parameters(graph: Graph, node: Node) -> Iterator[Ref]:
    """The sizes and axes that a node reads, with which it may fail unnoticed."""
    signature = graph.signature(node)
    if signature and not _fails_alike(node.op) and not node.op.startswith("TensorList"):
        for argument, ref in zip(signature.inputs, form_of(signature, node.attrs).grouped(node.inputs), strict=False):
            if isinstance(ref, str) and argument.type_attr != "T" and (graph.dtype_of(ref) or DType.bool).is_integer:
                yield ref


def _has_fed_parameters(graph: Graph) -> bool:
    by_value = {name: node for name, node in graph.nodes.items() if node.op not in traits.SHAPE_READERS}
    sources = ancestors(by_value, [ref for node in graph.node_list for ref in _parameters(graph, node)])
    return not sources.isdisjoint(map(producer, graph.inputs.values()))


def _needs_finite_input(node: Node) -> bool:
    """ONNX Runtime spreads NaNs and infinities through these otherwise than TensorFlow does."""
    return node.op in traits.RESIZES or (node.op in traits.POOLS and "Max" in node.op)


def _stays_finite(node: Node) -> bool:
    """Whether the results are finite if the inputs are, short of an overflow."""
    if node.op == "Const":
        return bool(np.isfinite(node.attrs["value"].array).all())
    families = traits.PRODUCTS, traits.RECTIFIERS, traits.MOVES, traits.POOLS, traits.RESIZES, traits.PLACEHOLDERS
    is_arithmetic = node.op in traits.ARITHMETIC and node.op not in traits.DIVISIONS
    return is_arithmetic or any(
        node.op in trait for trait in (*families, traits.BIAS_ADDITIONS, traits.IDENTITIES, traits.FUSED_BATCH_NORMS)
    )


def _guarded(graph: Graph) -> tuple[Graph, list[str]]:
    """A graph that fails where a node that needs finite numbers gets others, provided that these inputs are finite."""
    build, doubtful = Builder(graph), set[str]()
    needy = [node for node in graph.node_list if _needs_finite_input(node)]
    upstream = ancestors(graph.nodes, [node.inputs[0] for node in needy])
    for node in execution_order({name: node for name, node in graph.nodes.items() if name in upstream}):
        if not _stays_finite(node) or not doubtful.isdisjoint(node.predecessors):
            doubtful.add(node.name)
    for node in needy:
        x, *others = node.inputs
        if producer(x) in doubtful and (graph.dtype_of(x) or DType.bool).is_floating:
            build.add(node.replace(inputs=[build.op("CheckNumerics", x, message=""), *others]))
    return build.graph(), [name for name, ref in graph.inputs.items() if producer(ref) in upstream]


def compile_subgraph(graph: Graph) -> Any:
    if _has_fed_parameters(graph):
        return NotImplemented
    try:
        guarded, finite = _guarded(graph)
        model = translate(guarded)
        # A While that did not become an LSTM or a GRU may fail in ways of its own, so its body is offered instead.
        if any(each.op == "Loop" or each.results[0].is_sequence for each in model.operations()):
            return NotImplemented
        return _Delegated(graph, OnnxSession(model, _INEXACT_OPTIMIZERS), finite).run
    except GraphError:
        return NotImplemented


class _Delegated:
    def __init__(self, graph: Graph, session: OnnxSession, finite: list[str]) -> None:
        self._graph, self._session, self._finite = graph, session, finite
        self._fitting: set[Shapes] = set()

    def run(self, feeds: dict[str, Array]) -> Any:
        if not all(np.isfinite(feeds[name]).all() for name in self._finite):
            return NotImplemented
        try:
            if (shapes := shapes_of(list(feeds.values()))) not in self._fitting:
                self._admit(feeds, shapes)
            return self._session.run(feeds)
        except GraphError:
            return NotImplemented

    def _admit(self, feeds: dict[str, Array], shapes: Shapes) -> None:
        """The reference finds every fault of an attribute or a constant, once. Inference is quicker for new sizes."""
        if not self._fitting:
            PlainInterpreter(self._graph, backend="reference").run(feeds)
        else:
            given = {name: Fact(DType.of(x.dtype), x.shape) for name, x in feeds.items()}
            require(not infer_shapes(self._graph, inputs=given).conflicts, "the shapes do not fit")
        if len(self._fitting) >= _MOST_REMEMBERED_SHAPES:
            self._fitting.pop()
        self._fitting.add(shapes)
