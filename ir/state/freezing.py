"""Turning variables that are only read into constants, through calls, branches and loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import body_results, function_body, make_function
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.library import FUNCTION_NAME_ATTRS, Function
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.ops.traits import MERGES, REF_VARIABLES, VARIABLES
from graphdef.ir.refs import Ref, make_ref, to_ref
from graphdef.ir.shape import Shape
from graphdef.ir.signature import Arg
from graphdef.ir.state.resources import (
    CALLERS,
    DEEPEST_CALL,
    Resource,
    constant_node,
    resource_of,
)
from graphdef.ir.state.seeds import SEED_WRITES, unused_seeds
from graphdef.ir.tensor import Tensor

# For each of some tensors, the variable whose value it will carry in place of a handle.
Carried: TypeAlias = tuple[Resource | None, ...]

# Each of these hands its first input on, and becomes the op on the right.
_PASS_ALONG = {"Identity": "Identity", "Enter": "Enter", "Switch": "Switch", RESULT_OP: RESULT_OP}
_REF_PASS_ALONG = {"RefIdentity": "Identity", "RefEnter": "Enter", "RefSwitch": "Switch"}
_HINTS_ABOUT_HANDLES = dict.fromkeys(("_output_shapes", "_read_only_resource_inputs", "_class"))


def freeze(graph: Graph, values: Mapping[Resource, Tensor]) -> tuple[Graph, set[Resource]]:
    """The graph with a constant for each of these variables that it only reads, and which ones those are.

    A random seed that it advances but never uses counts as only read.
    """
    in_functions = {resource_of(node) for function in graph.functions.values() for node in function.node_list}
    values = {resource: value for resource, value in values.items() if resource not in in_functions}
    seeds = unused_seeds(graph, values)
    while values:
        freezer = _Freezer(graph, values, seeds)
        frozen = freezer.main_graph()
        if not freezer.blocked:
            return frozen, set(values)
        values = {resource: value for resource, value in values.items() if resource not in freezer.blocked}
    return graph, set()


class _Freezer:
    """One attempt. A variable that turns out to be used in any other way than by reading goes into `blocked`."""

    def __init__(self, graph: Graph, values: Mapping[Resource, Tensor], seeds: set[Resource]) -> None:
        self.graph, self.values, self.seeds = graph, values, seeds
        self.blocked: set[Resource] = set()
        self.functions: list[Function] = []
        self.function_names = NameUniquer(taken=graph.functions)
        self.specialized: dict[tuple[FunctionRef, Carried], tuple[str, Carried]] = {}
        self.calls_in_progress: list[str] = []

    def main_graph(self) -> Graph:
        constants, handles, refs = [], dict[Ref, Resource](), dict[Ref, Resource]()
        for node in self.graph.node_list:
            resource = resource_of(node) if node.op in VARIABLES else None
            if resource is not None and resource in self.values:
                constants.append(_constant(node, self.values[resource]))
                (refs if node.op in REF_VARIABLES else handles)[node.name] = resource
        changed = self._rewrite(self.graph, handles, refs)
        self.blocked.update(handles[ref] for ref in map(to_ref, self.graph.outputs.values()) if ref in handles)
        return self.graph.with_nodes([*constants, *changed]).with_functions(self.functions)

    def _rewrite(self, graph: Graph, handles: dict[Ref, Resource], refs: dict[Ref, Resource]) -> list[Node]:
        """The nodes that change. `handles` and `refs` grow by the tensors that hand a variable on."""
        names, changed = NameUniquer(taken=graph.nodes), []
        for node in execution_order(graph.nodes):
            carried = tuple(handles.get(ref) for ref in node.inputs)
            if any(carried):
                fresh, results = self._with_values(graph, node, carried, names)
                changed += [new.replace(extras=None).with_attrs(**_HINTS_ABOUT_HANDLES) for new in fresh]
                handles |= {make_ref(node.name, port): resource for port, resource in enumerate(results) if resource}
            elif any(ref in refs for ref in node.inputs):
                changed += self._with_constant_refs(graph, node, refs)
        # A loop's back edge is met before the handle that it carries is known.
        merges = (node for node in graph.node_list if node.op in MERGES)
        self.blocked.update(handles[ref] for node in merges for ref in node.inputs if ref in handles)
        return changed

    def _with_constant_refs(self, graph: Graph, node: Node, refs: dict[Ref, Resource]) -> list[Node]:
        if node.op in _REF_PASS_ALONG and node.inputs[0] in refs:
            refs |= {make_ref(node.name, port): refs[node.inputs[0]] for port in (0, 1)}
            return [node.replace(op=_REF_PASS_ALONG[node.op])]
        if node.op == "IsVariableInitialized":
            return [_constant(node, Tensor.of(True))]
        signature, values = graph.signature(node), graph.attrs_of(node)
        by_reference = signature.ref_inputs(values) if signature else []
        for index, ref in enumerate(node.inputs):
            if ref in refs and (index >= len(by_reference) or by_reference[index]):
                self.blocked.add(refs[ref])
        return []

    def _with_values(
        self, graph: Graph, node: Node, carried: Carried, names: NameUniquer
    ) -> tuple[list[Node], Carried]:
        """What stands for a node once values arrive in place of handles, and what its outputs carry."""
        first = carried[0] if not any(carried[1:]) else None
        if first and node.op in _PASS_ALONG:
            return [node.with_attrs(T=self.values[first].dtype)], (first,) * (2 if node.op == "Switch" else 1)
        if first in self.seeds and node.op in SEED_WRITES:
            return [Node(node.name, "NoOp", (), node.predecessors)], ()
        if node.op == "IdentityN":
            return [node.with_attrs(T=self._dtypes(node.attrs.get("T", ()), carried))], carried
        if first and (readers := _readers(node, graph.attrs_of(node), self.values[first].dtype, names)):
            return readers, ()
        if (node.op in CALLERS or node.op in graph.functions) and (call := self._call(graph, node, carried)):
            return [call[0]], call[1]
        self.blocked.update(filter(None, carried))
        return [], ()

    def _call(self, graph: Graph, node: Node, carried: Carried) -> tuple[Node, Carried] | None:
        if node.op in graph.functions:
            direct = self._specialize(FunctionRef(node.op, node.attrs), carried)
            return direct and (node.replace(op=direct[0], attrs={}), direct[1])
        keys, skipped = CALLERS[node.op]
        arguments, changes, results = carried[skipped:], {}, []
        for key in keys:
            value, renamed = node.attrs.get(key), []
            for callee in value if type(value) is tuple else (value,):
                special = self._specialize(callee, arguments) if type(callee) is FunctionRef else None
                if special is None:
                    return None
                renamed.append(FunctionRef(special[0]))
                results += [] if key == "cond" else [special[1]]
            changes[key] = renamed if type(value) is tuple else renamed[0]
        is_loop = "body" in keys
        if any(carried[:skipped]) or len({*results, *([arguments] if is_loop else [])}) != 1:
            return None
        retyped = {"T": arguments} if is_loop else {"Tin": arguments, "Tout": results[0]}
        node = node.with_attrs(**changes, **{k: self._dtypes(node.attrs.get(k, ()), v) for k, v in retyped.items()})
        if shapes := node.attrs.get("output_shapes"):
            pairs = zip(shapes, results[0], strict=False)
            node = node.with_attrs(output_shapes=[Shape(self.values[r].shape) if r else shape for shape, r in pairs])
        return node, results[0]

    def _dtypes(self, dtypes: Sequence[DType], carried: Carried) -> list[DType]:
        return [self.values[r].dtype if r else dtype for dtype, r in zip(dtypes, carried, strict=False)]

    def _specialize(self, callee: FunctionRef, arguments: Carried) -> tuple[str, Carried] | None:
        """The name of a copy of the function that takes values for those arguments, and what its results carry."""
        if (callee, arguments) in self.specialized:
            return self.specialized[callee, arguments]
        function = self.graph.functions.get(callee.name)
        if function is None or callee.name in self.calls_in_progress or len(self.calls_in_progress) > DEEPEST_CALL:
            return None
        body = function_body(self.graph, callee.name, callee.attrs)
        if len(body.inputs) != len(arguments):
            return None
        handles = {name: resource for name, resource in zip(body.inputs.values(), arguments, strict=True) if resource}
        retyped = [body.nodes[name].with_attrs(dtype=self.values[r].dtype) for name, r in handles.items()]
        self.calls_in_progress.append(callee.name)
        changed = self._rewrite(body, handles, {})
        self.calls_in_progress.pop()
        results = tuple(map(handles.get, body_results(body)))
        name = self.function_names.unique(f"frozen_{callee.name.lstrip('_')}")
        body = body.with_nodes([*retyped, *changed]).with_functions(self.functions)
        self.functions.append(make_function(name, body, like=self._retyped(function, arguments, results)))
        self.specialized[callee, arguments] = name, results
        return name, results

    def _retyped(self, function: Function, arguments: Carried, results: Carried) -> Function:
        def retype(args: Sequence[Arg], carried: Carried) -> tuple[Arg, ...]:
            return tuple(Arg(a.name, self.values[r].dtype) if r else a for a, r in zip(args, carried, strict=False))

        old = function.signature
        inputs, outputs = retype(old.inputs, arguments), retype(old.outputs, results)
        stale = ("_input_shapes", *FUNCTION_NAME_ATTRS)
        plain = {index for index, resource in enumerate(arguments) if not resource}
        return function.replace(
            signature=attrs.evolve(old, inputs=inputs, outputs=outputs, is_stateful=False),
            attrs={key: value for key, value in function.attrs.items() if key not in stale},
            arg_attrs={index: values for index, values in function.arg_attrs.items() if index in plain},
            extras=None,
        )


def _constant(node: Node, value: Tensor) -> Node:
    """A constant in the node's place, which stays in its branch or loop."""
    return constant_node(node.name, value).replace(control_inputs=dict.fromkeys(node.predecessors), device=node.device)


def _readers(node: Node, values: Mapping[str, Any], dtype: DType, names: NameUniquer) -> list[Node]:
    """Nodes that do with a value what `node` does with a handle, or none if it is not a mere reader."""
    gather = {"Tparams": dtype, "Tindices": values.get("Tindices")}
    match node.op:
        case "ReadVariableOp":
            return [node.replace(op="Identity", attrs={"T": dtype})]
        case "VariableShape":
            return [node.replace(op="Shape", attrs={"T": dtype, "out_type": values["out_type"]})]
        case "DisableCopyOnRead":
            return [Node(node.name, "NoOp", (), node.predecessors)]
        case "VarIsInitializedOp":
            # A control edge from a Switch is live on both branches, so the constant waits for an Identity.
            anchor = node.replace(name=names.unique(f"{node.name}/value"), op="Identity", attrs={"T": dtype})
            return [anchor, _constant(node.replace(inputs=[anchor.name]), Tensor.of(True))]
        case "ResourceGatherNd":
            return [node.replace(op="GatherNd", attrs=gather)]
        case "ResourceGather":
            axis = _constant(node.replace(name=names.unique(f"{node.name}/axis")), Tensor.of(values["batch_dims"]))
            gather |= {"Taxis": DType.int32, "batch_dims": values["batch_dims"]}
            return [axis, node.replace(op="GatherV2", inputs=[*node.inputs, axis.name], attrs=gather)]
    return []
