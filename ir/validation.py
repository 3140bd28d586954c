"""Finding what is structurally wrong with a graph."""

from collections import Counter
from collections.abc import Iterator

import attrs

from graphdef.ir.analysis.order import CycleError, execution_order
from graphdef.ir.attributes import function_refs
from graphdef.ir.bodies import UnknownOutputsError, function_body
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph, require_graph, version_problem
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP, op_names, op_signature
from graphdef.ir.refs import split_ref
from graphdef.ir.tensor import Tensor

# Each suggestion scans every name, so a badly broken graph gets only a few.
_MOST_SUGGESTIONS = 5


@attrs.frozen
class Problem:
    """Something wrong with a graph. `node` and `function` say where, if anywhere, and so does `message`."""

    message: str
    node: str | None = None
    function: str | None = None
    line: int = 0

    def __str__(self) -> str:
        return self.message


def problem_at(graph: Graph, node: Node, what: str, function: str | None = None) -> Problem:
    inside = f" in function {function!r}" if function else ""
    return Problem(f"{graph.describe(node)}{inside}: {what}", node.name, function, node.line)


def validate(graph: Graph, *, allow_unknown_ops: bool = False) -> list[Problem]:
    """Every structural problem of the graph and its functions. An empty list means that it is valid."""
    require_graph(graph)
    problems = list(_Checker(graph, None, allow_unknown_ops).problems())
    if too_new := version_problem(graph):
        problems.insert(0, Problem(too_new))
    for name, count in Counter(function.name for function in graph.library.function_list).items():
        if count > 1:
            problems.append(Problem(f"{count} functions are named {name!r}", function=name))
        if op_signature(name) is not None:
            problems.append(Problem(f"function {name!r} has the name of an op", function=name))
    for row in (*graph.library.gradients, *graph.library.registered_gradients):
        if row.gradient not in graph.functions:
            problems.append(Problem(f"the gradient of {row.target!r} is {row.gradient!r}, which the library lacks"))
    for name, body in _bodies(graph, problems, allow_unknown_ops):
        problems += _Checker(body, name, allow_unknown_ops).problems()
    return list(dict.fromkeys(problems))


def _bodies(graph: Graph, problems: list[Problem], allow_unknown_ops: bool) -> Iterator[tuple[str, Graph]]:
    """Each function's body; for a polymorphic function, its body for the first call that is found."""
    pending = [(name, function.signature.defaults) for name, function in graph.functions.items()]
    pending = [call for call in pending if not graph.functions[call[0]].is_polymorphic]
    seen = {name for name, _ in pending}

    def add_calls(caller: Graph) -> None:
        for node in caller.node_list if len(seen) < len(graph.functions) else ():
            for name, values in [(node.op, node.attrs), *((r.name, r.attrs) for r in function_refs(node.attrs))]:
                if name in graph.functions and name not in seen:
                    seen.add(name)
                    pending.append((name, values))

    add_calls(graph)
    for name, values in pending:
        try:
            body = function_body(graph, name, values)
        except GraphError as error:
            if not (allow_unknown_ops and isinstance(error, UnknownOutputsError)):
                problems.append(Problem(str(error), function=name))
        else:
            add_calls(body)
            yield name, body


class _Checker:
    def __init__(self, graph: Graph, function: str | None, allow_unknown_ops: bool) -> None:
        self.graph, self.function, self.allow_unknown_ops = graph, function, allow_unknown_ops
        self.suggestions = _MOST_SUGGESTIONS
        self.checked: dict[object, tuple[list[str], tuple[DType, ...] | None, tuple[DType, ...] | None]] = {}

    def problems(self) -> Iterator[Problem]:
        graph = self.graph
        seen: set[str] = set()
        for node in graph.node_list:
            if node.name in seen:
                yield self._at(node, "an earlier node has the same name")
            seen.add(node.name)
            yield from (self._at(node, what) for what in self._node_problems(node))
        cycles: list[list[str]] = []
        execution_order(graph.nodes, cycles)
        for cycle in cycles:
            yield self._at(graph.nodes[cycle[0]], f"{CycleError(cycle)}, and it is not a loop")
        for role, names in ("input", graph.inputs.values()), ("output", graph.outputs.values()), ("init", graph.init):
            for name in names:
                node_name, port = split_ref(name)
                dtypes = self._types(graph.nodes[node_name])[2] if node_name in graph.nodes else ()
                if node_name not in graph.nodes or (port and dtypes is not None and port >= len(dtypes)):
                    yield Problem(f"the {role} {name!r} is not in the graph", node_name, self.function)

    def _at(self, node: Node, what: str) -> Problem:
        if self.function and node.op in (RESULT_OP, EFFECTS_OP):
            return Problem(f"a result of function {self.function!r}: {what}", None, self.function)
        return problem_at(self.graph, node, what, self.function)

    def _suggest(self, name: str, *, is_op: bool = False) -> str:
        self.suggestions -= 1
        if self.suggestions < 0:
            return ""
        return did_you_mean(name, [*op_names(), *self.graph.functions] if is_op else self.graph.nodes)

    def _types(self, node: Node) -> tuple[list[str], tuple[DType, ...] | None, tuple[DType, ...] | None]:
        """The objections to a node's attributes, and the types of its inputs and outputs if they can be told."""
        key = (node.op, id(node.attrs))
        if key not in self.checked:
            signature, values = self.graph.signature(node), self.graph.attrs_of(node)
            objections = signature.objections(values) if signature else []
            types = None, None
            try:
                self.checked[key] = (
                    (objections, signature.input_dtypes(values), signature.output_dtypes(values))
                    if signature
                    else (objections, *types)
                )
            except GraphError as error:
                self.checked[key] = (objections or [str(error)], *types)
        return self.checked[key]

    def _lacks_reference(self, node: Node, index: int) -> bool:
        graph, signature = self.graph, self.graph.signature(node)
        if signature is None or not signature.takes_refs or not signature.ref_inputs(graph.attrs_of(node))[index]:
            return False
        name, port = split_ref(node.inputs[index])
        source = graph.signature(graph.nodes[name])
        return source is not None and not source.ref_outputs(graph.attrs_of(graph.nodes[name]))[port]

    def _node_problems(self, node: Node) -> Iterator[str]:
        graph = self.graph
        if not node.name or ":" in node.name or node.name[0] == "^":
            yield "that is not a name that a node can have"
        if graph.signature(node) is None and not self.allow_unknown_ops:
            yield f"its op is not one of TensorFlow's and not a function.{self._suggest(node.op, is_op=True)}"
        objections, wanted, _ = self._types(node)
        yield from objections
        if wanted is not None and len(wanted) != len(node.inputs):
            yield f"it takes {len(wanted)} inputs, but has {len(node.inputs)}"
            wanted = None
        for index, ref in enumerate(node.inputs):
            name, port = split_ref(ref)
            if name not in graph.nodes:
                yield f"it reads {ref!r}, but no node has that name.{self._suggest(name)}"
                continue
            given = self._types(graph.nodes[name])[2]
            if given is not None and port >= len(given):
                yield f"it reads {ref!r}, but that node has {len(given)} outputs"
            elif given is not None and wanted is not None and given[port] != wanted[index]:
                yield f"input {index} must be {wanted[index]}, but {ref!r} is {given[port]}"
            elif given is not None and wanted is not None and self._lacks_reference(node, index):
                yield (
                    f"input {index} must be a reference ({wanted[index]}_ref), but {ref!r} is a value, as when a "
                    "variable was frozen while something still writes it. Leave that part out with `edit --fix` or "
                    "--output, or freeze the model again from its checkpoint."
                )
        for name in node.control_inputs:
            if name not in graph.nodes:
                yield f"it waits for {name!r}, but no node has that name.{self._suggest(name)}"
        if node.spelling and any(name[:1] == "^" for name in node.spelling[: len(node.inputs)]):
            yield "a control input comes before a data input"
        for callee in function_refs(node.attrs):
            if callee.name and graph.library.signature(callee.name) is None:
                yield f"it names function {callee.name!r}, which the library lacks"
        value = node.attrs.get("value")
        if node.op == "Const" and isinstance(value, Tensor) and not objections:
            yield from _constant_problems(value, node.attrs["dtype"])


def _constant_problems(value: Tensor, dtype: DType) -> Iterator[str]:
    if value.dtype != dtype:
        yield f"its dtype is {dtype}, but its value is {value.dtype}"
    try:
        # Only stored bytes can disagree with the shape; a filled tensor need not be expanded to be checked.
        _ = value.array if value.content and value.dtype is not DType.bfloat16 else value.shape
    except GraphError as error:
        yield str(error)
