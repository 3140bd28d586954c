"""Making graphs in Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphdef.ir.attributes import FunctionRef, to_attr
from graphdef.ir.bodies import make_function
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph, Names, Versions, require_graph
from graphdef.ir.library import Function
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_names
from graphdef.ir.refs import Ref, make_ref, producer, split_ref, to_ref
from graphdef.ir.signature import Arg, Signature
from graphdef.ir.tensor import Tensor

# Old enough for any TensorFlow 2 to read without a warning, and new enough for today's meaning of every op.
_VERSIONS = Versions(producer=175)


class Builder:
    """Collects nodes and makes a graph of them. Given a graph, it starts from that one's nodes and interface.

    >>> build = Builder()
    >>> x = build.placeholder("x", "float32", [None, 3])
    >>> y = build.op("Relu", build.op("AddV2", x, 1.0), name="y")
    >>> build.graph().outputs
    {'y': 'y'}
    """

    def __init__(self, graph: Graph | None = None) -> None:
        if graph is not None:
            require_graph(graph)
        self._base = graph
        self._nodes = dict(graph.nodes) if graph else {}
        self._library = (graph or Graph()).library
        self._names = NameUniquer(taken=self._nodes)

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self._nodes

    def unique_name(self, wanted: str) -> str:
        """That name, with a suffix if a node has it already."""
        return self._names.unique(wanted)

    def add(self, node: Node) -> Ref:
        """Add a node as it is, in the place of its namesake if there is one."""
        self._names.reserve(node.name)
        self._nodes[node.name] = node
        return node.name

    def remove(self, name: str) -> None:
        """Take a node out. Whatever reads it is left as it is."""
        del self._nodes[name]

    def placeholder(self, name: str, dtype: Any, shape: Iterable[int | None] | None = None) -> Ref:
        """An input. None stands for an unknown size, or an unknown shape."""
        return self.op("Placeholder", name=name, dtype=dtype, shape=shape)

    def const(
        self, value: Any, dtype: Any = None, *, name: str | None = None, control_inputs: Iterable[str] = ()
    ) -> Ref:
        """A constant. Python numbers become int32 or float32 unless `dtype` says otherwise."""
        tensor = value if isinstance(value, Tensor) else Tensor.of(value, dtype)
        attrs = FrozenDict(dtype=tensor.dtype, value=tensor)
        return self.add(Node(self.unique_name(name or "Const"), "Const", (), _controls(control_inputs), "", attrs))

    def op(
        self,
        op: str,
        /,
        *inputs: Any,
        name: str | None = None,
        control_inputs: Iterable[str] = (),
        device: str = "",
        **attrs: Any,
    ) -> Ref:
        """Add a node, and give its first output. A name that is taken gets a suffix.

        An input is a tensor's name, a list of them where the op takes a list, or a value, which becomes a constant
        of the type that the op needs. Attributes that follow from the inputs, such as `T` and `N`, are inferred.
        """
        signature = self._library.signature(op)
        if signature is None:
            hint = did_you_mean(op, [*op_names(), *self._library.functions])
            raise GraphError(f"{op!r} is no op and no function.{hint} Declare an op of your own with register_op.")
        try:
            specs = signature.attr_specs
            for key in attrs:
                if key not in specs and not key.startswith("_"):
                    raise GraphError(f"it has no attribute {key!r}.{did_you_mean(key, specs)}")
            values = {key: to_attr(value, specs[key].type if key in specs else "") for key, value in attrs.items()}
            refs = self._connect(signature, _group(signature, inputs, values), values)
            self._infer_result_types(op, values)
            for spec in signature.attrs:
                if spec.name not in values and spec.default is None:
                    raise GraphError(f"attribute {spec.name!r} is missing")
        except GraphError as error:
            raise GraphError(f"cannot add a node of op {op}: {error}") from None
        name = self.unique_name(name or op.lstrip("_"))
        return self.add(Node(name, op, refs, _controls(control_inputs), device, FrozenDict(values)))

    def like(self, node: Node, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Ref:
        """Add a node with the op, device and attributes of `node` on other inputs; `attrs` overrides some."""
        signature = self._library.signature(node.op)
        if signature is None:
            copy = Node(
                self.unique_name(name or node.name), node.op, inputs, (), node.device, node.attrs, origin=node.origin
            )
            return self.add(copy.with_attrs(**attrs))
        inferred = {key for arg in signature.inputs for key in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
        if sum(arg.is_list for arg in signature.inputs) > 1 and len(inputs) == len(node.inputs):
            inferred.clear()  # Only the old counts can tell where one list ends and the next starts.
        kept = {key: value for key, value in node.attrs.items() if key in signature.attr_specs and key not in inferred}
        return self.op(node.op, *inputs, name=name or node.name, device=node.device, **{**kept, **attrs})

    def outputs(self, ref: Ref) -> tuple[Ref, ...]:
        """Every output of the node behind `ref`."""
        name = producer(ref)
        return tuple([make_ref(name, port) for port in range(len(self._output_dtypes(name) or ()))])

    def dtype_of(self, ref: Ref) -> DType | None:
        """The type of a tensor, or None if its op is unknown."""
        name, port = split_ref(ref)
        dtypes = self._output_dtypes(name)
        if dtypes is not None and port >= len(dtypes):
            raise GraphError(f"there is no tensor {ref!r}: its node has {len(dtypes)} outputs")
        return None if dtypes is None else dtypes[port]

    def function(self, name: str, body: Graph, **attrs: Any) -> FunctionRef:
        """Add `body` and the functions that it has to the library. Call it with `op(ref.name, ...)` or pass `ref`."""
        self.add_functions(body.library.function_list)
        if self._library.signature(name) is not None:
            name = NameUniquer(taken=[name, *self._library.functions, *op_names()]).unique(name)
        self.add_functions([make_function(name, body).replace(attrs=attrs)])
        return FunctionRef(name)

    def add_functions(self, functions: Iterable[Function]) -> None:
        """Add functions as they are. Two different ones cannot share a name."""
        fresh = []
        for function in functions:
            known = self._library.functions.get(function.name)
            if known is None:
                fresh.append(function)
            elif known is not function and known != function:
                raise GraphError(f"the library has another function named {function.name!r}")
        self._library = self._library.with_functions(fresh)

    def graph(
        self, inputs: Names | None = None, outputs: Names | None = None, init: Iterable[str] | None = None
    ) -> Graph:
        """The graph so far, with that interface."""
        nodes, base = tuple(self._nodes.values()), self._base
        if base is None:
            graph = Graph(nodes, self._library, _VERSIONS)
        elif self._library is base.library and nodes == tuple(base.nodes.values()):
            graph = base
        else:
            graph = base.replace(node_list=nodes, library=self._library)
        return graph if inputs is outputs is init is None else graph.with_io(inputs, outputs, init)

    def _output_dtypes(self, name: str) -> tuple[DType, ...] | None:
        node = self._nodes.get(name)
        if node is None:
            raise GraphError(f"no node is named {name!r}.{did_you_mean(name, self._nodes)}")
        signature = self._library.signature(node.op)
        return None if signature is None else signature.output_dtypes(signature.with_defaults(node.attrs))

    def _connect(self, signature: Signature, groups: list[list[Any]], values: dict[str, Any]) -> list[Ref]:
        """The inputs as tensors. Fills in the attributes that they imply."""
        pairs = list(zip(signature.inputs, groups, strict=True))
        # Tensors and arrays come first, so that a Python number can take its type from them.
        for arg, group in pairs:
            for item in group if arg.type_attr and arg.type_attr not in values else ():
                dtype = self.dtype_of(item) if isinstance(item, str) else getattr(item, "dtype", None)
                if dtype is not None:
                    values[arg.type_attr] = DType.of(dtype)
                    break
        refs: list[Ref] = []
        for arg, group in pairs:
            tensors = [self._connect_one(signature, arg, index, item, values) for index, item in enumerate(group)]
            if arg.number_attr and values.setdefault(arg.number_attr, len(group)) != len(group):
                raise GraphError(f"input {arg.name!r} needs {values[arg.number_attr]} tensors, not {len(group)}")
            if arg.type_list_attr and arg.type_list_attr not in values:
                values[arg.type_list_attr] = to_attr(list(map(self.dtype_of, tensors)), "list(type)")
            refs += tensors
        return refs

    def _connect_one(self, signature: Signature, arg: Arg, index: int, item: Any, values: dict[str, Any]) -> Ref:
        if arg.type_list_attr:
            wanted = next(iter(values.get(arg.type_list_attr, ())[index:]), None)
        else:
            wanted = values.get(arg.type_attr) if arg.type_attr else arg.type
        if isinstance(item, str):
            ref, actual = to_ref(item), self.dtype_of(item)
            if isinstance(wanted, DType) and actual not in (None, wanted.base):
                raise GraphError(f"input {arg.name!r} must be {wanted}, but {item!r} is {actual}")
            return ref
        tensor = item if isinstance(item, Tensor) else Tensor.of(item, wanted)
        if wanted is None and arg.type_attr:
            allowed = signature.attr_specs[arg.type_attr].allowed
            if allowed and tensor.dtype not in allowed:
                tensor = Tensor.of(item, signature.defaults.get(arg.type_attr, allowed[0]))
            values[arg.type_attr] = tensor.dtype
        return self.const(tensor)

    def _infer_result_types(self, op: str, values: dict[str, Any]) -> None:
        """A call, a branch and a loop give what their function gives."""
        if op.endswith(("PartitionedCall", "If", "Case")) and "Tout" not in values:
            callee = values.get("f") or values.get("then_branch") or next(iter(values.get("branches", ())), None)
            if callee is not None and callee.name in self._library.functions:
                signature = self._library.functions[callee.name].signature
                values["Tout"] = signature.output_dtypes(signature.with_defaults(callee.attrs))


def _controls(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(producer, [names] if isinstance(names, str) else names)))


def _group(signature: Signature, inputs: Sequence[Any], values: Mapping[str, Any]) -> list[list[Any]]:
    """One list for each declared input. The tensors of a list input may come as a list, or one by one."""
    args = signature.inputs
    if len(inputs) == len(args):
        pairs = list(zip(args, inputs, strict=True))
        if all(isinstance(given, list | tuple) for arg, given in pairs if arg.is_list):
            return [list(given) if arg.is_list else [given] for arg, given in pairs]
    open_lists = [arg for arg in args if arg.is_list and (arg.number_attr or arg.type_list_attr) not in values]
    if len({arg.number_attr or arg.type_list_attr for arg in open_lists}) > 1:
        raise GraphError(f"give each of its inputs as one argument: {', '.join(arg.name for arg in args)}")
    spare = len(inputs) - sum(arg.count(values) for arg in args if arg not in open_lists)
    if spare < 0 or (spare % len(open_lists) if open_lists else spare):
        raise GraphError(f"it takes ({', '.join(arg.name for arg in args)}), but got {len(inputs)} inputs")
    remaining = iter(inputs)
    counts = (spare // len(open_lists) if arg in open_lists else arg.count(values) for arg in args)
    return [[next(remaining) for _ in range(count)] for count in counts]
