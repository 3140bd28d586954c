"""Edits of functions, and of the nodes that call them."""

from collections.abc import Iterator

from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.attributes import function_refs
from graphdef.ir.bodies import body_results, function_body, make_function
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS, CASES, IFS, WHILES
from graphdef.ir.refs import make_ref, producer, split_ref
from graphdef.testing.shrinking.cases import Case, read_tensors, rewired
from graphdef.testing.shrinking.nodes import bypasses, control_edges, dissolved, without_control_edges

_CHOICES = IFS | CASES


def _bodies(graph: Graph, node: Node) -> dict[str, Graph]:
    """The bodies of the functions that a call, a conditional or a loop runs, if they are plain and sound."""
    if node.op in graph.functions:
        names = [node.op]
    else:
        names = [ref.name for ref in function_refs(node.attrs)] if node.op in CALLS | _CHOICES | WHILES else []
    try:
        bodies = {name: function_body(graph, name) for name in names}
    except GraphError:
        return {}
    return {} if any(graph.functions[name].is_polymorphic for name in names) else bodies


def _arguments(node: Node) -> tuple[str, ...]:
    return node.inputs[1:] if node.op in _CHOICES else node.inputs


def hoisted(case: Case) -> Iterator[Case]:
    """The body of each function as a graph of its own, fed what its caller gives it."""
    for node in case.order:
        for body in _bodies(case.graph, node).values():
            values = [case.value(ref) for ref in _arguments(node)]
            if any(body.dtype_of(ref) in (DType.resource, DType.variant) for ref in body.inputs.values()):
                continue
            copies = [body.nodes[ref].replace(op="Identity") for ref in body_results(body)]
            graph = body.with_nodes(copies).with_io(outputs={copy.name: copy.name for copy in copies})
            feeds = {name: value for name, value in zip(body.inputs, values, strict=False) if value is not None}
            yield Case(graph, feeds).with_graph(graph)


def wrapped(case: Case) -> Case:
    """The graph as the body of a function, with one call for a main graph: the inverse of `hoisted`."""
    graph, build = case.graph, Builder()
    arguments = [build.placeholder(name, graph.dtype_of(ref)) for name, ref in graph.inputs.items()]
    feeds = {ref: case.feeds[name] for ref, name in zip(arguments, graph.inputs, strict=True) if name in case.feeds}
    call = build.op("StatefulPartitionedCall", arguments, f=build.function("function", graph), name="call")
    return Case(build.graph(arguments, build.outputs(call)), feeds)


def function_edits(case: Case) -> Iterator[Case]:
    graph = case.graph
    for node in case.order:
        bodies = _bodies(graph, node)
        for smaller in (*_as_plain_calls(graph, node, bodies), *_trimmed(graph, node, bodies)):
            yield case.with_graph(smaller)
    for function in graph.functions.values():
        for smaller_function in _smaller_functions(graph, function):
            yield case.with_graph(graph.with_functions([smaller_function]))


def _as_plain_calls(graph: Graph, node: Node, bodies: dict[str, Graph]) -> Iterator[Graph]:
    """A conditional or a loop becomes one call of one of its functions; or two of its branches become one."""
    if node.op not in _CHOICES | WHILES:
        return
    for name in bodies:
        yield graph.with_nodes([Node(node.name, name, _arguments(node), node.control_inputs)])
    branches = node.attrs.get("branches", ())
    for index in range(len(branches) if len(branches) > 2 else 0):
        yield graph.with_nodes([node.with_attrs(branches=branches[:index] + branches[index + 1 :])])


def _trimmed(graph: Graph, node: Node, bodies: dict[str, Graph]) -> Iterator[Graph]:
    """The node and its functions without one result that nothing reads, or one argument that no body reads."""
    if not bodies:
        return
    read = {split_ref(ref)[1] for ref in read_tensors(graph, [node.name])}
    unread = [port for port in range(len(graph.output_dtypes(node) or ())) if port not in read]
    if node.op in WHILES:
        pairs: list[tuple[int | None, int | None]] = [(port, port) for port in unread]
    else:
        pairs = [*((None, port) for port in unread), *((index, None) for index in range(len(_arguments(node))))]
    for argument, result in pairs:
        try:
            yield _without_parts(graph, node, bodies, argument, result)
        except GraphError:
            continue


def _without_parts(
    graph: Graph, node: Node, bodies: dict[str, Graph], argument: int | None, result: int | None
) -> Graph:
    def drop(items: tuple[object, ...], index: int | None) -> tuple[object, ...]:
        return tuple(item for position, item in enumerate(items) if position != index)

    functions = []
    for name, body in bodies.items():
        is_test = node.op in WHILES and name == node.attrs["cond"].name
        inputs = {key: ref for index, (key, ref) in enumerate(body.inputs.items()) if index != argument}
        outputs = {key: ref for index, (key, ref) in enumerate(body.outputs.items()) if is_test or index != result}
        smaller = without_dead_nodes(body.with_io(inputs, outputs))
        if sum(other.op == "Placeholder" for other in smaller.node_list) != len(inputs):
            raise GraphError("the argument is needed")
        functions.append(make_function(name, smaller).replace(attrs=graph.functions[name].attrs))
    dropped = {"Tin": argument, "Tout": result, "T": argument, "output_shapes": result}
    attrs = {key: drop(node.attrs[key], index) for key, index in dropped.items() if key in node.attrs}
    skipped = None if argument is None else argument + (node.op in _CHOICES)
    caller = node.replace(inputs=drop(node.inputs, skipped)).with_attrs(**attrs)
    later = [ref for ref in read_tensors(graph, [node.name]) if result is not None and split_ref(ref)[1] > result]
    for ref in sorted(later, key=split_ref):
        graph = rewired(graph, {ref: make_ref(node.name, split_ref(ref)[1] - 1)})
    return graph.with_nodes([caller]).with_functions(functions)


def _smaller_functions(graph: Graph, function: Function) -> Iterator[Function]:
    try:
        body = function_body(graph, function.name)
    except GraphError:
        return
    if function.is_polymorphic:
        return
    moves = [pair for position in range(3) for pair in bypasses(body, position)]
    computed = [ref for ref in read_tensors(body, body.nodes) if not body.nodes[producer(ref)].op.startswith("_")]
    moves += [
        (ref, arg) for ref in computed[::-1] for arg in body.inputs.values() if body.dtype_of(ref) is body.dtype_of(arg)
    ]
    options = [rewired(body, {old: new}) for old, new in moves if old != new]
    options += [without_control_edges(body, [edge]) for edge in control_edges(body)]
    for smaller in (*options, *dissolved(body)):
        yield make_function(function.name, without_dead_nodes(smaller), like=function)
