"""The graph that TensorFlow runs, with the same edges as its own lowering makes."""

from collections.abc import Sequence
from typing import Any

from graphdef.ir.analysis.frames import nodes_in_loops
from graphdef.ir.analysis.lowering import LOWER_CALL, is_call, is_lowered, may_be_lowered
from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import CONTROL_RET, body_results, function_body, make_function
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import CALLS, WHILES
from graphdef.ir.refs import Ref, make_ref, producer
from graphdef.ir.rewiring import renamed_ref

# A recursive function would be inlined for ever. Past these, a call stays a call.
_MOST_ROUNDS = 24
_MOST_NODES = 200_000


def lowered(graph: Graph, *, inline_calls: bool = False) -> Graph:
    """The graph with each node that asks for it taken apart, and with `inline_calls` each call too.

    TensorFlow does the same to the function of a PartitionedCall that stays, but not to any other function.
    """
    copies: dict[FunctionRef, FunctionRef] = {}
    pending: list[FunctionRef] = []
    names = NameUniquer(taken=graph.functions)

    def with_lowered_callee(node: Node) -> Node:
        callee = node.attrs["f"]
        if callee not in copies and len(copies) < _MOST_NODES // 100:
            copies[callee] = FunctionRef(names.unique(f"{callee.name}_lowered"))
            pending.append(callee)
        return node.with_attrs(f=copies.get(callee, callee))

    def lower(scope: Graph) -> Graph:
        scope = _lowered_nodes(scope, inline_calls)
        return scope.with_nodes([with_lowered_callee(node) for node in scope.node_list if node.op in CALLS])

    main = lower(graph.with_io(graph.inputs, graph.outputs, graph.init))
    bodies = [(callee, lower(function_body(graph, callee.name, callee.attrs))) for callee in pending]
    # A body may call a copy, whose signature must be known by the time that the body is spelt.
    stand_ins = [make_function(copies[ref].name, function_body(graph, ref.name, ref.attrs)) for ref in pending]
    library = graph.with_functions(stand_ins).library
    return main.with_functions(make_function(copies[ref].name, body.replace(library=library)) for ref, body in bodies)


def _lowered_nodes(graph: Graph, inline_calls: bool) -> Graph:
    kept = {*map(producer, graph.inputs.values()), *_unanchored_calls(graph)}
    for _ in range(_MOST_ROUNDS):
        chosen = [
            node
            for node in graph.node_list
            if may_be_lowered(node, graph.library) and (inline_calls or is_lowered(node)) and node.name not in kept
        ]
        if not chosen or len(graph.node_list) > _MOST_NODES:
            break
        graph = without_dead_nodes(_Round(graph, kept).take_apart(chosen))
    return graph


def _unanchored_calls(graph: Graph) -> list[str]:
    """Calls in a loop of Switches that wait for nothing. Inlined, their constants would lie outside the loop."""
    calls = [node.name for node in graph.node_list if is_call(node, graph.library) and not node.control_inputs]
    return list(nodes_in_loops(graph).intersection(calls)) if calls else []


class _Round:
    """Takes some nodes apart. The calls and the control flow that this brings out wait for the next round."""

    def __init__(self, graph: Graph, kept: set[str]) -> None:
        self._graph, self._kept, self._names = graph, kept, NameUniquer(taken=graph.nodes)
        self._nodes: dict[str, Node] = {}
        self._owner = ""

    def take_apart(self, chosen: Sequence[Node]) -> Graph:
        graph, by_name = self._graph, {node.name: node for node in chosen}
        tensors: dict[Ref, Ref] = {}
        waits: dict[str, str] = {}
        for node in graph.node_list:
            if node.name not in by_name:
                self._nodes[node.name] = node
                continue
            self._owner = node.name
            lower = self._call if is_call(node, graph.library) else self._loop if node.op in WHILES else self._choice
            results, done = lower(node)
            tensors |= {make_ref(node.name, port): ref for port, ref in enumerate(results)}
            waits[node.name] = done
            # Only a fetch reaches this node, which keeps the name and needs everything.
            whole = ("IdentityN", {"T": graph.output_dtypes(node)}) if results else ("NoOp", {})
            self._nodes[node.name] = Node(node.name, whole[0], results, (done,), attrs=whole[1])

        def rewired(node: Node) -> Node:
            if waits.keys().isdisjoint(node.predecessors):
                return node
            inputs = [tensors.get(ref, ref) for ref in node.inputs]
            return node.replace(inputs=inputs, control_inputs=[waits.get(name, name) for name in node.control_inputs])

        return graph.replace(node_list=list(map(rewired, self._nodes.values())))

    def _add(self, op: str, inputs: Sequence[Ref] = (), after: Sequence[str] = (), /, **attrs: Any) -> str:
        name = self._names.unique(f"{self._owner}/{op}")
        self._nodes[name] = Node(name, op, inputs, after, attrs=attrs)
        return name

    def _add_call(self, function: FunctionRef, arguments: Sequence[Ref], pivot: str) -> str:
        return self._add(function.name, arguments, [pivot], **function.attrs, **{LOWER_CALL: True})

    def _call(self, call: Node) -> tuple[list[Ref], str]:
        """Gives what stands for the node's outputs, and what stands for it on a control edge."""
        callee = call.attrs["f"] if call.op in CALLS else FunctionRef(call.op, call.attrs)
        body = function_body(self._graph, callee.name, callee.attrs)
        start = [self._add("NoOp", (), call.control_inputs)] if call.control_inputs else []
        names = {name: self._names.unique(f"{call.name}/{name}") for name in body.nodes}
        self._kept.update(names[name] for name in _unanchored_calls(body))
        arguments = dict(zip(body.inputs.values(), call.inputs, strict=True))
        for node in body.node_list:
            op, attrs = {RESULT_OP: "Identity", EFFECTS_OP: "NoOp"}.get(node.op, node.op), dict(node.attrs)
            inputs = [renamed_ref(ref, names) for ref in node.inputs]
            controls = [names[name] for name in node.control_inputs]
            if not controls and (not inputs or is_call(node, body.library)):
                controls = start
            if node.name in arguments:
                op, inputs, attrs = "Identity", [arguments[node.name]], {"T": attrs["dtype"]}
            elif isinstance(attrs.get("frame_name"), bytes):
                attrs["frame_name"] += f"/{call.name}".encode()
            self._nodes[names[node.name]] = Node(names[node.name], op, inputs, controls, attrs=attrs)
        results = [names[ref] for ref in body_results(body)]
        if call.op in CALLS or is_lowered(call):
            awaited = [names[body.outputs[CONTROL_RET]]] if CONTROL_RET in body.outputs else []
        else:
            awaited = results
        return results, self._add("NoOp", (), awaited or start)

    def _choice(self, node: Node) -> tuple[list[Ref], str]:
        choice, *arguments = node.inputs
        choice_type = node.attrs.get("Tcond", DType.int32)
        if "branches" in node.attrs:
            functions = node.attrs["branches"]
            op, count = "_SwitchN", {"num_outs": len(functions)}
        else:
            functions, op, count = (node.attrs["else_branch"], node.attrs["then_branch"]), "Switch", {}
            choice, choice_type = self._add("ToBool", [choice], T=choice_type), DType.bool
        chooser = self._add(op, [choice, choice], node.control_inputs, T=choice_type, **count)
        typed = zip(arguments, node.attrs["Tin"], strict=True)
        switches = [self._add(op, [ref, choice], T=dtype, **count) for ref, dtype in typed]
        pivots, calls = [], []
        for port, function in enumerate(functions):
            pivots.append(self._add("Identity", [make_ref(chooser, port)], T=choice_type))
            calls.append(self._add_call(function, [make_ref(switch, port) for switch in switches], pivots[-1]))
        results = [
            self._add("Merge", [make_ref(call, port) for call in calls], T=dtype, N=len(calls))
            for port, dtype in enumerate(node.attrs["Tout"])
        ]
        return results, self._add("Merge", pivots, calls, T=choice_type, N=len(pivots))

    def _loop(self, node: Node) -> tuple[list[Ref], str]:
        dtypes, frame = node.attrs["T"], self._names.unique(f"{node.name}/frame").encode()
        cond, body = node.attrs["cond"], node.attrs["body"]
        carried = [port for port in range(len(dtypes)) if not self._is_invariant_handle(body, dtypes, port)]
        values = [
            self._add("Enter", [ref], node.control_inputs, T=dtype, frame_name=frame, is_constant=port not in carried)
            for port, (ref, dtype) in enumerate(zip(node.inputs, dtypes, strict=True))
        ]
        merges = {port: self._add("Merge", [values[port]], T=dtypes[port], N=2) for port in carried}
        verdict = self._add_call(cond, [merges.get(port, ref) for port, ref in enumerate(values)], merges[carried[0]])
        test = function_body(self._graph, cond.name, cond.attrs)
        goes_on = self._add("LoopCond", [self._add("ToBool", [verdict], T=test.dtype_of(body_results(test)[0]))])
        switches = {port: self._add("Switch", [merges[port], goes_on], T=dtypes[port]) for port in carried}
        for port, switch in switches.items():
            values[port] = make_ref(switch, 1)
        turn = self._add_call(body, values, self._add("Identity", [values[carried[0]]], T=dtypes[carried[0]]))
        for port, name in merges.items():
            back = self._add("NextIteration", [make_ref(turn, port)], [turn], T=dtypes[port])
            self._nodes[name] = self._nodes[name].replace(inputs=(*self._nodes[name].inputs, back))
        results = [
            self._add("Exit", [switches[port]], T=dtype) if port in switches else self._add("Identity", [ref], T=dtype)
            for port, (ref, dtype) in enumerate(zip(node.inputs, dtypes, strict=True))
        ]
        return results, self._add("NoOp", (), [results[port] for port in carried])

    def _is_invariant_handle(self, function: FunctionRef, dtypes: Sequence[DType], port: int) -> bool:
        """A resource that the body gives back as it came goes round the loop, not through it."""
        if dtypes[port] is not DType.resource or all(dtype is DType.resource for dtype in dtypes):
            return False
        body = function_body(self._graph, function.name, function.attrs)
        return body.nodes[body_results(body)[port]].inputs[0] == list(body.inputs.values())[port]
