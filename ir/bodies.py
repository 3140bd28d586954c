"""Function bodies as ordinary graphs, and back. Only this file reads and writes "node:arg:index"."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import evolve

from graphdef.ir.analysis.lowering import is_lowered
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.attributes import AttrPlaceholder, Attrs, map_attr_leaves
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.frozen import EMPTY, FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function, Library
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import CALLS, DEFINED
from graphdef.ir.refs import Ref, make_ref, producer, split_ref, to_ref
from graphdef.ir.shape import Shape
from graphdef.ir.signature import Arg, Signature

# Keys of a body's outputs that are run for their effects: the function's `control_ret`, and stateful nodes that
# nothing needs, which some callers run all the same (see `runs_stray_effects`).
CONTROL_RET = "^control_ret"
STRAY_EFFECTS = "^stray"

# For each op that a user has defined by a graph, its body for a node's attributes.
definitions: dict[str, Callable[[Attrs], Graph]] = {}


class UnknownOutputsError(GraphError):
    """A function that may well be sound, but reads several named outputs of an op whose signature we lack."""


def function_body(graph: Graph, name: str, attrs: Mapping[str, Any] = EMPTY) -> Graph:
    """The body of a function of `graph` as a graph, for a call with these attributes.

    Its inputs are Placeholders, one for each tensor that the function takes, in order. Its outputs are `_Result`
    nodes in order, then any `_Effects` nodes, whose keys start with "^". Passes leave both kinds alone.
    """
    function = graph.functions.get(name)
    if function is None and name in DEFINED:
        return definitions[name](FrozenDict(attrs))
    if function is None:
        raise GraphError(f"the library has no function {name!r}.{did_you_mean(name, graph.functions)}")
    specs = function.signature.attr_specs
    values = function.signature.with_defaults(FrozenDict({k: v for k, v in attrs.items() if k in specs}))
    memo, key = graph.library._memo, (name, values, graph.versions, graph.source)
    if key not in memo:
        try:
            memo[key] = _BodyReader(graph, function, values).read()
        except GraphError as error:
            raise type(error)(f"function {name!r}: {error}") from None
    body: Graph = memo[key]
    return body


def body_results(body: Graph) -> list[Ref]:
    """The outputs of a function body that are values, in order."""
    return [to_ref(ref) for key, ref in body.outputs.items() if not key.startswith("^")]


def body_effects(body: Graph) -> list[str]:
    """The outputs of a function body that are run for their effects."""
    return [name for key, name in body.outputs.items() if key.startswith("^")]


def runs_stray_effects(caller: Node) -> bool:
    """Whether the functions that a node calls run their `STRAY_EFFECTS`. TensorFlow prunes those where it inlines."""
    return not (is_lowered(caller) or caller.op in CALLS)


class _BodyReader:
    def __init__(self, graph: Graph, function: Function, values: Attrs) -> None:
        self.graph, self.function, self.values = graph, function, values
        self.names = NameUniquer(taken=function.nodes)
        self.nodes = {node.name: self._specialize(node) for node in function.node_list}
        self.arguments: dict[str, list[Ref]] = {}
        self.lists: dict[tuple[str, str], list[Ref]] = {}  # Of outputs, which may each be read thousands of times.

    def read(self) -> Graph:
        function = self.function
        if len(self.nodes) != len(function.node_list):
            ((name, count),) = Counter(node.name for node in function.node_list).most_common(1)
            raise GraphError(f"{count} nodes are named {name!r}")
        placeholders = [node for arg in function.signature.inputs for node in self._placeholders(arg)]
        inner = {name: self._resolve_inputs(node) for name, node in self.nodes.items()}
        anchors: dict[str, Node] = {}
        for arg in function.signature.outputs:
            anchors |= self._results(arg)
        if len(anchors) != len(function.signature.output_dtypes(self.values)):
            raise GraphError("two of its outputs have the same name")
        if function.control_ret:
            targets = [self._control(function.control_ret[key]) for key in sorted(function.control_ret)]
            anchors[CONTROL_RET] = self._effects(targets)
        needed = ancestors(inner, [name for node in anchors.values() for name in node.predecessors])
        strays = [name for name, node in inner.items() if name not in needed and self.graph.library.is_stateful(node)]
        if strays:
            anchors[STRAY_EFFECTS] = self._effects(strays)
        return Graph(
            (*placeholders, *inner.values(), *anchors.values()),
            self.graph.library,
            self.graph.versions,
            declared_inputs=FrozenDict({node.name: node.name for node in placeholders}),
            declared_outputs=FrozenDict({key: node.name for key, node in anchors.items()}),
            declared_init=(),
            source=self.graph.source,
        )

    def _specialize(self, node: Node) -> Node:
        def fill(value: Any) -> Any:
            if type(value) is not AttrPlaceholder:
                return value
            if value.name not in self.values:
                raise GraphError(f"{self.graph.describe(node)} needs the call to give attribute {value.name!r}")
            return self.values[value.name]

        return node.replace(attrs=map_attr_leaves(node.attrs, fill)) if self.function.is_polymorphic else node

    def _placeholders(self, arg: Arg) -> list[Node]:
        nodes = [
            Node(self.names.unique(arg.name), "Placeholder", attrs=FrozenDict(dtype=dtype, shape=Shape()))
            for dtype in arg.dtypes(self.values)
        ]
        self.arguments[arg.name] = [node.name for node in nodes]
        return nodes

    def _results(self, arg: Arg) -> dict[str, Node]:
        if arg.name not in self.function.ret:
            raise GraphError(f"nothing is returned for output {arg.name!r}")
        refs, dtypes = self._resolve(self.function.ret[arg.name]), arg.dtypes(self.values)
        if len(refs) != len(dtypes):
            raise GraphError(f"output {arg.name!r} is {len(dtypes)} tensors, but {len(refs)} are returned")
        return {
            make_ref(arg.name, index): Node(self.names.unique("result"), RESULT_OP, (ref,), attrs=FrozenDict(T=dtype))
            for index, (ref, dtype) in enumerate(zip(refs, dtypes, strict=True))
        }

    def _effects(self, targets: Sequence[str]) -> Node:
        return Node(self.names.unique("effects"), EFFECTS_OP, (), tuple(dict.fromkeys(targets)))

    def _resolve_inputs(self, node: Node) -> Node:
        try:
            inputs = [ref for name in node.input_list if name[:1] != "^" for ref in self._resolve(name)]
            controls = [self._control(name) for name in node.control_inputs]
        except GraphError as error:
            raise type(error)(f"{self.graph.describe(node)}: {error}") from None
        return Node(
            node.name, node.op, inputs, controls, node.device, node.attrs, node.extras, None, node.line, node.origin
        )

    def _control(self, name: str) -> str:
        if name in self.nodes:
            return name
        if self.arguments.get(name):
            return self.arguments[name][0]
        raise GraphError(f"it waits for {name!r}, but no node has that name")

    def _resolve(self, name: str) -> list[Ref]:
        """The tensors behind "arg", "arg:index", "node:output" or "node:output:index"."""
        head, *rest = name.split(":")
        refs: list[Ref] | None = None
        if head in self.arguments and (not rest or rest[0].isdecimal()):
            refs = self.arguments[head]
        elif head in self.nodes and rest:
            output = rest.pop(0)
            refs = self.lists.get((head, output)) or self._outputs(self.nodes[head], output, rest)
        if refs is not None and not rest:
            return refs
        if refs is not None and len(rest) == 1 and re.fullmatch("[0-9]{1,9}", rest[0]) and int(rest[0]) < len(refs):
            return [refs[int(rest[0])]]
        raise GraphError(f"it reads {name!r}, which is no argument and no output of a node")

    def _outputs(self, node: Node, output: str, rest: Sequence[str]) -> list[Ref] | None:
        signature = self.graph.signature(node)
        if signature is None:
            # Without a signature, a port can be told only where one output is all that the body reads.
            spelt = (*self.function.ret.values(), *(ref for other in self.nodes.values() for ref in other.inputs))
            if len({ref.split(":")[1] for ref in spelt if ref.startswith(node.name + ":")}) > 1:
                raise UnknownOutputsError(f"the order of the outputs of the unknown op {node.op!r} cannot be told")
            count = int(rest[0]) + 1 if rest and re.fullmatch("[0-9]{1,4}", rest[0]) else 1
            return [make_ref(node.name, port) for port in range(count)]
        values, start = signature.with_defaults(node.attrs), 0
        for arg in signature.outputs:
            count = arg.count(values)
            if arg.name == output:
                refs = self.lists[node.name, output] = [make_ref(node.name, start + index) for index in range(count)]
                return refs
            start += count
        return None


def make_function(name: str, body: Graph, *, like: Function | None = None) -> Function:
    """A function that computes a graph's outputs from its inputs, which must be placeholders.

    With `like`, the function that `body` came from, it keeps that one's argument names and attributes.
    An output without a value becomes a `control_ret`.
    """
    nodes, library = body.nodes, body.library
    placeholders = [producer(ref) for ref in body.inputs.values()]
    for node in map(nodes.__getitem__, placeholders):
        if node.op not in ("Placeholder", "PlaceholderV2"):
            raise GraphError(f"{body.describe(node)} cannot be a function's argument: it is not a Placeholder")
    has_value = {key: body.output_dtypes(nodes[producer(ref)]) != () for key, ref in body.outputs.items()}
    results = {key: to_ref(ref) for key, ref in body.outputs.items() if has_value[key]}
    if like is None or like.is_polymorphic:
        signature = _fresh_signature(name, body, results)
    else:
        signature = evolve(like.signature, name=name)
    argument_of = dict(zip(placeholders, (arg.name for arg in signature.inputs), strict=True))
    output_names = _unknown_op_outputs(like, library) if like else {}

    def spell(ref: Ref) -> str:
        node_name, port = split_ref(ref)
        if node_name in argument_of:
            return argument_of[node_name]
        if node_name not in nodes:
            raise GraphError(f"function {name!r} would read {ref!r}, but no node has that name")
        return _spell_output(body, nodes[node_name], port, output_names)

    kept: list[Node] = []
    for node in body.node_list:
        if node.name in argument_of or node.op == EFFECTS_OP or _is_bare_result(node):
            continue
        inputs, controls = map(spell, node.inputs), [argument_of.get(c, c) for c in node.control_inputs]
        op = "Identity" if node.op == RESULT_OP else node.op
        kept.append(
            Node(node.name, op, inputs, controls, node.device, node.attrs, node.extras, None, node.line, node.origin)
        )

    ret = {}
    for arg, ref in zip(signature.outputs, results.values(), strict=True):
        node = nodes[producer(ref)]
        ret[arg.name] = spell(node.inputs[0] if _is_bare_result(node) else ref)
    effects = [nodes[producer(ref)] for key, ref in body.outputs.items() if not has_value[key] and key != STRAY_EFFECTS]
    targets = [c for node in effects for c in (node.control_inputs if node.op == EFFECTS_OP else (node.name,))]
    control_ret = {target: target for target in targets if target not in argument_of}
    if like is not None and set(like.control_ret.values()) == set(control_ret):
        control_ret = like.control_ret
    else:
        signature = evolve(signature, control_outputs=tuple(control_ret))
    if any(map(library.is_stateful, kept)):
        signature = evolve(signature, is_stateful=True)
    if like is None or like.is_polymorphic:
        return Function(signature, tuple(kept), ret, control_ret, like.attrs if like else EMPTY)
    return like.replace(signature=signature, node_list=tuple(kept), ret=ret, control_ret=control_ret)


def _is_bare_result(node: Node) -> bool:
    return node.op == RESULT_OP and not node.control_inputs


def _fresh_signature(name: str, body: Graph, results: Mapping[str, Ref]) -> Signature:
    placeholders = set(map(producer, body.inputs.values()))
    names = NameUniquer(taken=(node for node in body.nodes if node not in placeholders))

    def argument(key: str, ref: Ref) -> Arg:
        dtype = body.dtype_of(ref)
        if dtype is None:
            raise GraphError(f"the type of {ref!r} is unknown, so it cannot be in the signature of {name!r}")
        lower = re.sub("[^a-z0-9_]", "_", key.lower())  # TensorFlow's rule for the names of arguments
        return Arg(names.unique(lower if lower[:1].isalpha() else f"arg_{lower}"), dtype)

    inputs = tuple(argument(key, ref) for key, ref in body.inputs.items())
    return Signature(name, inputs, tuple(argument(key, ref) for key, ref in results.items()))


def _unknown_op_outputs(function: Function, library: Library) -> dict[str, str]:
    """For each unknown op, the name by which the function reads its output."""
    spelt = (*function.ret.values(), *(ref for node in function.node_list for ref in node.inputs))
    pairs = (ref.split(":")[:2] for ref in spelt if ":" in ref)
    ops = ((function.nodes[node].op, output) for node, output in pairs if node in function.nodes)
    return {op: output for op, output in ops if library.signature(op) is None}


def _spell_output(body: Graph, node: Node, port: int, unknown_op_outputs: Mapping[str, str]) -> str:
    signature = body.signature(node)
    if signature is None:
        if node.op not in unknown_op_outputs:
            raise GraphError(f"{body.describe(node)} cannot go into a function: its outputs have no known names")
        return f"{node.name}:{unknown_op_outputs[node.op]}:{port}"
    values, index = signature.with_defaults(node.attrs), port
    for arg in signature.outputs:
        if index < arg.count(values):
            return f"{node.name}:{arg.name}:{index}"
        index -= arg.count(values)
    raise GraphError(f"{body.describe(node)} has no output {port}")


def map_bodies(graph: Graph, change: Callable[[Graph], Graph]) -> Graph:
    """Apply a pass to the body of each function. Functions that it adds to a body's library are kept.

    Polymorphic and broken functions stay as they are, as they have no one body.
    """
    changed: dict[str, Function] = {}
    added: dict[str, Function] = {}
    for name, function in graph.functions.items():
        if function.is_polymorphic:
            continue
        try:
            body = function_body(graph, name)
        except GraphError:
            continue
        body = body.with_functions(added.values())
        after = change(body)
        if after is not body:
            changed[name] = make_function(name, after, like=function)
            if after.library is not body.library:
                added |= {key: new for key, new in after.functions.items() if key not in graph.functions}
    return graph.with_functions([*changed.values(), *added.values()])
