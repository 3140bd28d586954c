"""Computing the tensors of an edited graph, node by node, as far as its first node that does not fit."""

from collections.abc import Sequence
from operator import is_

from graphdef.interp.binding import evaluate
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir.analysis.order import execution_order
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import MERGES, ROUTING, SWITCHES
from graphdef.ir.refs import make_ref
from graphdef.testing.mutating.specimens import HANDLES
from graphdef.testing.mutating.strictness import is_refused_by_tensorflow
from graphdef.testing.mutating.workbench import Workbench

_MAX_ITERATIONS = 100
_MOST_AXES = 5

Values = Sequence[Array | None]


class Computation:
    """Remembers what it has computed, so that only what an edit reaches is computed again."""

    def __init__(self, bench: Workbench) -> None:
        self._bench, self._order = bench, [node.name for node in execution_order(bench.nodes)]
        self._known: dict[str, tuple[Node, Values, Values]] = {}

    def first_misfit(self) -> int | None:
        """The place of the first node that fails. The bench has the results of all before it."""
        bench = self._bench
        for place, name in enumerate(self._order):
            node = bench.nodes[name]
            if node.op == "Placeholder" or (node.op == "Const" and name in bench.results):
                continue
            outputs = self._outputs(node, [bench.value(ref) for ref in node.inputs])
            if outputs is None:
                return place
            bench.results[name] = outputs
        return None

    def node_at(self, place: int) -> Node:
        return self._bench.nodes[self._order[place]]

    def _outputs(self, node: Node, inputs: Values) -> Values | None:
        known = self._known.get(node.name)
        if known is not None and known[0] is node and all(map(is_, known[1], inputs)):
            return known[2]
        parent = self._bench.specimen
        is_old = parent.graph.nodes.get(node.name) is node and node.name in parent.results
        is_old = is_old and self._bench.calls_old_functions(node)
        if is_old and all(value is parent.value(ref) for ref, value in zip(node.inputs, inputs, strict=True)):
            return parent.results[node.name]
        try:
            outputs = self._compute(node, inputs)
        except (GraphError, MemoryError):
            return None
        if outputs is None or not self._are_fit(node, outputs):
            return None
        self._known[node.name] = node, inputs, outputs
        return outputs

    def _compute(self, node: Node, inputs: Values) -> Values | None:
        """Both sides of a Switch are computed, and a loop of Switches turns once."""
        bench = self._bench
        if node.op in MERGES:
            return [next((value for value in inputs if value is not None), None), None]
        if node.op in SWITCHES:
            return None if inputs[1] is not None and inputs[1].ndim else [inputs[0]] * 2
        if node.op in ROUTING:
            return inputs
        graph = bench.source
        signature, arrays = graph.signature(node), [value for value in inputs if value is not None]
        needs_context = graph.library.is_stateful(node) or any(graph.library.callees(node))
        has_handles = any(dtype in HANDLES for dtype in graph.output_dtypes(node) or ())
        if len(arrays) < len(inputs) or has_handles or (signature and signature.takes_refs):
            return self._as_before(node, inputs)
        if needs_context:
            return self._run_alone(node, arrays) if inputs else self._as_before(node, inputs)
        return evaluate(node, arrays)

    def _as_before(self, node: Node, inputs: Values) -> Values | None:
        """What cannot be computed by itself, such as a variable's update, must get the shapes that it got."""
        parent = self._bench.specimen
        old = parent.graph.nodes.get(node.name)
        if old is None or (old.op, old.attrs, len(old.inputs)) != (node.op, node.attrs, len(inputs)):
            return None
        for value, was in zip(inputs, map(parent.value, old.inputs), strict=True):
            if getattr(value, "shape", None) != getattr(was, "shape", None):
                return None
        return parent.results.get(node.name, ())

    def _run_alone(self, node: Node, inputs: Sequence[Array]) -> Values:
        build = Builder()
        build.add_functions(self._bench.functions())
        refs = [build.placeholder("in", self._bench.type_of(ref)) for ref in node.inputs]
        ports = build.outputs(build.add(node.replace(name="node", inputs=refs, control_inputs=())))
        interpreter = PlainInterpreter(build.graph(refs, ports or ["node"]), max_iterations=_MAX_ITERATIONS, seed=0)
        return list(interpreter.run(dict(zip(refs, inputs, strict=True))).values())[: len(ports)]

    def _are_fit(self, node: Node, outputs: Values) -> bool:
        bench = self._bench
        for port, value in enumerate(outputs):
            if value is not None:
                fed = bench.feeds.get(make_ref(node.name, port), value)
                if value.size > bench.most_elements or (fed.shape, fed.dtype) != (value.shape, value.dtype):
                    return False
                if value.ndim > _MOST_AXES and value.ndim > getattr(bench.specimen.value(node.name), "ndim", 0):
                    return False
        return not is_refused_by_tensorflow(node, outputs[0] if outputs else None)
