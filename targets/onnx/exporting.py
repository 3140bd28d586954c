"""From a graph to an ONNX model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph, require_graph, version_problem
from graphdef.ir.ops.traits import ROUTING
from graphdef.ir.ops.windows import channels_to_back
from graphdef.ir.refs import producer, to_ref
from graphdef.passes.shapes import Shapes, infer_shapes
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import Conversion
from graphdef.targets.onnx.converters._flow import choose
from graphdef.targets.onnx.element_types import is_tensor_type, onnx_package, plain
from graphdef.targets.onnx.fusing import fuse_biases, fuse_pads, reshape_for_transposes
from graphdef.targets.onnx.layouts import channels_first, in_format, inverse
from graphdef.targets.onnx.operations import Slot, drop_unused
from graphdef.targets.onnx.preparing import constant_defaults, initial_state, simplified, with_placeholders
from graphdef.targets.onnx.refusals import ExportError, require
from graphdef.targets.onnx.serializing import OnnxModel, Terminal

DEFAULT_OPSET = 20
OPSETS = range(13, 24)
_OPSET_OF_OPTIONALS = 15


def export(graph: Graph, *, opset: int = DEFAULT_OPSET, nchw: bool | Iterable[str] = False) -> Any:
    """The graph as an `onnx.ModelProto`, with its public names. Raises `ExportError` if ONNX cannot express it.

    `nchw` names the inputs and outputs whose channels are to come first; True stands for every input of rank 4.
    """
    return translate(graph, opset=opset, nchw=nchw).proto()


def translate(graph: Graph, *, opset: int = DEFAULT_OPSET, nchw: bool | Iterable[str] = False) -> OnnxModel:
    """What `export` gives, before its weights are copied into a message."""
    require_graph(graph)
    onnx_package()
    require(opset in OPSETS, f"the opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset!r}")
    require(graph.outputs, "the graph has no outputs")
    if problem := version_problem(graph):
        raise GraphError(problem)
    # ONNX hands an input that is an output too straight on, so there is no place for its default.
    defaults = constant_defaults(
        graph, graph.inputs.keys() - graph.outputs.keys() if opset >= _OPSET_OF_OPTIONALS else ()
    )
    graph, state = initial_state(with_placeholders(graph))
    graph, unstructured = simplified(graph)
    facts = infer_shapes(graph)
    conversion = Conversion(OnnxBuilder(opset), facts, state)
    interface = _Interface(conversion, graph, facts, nchw)
    given = {
        to_ref(ref): interface.add_input(name, to_ref(ref), defaults.get(name)) for name, ref in graph.inputs.items()
    }
    values = conversion.run(graph, facts, given, graph.outputs.values())
    for name, ref in graph.outputs.items():
        interface.add_output(name, to_ref(ref), values.get(to_ref(ref)))
    if unstructured:
        conversion.refused = {op: why for op, why in conversion.refused.items() if op not in ROUTING}
        conversion.refused["Switch"] = unstructured
    if conversion.refused:
        raise ExportError(conversion.refused)
    drop_unused(conversion.build.main)
    fuse_biases(conversion.build.main)
    fuse_pads(conversion.build.main)
    reshape_for_transposes(conversion.build.main)
    drop_unused(conversion.build.main)
    return OnnxModel(conversion.build.main, interface.inputs, interface.outputs, opset)


class _Interface:
    """The model's inputs and outputs. ONNX wants a rank for each, unless it is of the type "optional"."""

    def __init__(self, conversion: Conversion, graph: Graph, facts: Shapes, nchw: bool | Iterable[str]) -> None:
        self.conversion, self.build, self.graph, self.facts = conversion, conversion.build, graph, facts
        self.inputs: list[Terminal] = []
        self.outputs: list[Terminal] = []
        self.size_names: dict[Any, str] = {}
        if isinstance(nchw, bool):
            nchw = [name for name, ref in graph.inputs.items() if nchw and facts[ref].rank == 4]
        self.nchw = {nchw} if isinstance(nchw, str) else set(nchw)
        refs = {**graph.outputs, **graph.inputs}
        for name in self.nchw:
            require(name in refs, f"nchw names {name!r}, which is no input or output.{did_you_mean(name, refs)}")
            require((facts[refs[name]].rank or 0) >= 3, f"nchw names {name!r}, whose rank is not known to be 3 or more")
        fed = list(map(to_ref, graph.inputs.values()))
        require(len(set(fed)) == len(fed), "two inputs feed one tensor")
        for name in graph.inputs.keys() & graph.outputs.keys():
            is_one = to_ref(graph.inputs[name]) == to_ref(graph.outputs[name])
            require(is_one, f"an input and an output are both named {name!r}, which ONNX does not allow")

    def add_input(self, name: str, ref: str, default: Array | None) -> Value:
        fact = self.facts[ref]
        if not self._is_allowed("input", name, ref, fact.rank):
            return self.conversion.unknown(fact)
        dims = self._dims(name, fact.sizes)
        shape = None if dims is None else tuple(size if isinstance(size, int) else None for size in dims)
        self.build.stem = name
        x = self.build.stand_in(Slot(plain(fact.dtype or DType.variant), shape))
        self.build.main.inputs.append(x.port)
        self.inputs.append(Terminal(name, dims, name in self.nchw, is_optional=dims is None or default is not None))

        def fed() -> list[Value]:
            return self.build.add("OptionalGetElement", [x], {}, [x.slot])

        if default is not None:
            constant = self.build.const(default)
            (is_fed,) = self.build.add("OptionalHasElement", [x], {}, [Slot(DType.bool, ())])
            (y,) = choose(is_fed, fed, lambda: [channels_first(constant) if name in self.nchw else constant])
        else:
            y = fed()[0] if dims is None else x
        return in_format(y) if name in self.nchw else y

    def add_output(self, name: str, ref: str, y: Value | None) -> None:
        if y is None or self.graph.dtype_of(ref) is None:
            node = self.graph.nodes[producer(ref)]
            self.conversion.refused.setdefault(
                node.op, f"{self.graph.describe(node)}: the output {name!r} has no value"
            )
            return
        if not self._is_allowed("output", name, ref, None if y.shape is None else y.rank) or self.conversion.refused:
            return
        sizes = self.facts[ref].sizes
        if y.shape is not None:
            sizes = tuple(b if a is None else a for a, b in zip(y.shape, sizes or y.shape, strict=True))
        self.build.stem = name
        if name in self.graph.inputs:
            index = list(self.graph.inputs).index(name)
            self.build.main.outputs.append(self.build.main.inputs[index])
            self.outputs.append(self.inputs[index])
            return
        y = self.build.add("Optional", [y], {}, [y.slot])[0] if sizes is None else y
        self.build.main.outputs.append(self.build.port_of(channels_first(y) if name in self.nchw else y))
        self.outputs.append(Terminal(name, self._dims(name, sizes), name in self.nchw, is_optional=sizes is None))

    def _is_allowed(self, role: str, name: str, ref: str, rank: int | None) -> bool:
        dtype = plain(self.graph.dtype_of(ref) or DType.variant)
        if not is_tensor_type(dtype) or dtype is DType.bfloat16:
            reason = f"the {role} {name!r} is of type {dtype}, which ONNX Runtime cannot exchange with NumPy"
        elif rank is None and self.build.opset < _OPSET_OF_OPTIONALS:
            reason = f"the rank of the {role} {name!r} is unknown, which needs opset {_OPSET_OF_OPTIONALS} or later"
        else:
            return True
        node = self.graph.nodes[producer(ref)]
        self.conversion.refused.setdefault(node.op, f"{self.graph.describe(node)}: {reason}")
        return False

    def _dims(self, name: str, sizes: Sequence[Any] | None) -> list[int | str] | None:
        """Unknown sizes are named after the first axis that has them."""
        if sizes is None:
            return None
        if name in self.nchw:
            sizes = [sizes[axis] for axis in inverse(channels_to_back(len(sizes)))]
        return [
            size if isinstance(size, int) else self.size_names.setdefault(size or (name, axis), f"{name}_dim{axis}")
            for axis, size in enumerate(sizes)
        ]
