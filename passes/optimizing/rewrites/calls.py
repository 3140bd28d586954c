"""Putting a function's body in the place of a call."""

import graphlib
from collections import Counter
from contextlib import suppress

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import STRAY_EFFECTS, body_effects, body_results, function_body, runs_stray_effects
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Library
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP, op_signature
from graphdef.ir.ops.traits import CALLS, ENTERS, SWITCHES
from graphdef.ir.refs import Ref
from graphdef.ir.rewiring import renamed_ref
from graphdef.passes.rewriting import Each, Op, Rewriter, Var, rule
from graphdef.passes.rewriting.kinds import NOTES
from graphdef.passes.rewriting.plain_calls import runs_like_a_plain_call

# A function that is called from several places is copied only if the extra copies come to no more nodes than this.
_MOST_COPIED_NODES = 2000
KEEP_CALL_ATTRS = ("_noinline", "_XlaMustCompile")


@rule(Op(lambda op: op in CALLS or op_signature(op) is None, Each(Var("arguments")), name="call"), stateful=True)
def inline_call(build: Rewriter, call: Node, arguments: list[Ref]) -> list[Ref] | None:
    callee = call.attrs["f"] if call.op in CALLS else FunctionRef(call.op, call.attrs)
    if any(call.attrs.get(key) is True for key in KEEP_CALL_ATTRS) or not _is_worth_inlining(build, callee.name):
        return None
    if (inline_call, callee) not in build.memo:
        build.memo[inline_call, callee] = _movable_body(build.source, callee)
    body = build.memo[inline_call, callee]
    if body is None or not _fits(build, call, body) or not runs_like_a_plain_call(build, body):
        return None
    # A call that is just named after its op, as in every TensorFlow 2 export, would be a scope that says nothing.
    under_root = call.name.rstrip("_0123456789") not in CALLS
    names = {name: build.unique_name(name, under_root=under_root) for name in body.nodes}
    given = dict(zip(body.inputs.values(), arguments, strict=True))
    for node in execution_order(body.nodes):
        build.add(_moved(node, names, given.get(node.name)))
    for name in body_effects(body):
        if name != body.outputs.get(STRAY_EFFECTS) or runs_stray_effects(call):
            build.wait_for(names[name])
    return [names[ref] for ref in body_results(body)]


def _is_worth_inlining(build: Rewriter, name: str) -> bool:
    """Whether a function leads to no recursion, allows inlining, and would not swell the graph."""
    graph, library = build.source, build.source.library
    if _survey not in library._memo:
        library._memo[_survey] = _survey(library)
    sizes, calls_in_functions = library._memo[_survey]
    if name not in sizes or any(graph.functions[name].attrs.get(key) is True for key in KEEP_CALL_ATTRS):
        return False
    if _survey not in build.memo:
        is_body = any(node.op in (RESULT_OP, EFFECTS_OP) for node in graph.node_list)  # Its calls are counted already.
        build.memo[_survey] = Counter(c for node in (() if is_body else graph.node_list) for c in library.callees(node))
    copies = calls_in_functions[name] + build.memo[_survey][name] - 1
    return bool(copies * sizes[name] <= _MOST_COPIED_NODES)


def _survey(library: Library) -> tuple[dict[str, int], Counter[str]]:
    """The size, with all that it calls, of each function that leads to no recursion; and how often each is called."""
    callees = {name: [c for n in f.node_list for c in library.callees(n)] for name, f in library.functions.items()}
    sizes: dict[str, int] = {}
    sorter = graphlib.TopologicalSorter(callees)
    with suppress(graphlib.CycleError):  # It still gives the functions that no cycle blocks.
        sorter.prepare()
    while ready := sorter.get_ready():
        for name in ready:
            size = len(library.functions[name].node_list) + sum(sizes[callee] for callee in callees[name])
            sizes[name] = min(size, _MOST_COPIED_NODES + 1)
        sorter.done(*ready)
    return sizes, Counter(name for names in callees.values() for name in names)


def _movable_body(graph: Graph, callee: FunctionRef) -> Graph | None:
    """The body, if it is sound and would mean the same among the caller's nodes."""
    try:
        body = function_body(graph, callee.name, callee.attrs)
        execution_order(body.nodes)
    except GraphError:
        return None
    ops = {node.op for node in body.node_list}
    # A ControlTrigger would run even where the call is in a branch not taken.
    if not ops.isdisjoint({*ENTERS, "ControlTrigger"}) or any(body.signature(node) is None for node in body.node_list):
        return None
    stateful = [
        node for node in body.node_list if node.op not in (RESULT_OP, EFFECTS_OP) and body.library.is_stateful(node)
    ]
    # A call returns even if one of its effects is in a branch not taken. Waiting for that one would not.
    if stateful and not ops.isdisjoint(SWITCHES):
        return None
    return None if any(owns_state(body, node) for node in stateful) else body


def owns_state(body: Graph, node: Node) -> bool:
    """Whether the node has a random stream or a resource to itself, which a copy of it would not share."""
    attrs = body.attrs_of(node)
    is_own = "seed" in attrs or attrs.get("shared_name") == b""
    return is_own and node.op not in body.functions and body.library.is_stateful(node)


def _fits(build: Rewriter, call: Node, body: Graph) -> bool:
    taken = [body.dtype_of(ref) for ref in body.inputs.values()]
    given = [body.dtype_of(ref) for ref in body_results(body)]
    return taken == list(map(build.dtype_of, call.inputs)) and given == list(
        map(build.dtype_of, build.outputs(call.name))
    )


def _moved(node: Node, names: dict[str, str], argument: Ref | None) -> Node:
    if argument is not None:
        return Node(names[node.name], "Identity", (argument,), attrs=FrozenDict(T=node.attrs["dtype"]))
    inputs = tuple(renamed_ref(ref, names) for ref in node.inputs)
    controls = tuple(names[name] for name in node.control_inputs)
    attrs = node.attrs
    if not NOTES.isdisjoint(attrs):
        attrs = FrozenDict({key: value for key, value in attrs.items() if key not in NOTES})
    op = {RESULT_OP: "Identity", EFFECTS_OP: "NoOp"}.get(node.op, node.op)
    return Node(names[node.name], op, inputs, controls, node.device, attrs, origin=node.origin)


RULES = (inline_call,)
