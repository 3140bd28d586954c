"""Running a graph on symbols, through its calls and branches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from graphdef.interp.kernels.defined import by_definition
from graphdef.interp.registry import KERNELS
from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import CONTROL_RET, STRAY_EFFECTS, body_results, function_body, runs_stray_effects
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import Effect
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP, registered_signatures
from graphdef.ir.ops.traits import CALLS, CASES, CHECKS, IDENTITIES, IFS, IN_PLACE_OPS, ROUTING
from graphdef.ir.refs import Ref, split_ref
from graphdef.testing.proving.budget import NoProofError
from graphdef.testing.proving.extents import SCALAR
from graphdef.testing.proving.hazards import Guards, Mask
from graphdef.testing.proving.operations import Operations
from graphdef.testing.proving.terms import Symbolic

_MOST_NESTED_CALLS = 50
_NEVER: Guards = frozenset([(0, True), (0, False)])


class Flow(NamedTuple):
    """What an edge carries: a value unless it is a control edge, the hazards before it, and when it is live."""

    value: Symbolic | None
    met: Mask = 0
    guards: Guards = frozenset()


Visitor: TypeAlias = Callable[[Ref, Flow], Flow]


class Execution:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._depth = 0

    def run(
        self, graph: Graph, fed: Mapping[Ref, Flow], fetches: Sequence[Ref], start: Flow, visit: Visitor | None = None
    ) -> list[Flow]:
        """`start` is what every node waits for. `visit` may put another flow in the place of a node's first output."""
        needed = ancestors(graph.nodes, [ref for ref in fetches if ref not in fed], fed)
        outputs: dict[str, list[Flow]] = {}
        finished: dict[str, Flow] = {}
        jumps = {*ROUTING, "ControlTrigger"} - {"Switch", "Merge"}

        def read(ref: Ref) -> Flow:
            name, port = split_ref(ref)
            if ref not in fed and port >= max(len(outputs.get(name, ())), name in outputs):
                raise NoProofError(f"there is no tensor {ref!r:.200}")
            return fed[ref] if ref in fed else outputs[name][port] if outputs[name] else finished[name]

        for node in execution_order({name: node for name, node in graph.nodes.items() if name in needed}):
            self._operations.terms.budget.spend(20)
            if node.op in jumps:
                raise NoProofError(f"{graph.describe(node)} is part of a loop or a jump, which a proof cannot follow")
            if node.name in fed and node.op == "Placeholder" and not node.control_inputs:
                outputs[node.name], finished[node.name] = [], fed[node.name]._replace(value=None)
                continue
            if not all(name in finished for name in node.control_inputs):
                raise NoProofError(f"{graph.describe(node)} waits for a node that is missing")
            inputs, controls = list(map(read, node.inputs)), [finished[name] for name in node.control_inputs]
            flows, finished[node.name] = self._node(graph, node, inputs, _joined([start, *controls]), start)
            if visit is not None and flows:
                flows[0] = visit(node.name, flows[0])
            outputs[node.name] = flows
        return list(map(read, fetches))

    def _node(self, graph: Graph, node: Node, inputs: list[Flow], waited: Flow, start: Flow) -> tuple[list[Flow], Flow]:
        """The node's outputs, and what a control edge from it carries."""
        operations, where = self._operations, graph.describe(node)
        operations.where = where
        _require_known(graph, node, where)
        is_call = _callee(graph, node) is not None
        if node.op == "Merge" and not is_call:
            return self._merge(node, inputs)
        done = _joined([waited, *inputs])
        dtypes = graph.output_dtypes(node) or ()
        if done.guards == _NEVER:
            return [done] * len(dtypes), done
        args = _checked_values(graph, node, inputs, where)
        if node.op in (RESULT_OP, EFFECTS_OP):
            return [done._replace(value=arg) for arg in args], done
        if node.op == "Switch" and not is_call:
            return [_guarded(done, args[1], side, where)._replace(value=args[0]) for side in (False, True)], done
        if is_call or node.op in IFS or node.op in CASES:
            # Inlined, some of a call's results may be live where others are dead.
            if done.guards != start.guards:
                raise NoProofError(f"{where} calls a function between a Switch and a Merge")
            if (found := self._functional(graph, node, inputs, waited, done)) is not None:
                if [flow.value and flow.value.dtype for flow in found[0]] != list(dtypes):
                    raise NoProofError(f"{where} does not fit its function")
                return found
        effects = graph.library.effects(node)
        is_followed = node.op in CHECKS or (node.op in IDENTITIES and effects is Effect.PINNED)
        if (effects and not is_followed) or node.op in IN_PLACE_OPS:
            raise NoProofError(f"{where} has state, draws random numbers or has an effect")
        operations.met, operations.guards, operations.where = done.met, done.guards, where
        results = operations.apply(graph, node, args)
        done = done._replace(met=operations.met)
        return [done._replace(value=result) for result in results], done

    def _functional(
        self, graph: Graph, node: Node, inputs: list[Flow], waited: Flow, done: Flow
    ) -> tuple[list[Flow], Flow] | None:
        attrs = graph.attrs_of(node)
        if (callee := _callee(graph, node)) is not None:
            return self._call(graph, node, callee, inputs, waited, done)
        chooser, waited = inputs[0].value, _joined([waited, inputs[0]])
        if chooser is None or chooser.extent != SCALAR or (node.op in IFS and chooser.dtype is not DType.bool):
            return None
        branches = [attrs["else_branch"], attrs["then_branch"]] if node.op in IFS else attrs["branches"]
        if chooser.array is not None and branches:
            index = int(chooser.array)
            return self._call(
                graph, node, branches[index if 0 <= index < len(branches) else -1], inputs[1:], waited, done
            )
        if node.op not in IFS:
            return None
        sides = []
        for side, branch in zip((False, True), branches, strict=True):
            entered = _guarded(waited, chooser, side, "")
            if entered.guards == _NEVER:
                return self._call(graph, node, branches[not side], inputs[1:], waited, done)
            sides.append(self._call(graph, node, branch, inputs[1:], entered, done))
        (otherwise, first), (then, second) = sides
        results = [self._selected(chooser, *pair, done.guards) for pair in zip(then, otherwise, strict=True)]
        flows = [flow for flow in results if flow is not None]
        return (flows, done._replace(met=first.met | second.met)) if len(flows) == len(results) else None

    def _call(
        self, graph: Graph, node: Node, callee: FunctionRef, inputs: list[Flow], waited: Flow, done: Flow
    ) -> tuple[list[Flow], Flow]:
        body = function_body(graph, callee.name, callee.attrs)
        if self._depth == _MOST_NESTED_CALLS:
            raise NoProofError(f"{graph.describe(node)} is recursive, or nested too deeply")
        if [flow.value and flow.value.dtype for flow in inputs] != list(map(body.dtype_of, body.inputs.values())):
            raise NoProofError(f"{graph.describe(node)} does not fit its function")
        effects = [key for key in (CONTROL_RET, STRAY_EFFECTS) if key in body.outputs]
        results, fed = body_results(body), dict(zip(body.inputs.values(), inputs, strict=True))
        self._depth += 1
        flows = self.run(body, fed, [*results, *(body.outputs[key] for key in effects)], waited)
        self._depth -= 1
        if any(flow.guards != waited.guards for flow in flows):
            raise NoProofError(f"a result of {graph.describe(node)} may be dead")
        hazards, always = self._operations.hazards, waited.met
        for key, flow in zip(effects, flows[len(results) :], strict=True):
            if key == CONTROL_RET:
                always |= flow.met
            elif runs_stray_effects(node):
                always |= hazards.unless_inlined(flow.met)
        flows = flows[: len(results)]
        always |= hazards.unless_inlined(_joined([done, *flows]).met)
        return [flow._replace(met=flow.met | always) for flow in flows], done._replace(met=always | done.met)

    def _merge(self, node: Node, inputs: list[Flow]) -> tuple[list[Flow], Flow]:
        terms, met = self._operations.terms, _joined(inputs).met
        live = [(index, flow) for index, flow in enumerate(inputs) if flow.guards != _NEVER]
        sides = [
            [flow._replace(met=met), Flow(terms.constant(np.array(index, np.int32), DType.int32), met, flow.guards)]
            for index, flow in live
        ]
        flows: list[Flow | None] = [None]
        if len(live) < 2:
            flows = [*sides[0]] if live else [Flow(None, met, _NEVER)] * 2
        elif len(live) == 2:
            first, second = (flow.guards for _, flow in live)
            if len(first - second) == 1 and {(term, not side) for term, side in first - second} == second - first:
                ((term, side),) = first - second
                pairs = zip(*(sides if side else sides[::-1]), strict=True)
                flows = [self._selected(Symbolic(term, DType.bool, SCALAR), a, b, first & second) for a, b in pairs]
        merged = [flow for flow in flows if flow is not None]
        if len(merged) != 2 or node.control_inputs:
            raise NoProofError(f"{self._operations.where} does not just join two sides of one shape")
        return merged, merged[0]._replace(value=None)

    def _selected(self, predicate: Symbolic, then: Flow, otherwise: Flow, guards: Guards) -> Flow | None:
        first, second = then.value, otherwise.value
        if first is None or second is None or first.extent != second.extent or first.dtype is not second.dtype:
            return None
        value = self._operations.elementwise.apply("SelectV2", [predicate, first, second])
        return Flow(value, then.met | otherwise.met, guards)


def _joined(flows: Iterable[Flow]) -> Flow:
    met, guards = 0, frozenset[tuple[int, bool]]()
    for flow in flows:
        met |= flow.met
        guards |= flow.guards
    return Flow(None, met, _NEVER if any((term, not side) in guards for term, side in guards) else guards)


def _guarded(flow: Flow, predicate: Symbolic, side: bool, where: str) -> Flow:
    if predicate.extent != SCALAR:
        raise NoProofError(f"the predicate of {where} is not known to be a scalar")
    if predicate.array is not None:
        return flow if bool(predicate.array) == side else flow._replace(guards=_NEVER)
    return _joined([flow, Flow(None, 0, frozenset([(predicate.term, side)]))])


def _callee(graph: Graph, node: Node) -> FunctionRef | None:
    """The function that a node calls, or the definition of a user's op that has no kernel of its own."""
    if node.op in graph.functions or KERNELS.get(node.op) is by_definition:
        return FunctionRef(node.op, node.attrs)
    return node.attrs.get("f") if node.op in CALLS else None


def _require_known(graph: Graph, node: Node, where: str) -> None:
    op = node.op
    if op in graph.functions or op in (RESULT_OP, EFFECTS_OP, "Switch", "Merge"):
        return
    if op == "Placeholder":
        raise NoProofError(f"{where} is needed, but is not one of the inputs")
    if graph.signature(node) is None or KERNELS.get(op) is None:
        raise NoProofError(f"the op of {where} has no signature or no kernel")
    if op not in registered_signatures and not KERNELS.is_built_in(op):
        raise NoProofError(f"the kernel of {where} has been replaced")


def _checked_values(graph: Graph, node: Node, inputs: list[Flow], where: str) -> list[Symbolic]:
    signature, attrs = graph.signature(node), graph.attrs_of(node)
    values = [flow.value for flow in inputs if flow.value is not None]
    assert signature is not None
    given = tuple(flow.value and flow.value.dtype for flow in inputs)
    if signature.objections(attrs) or given != signature.input_dtypes(attrs):
        raise NoProofError(f"the inputs or attributes of {where} do not suit its op")
    return values
