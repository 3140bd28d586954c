"""Walking a graph, and handing each node to its converter."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import STRAY_EFFECTS, body_results, function_body, runs_stray_effects
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.binding import Form, form_of, keywords_for, wants_of
from graphdef.ir.refs import Ref, make_ref, producer
from graphdef.passes.shapes import Fact, Shapes, infer_shapes
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._complex import acts_on_each_part, on_each_part
from graphdef.targets.onnx.element_types import HALVES, is_tensor_type, plain
from graphdef.targets.onnx.fusing import fused
from graphdef.targets.onnx.layouts import in_one_layout
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import CONVERTERS

# Each call is written out in full, so a small library can stand for more nodes than any file should hold.
_MOST_NODES = 2_000_000
_DEEPEST_CALL = 30
# A constant that is larger than its inputs is computed now only up to this many elements.
_MOST_FOLDED = 4096
_REFUSED = object()


class Conversion:
    """One export. It goes on past a refusal, so that `refused` ends with every op at fault.

    `state` has the content of each variable and table, by the name of its node in the main graph.
    """

    def __init__(self, build: OnnxBuilder, root: Shapes | None = None, state: Mapping[str, Any] | None = None) -> None:
        self.build, self.root, self.state = build, root, state or {}
        self.refused: dict[str, str] = {}
        self.calls: list[str] = []
        self._count = self._refusals = 0

    def run(self, graph: Graph, facts: Shapes, given: Mapping[Ref, Value], wanted: Iterable[str]) -> dict[Ref, Value]:
        """The value of each tensor that the wanted nodes need."""
        values, fed = dict(given), set(map(producer, given))
        needed = ancestors(graph.nodes, wanted, given) - fed
        for node in execution_order({node.name: node for node in graph.node_list if node.name in needed}):
            self._count += 1
            require(self._count <= _MOST_NODES, f"with its calls inlined, the graph has over {_MOST_NODES:,} nodes")
            inputs = [values[ref] if ref in values else self.unknown(facts.get(ref, Fact())) for ref in node.inputs]
            ports = range(len(graph.output_dtypes(node) or ()))
            context = ExportContext(
                self,
                graph,
                node,
                [facts.get(ref, Fact()) for ref in node.inputs],
                [facts.get(make_ref(node.name, port), Fact()) for port in ports],
            )
            values.update((make_ref(node.name, port), y) for port, y in enumerate(self.convert(context, inputs)))
        return values

    def convert(self, context: ExportContext, inputs: list[Value]) -> list[Value]:
        graph, node, stem = context.graph, context.node, self.build.stem
        self.build.stem = f"{stem}/{node.name}" if self.calls else node.name
        refusals = self._refusals
        try:
            return self._results(context, inputs)
        except GraphError as error:
            if self._count > _MOST_NODES:
                raise
            follows_another = self._refusals > refusals or any(x.content is _REFUSED for x in inputs)
            self._refusals += 1
            if not (follows_another and node.op in CONVERTERS):
                place = f" in function {self.calls[-1]!r:.200}" if self.calls else ""
                self.refused.setdefault(node.op, f"{graph.describe(node)}{place}: {error}")
            return list(map(self.unknown, context.outputs))
        finally:
            self.build.stem = stem

    def unknown(self, fact: Fact) -> Value:
        """A stand-in for the result of a node that was refused."""
        dtype = plain(fact.dtype or DType.variant)
        is_usable = is_tensor_type(dtype) and fact.shape is not None and fact.content is None
        return self.build.stand_in(Slot(dtype, fact.shape), None if is_usable else _REFUSED)

    def _results(self, context: ExportContext, inputs: list[Value]) -> list[Value]:
        graph, node, facts = context.graph, context.node, context.outputs
        is_pure = not graph.library.is_stateful(node) and not any(graph.library.callees(node))
        if is_pure and facts and all(fact.value is not None for fact in facts):
            return [self.build.const(fact.value) for fact in facts]
        if is_pure and facts and _count(facts) == 0 and all(fact.dtype for fact in facts):
            return [self.build.const(np.empty([size or 0 for size in fact.shape or ()]), fact.dtype) for fact in facts]
        arrays = [x.value for x in inputs if x.value is not None]
        can_fold = is_pure and len(arrays) == len(inputs) and DType.variant not in [fact.dtype for fact in facts]
        if can_fold and inputs and _count(facts) <= max(_MOST_FOLDED, sum(array.size for array in arrays)):
            with contextlib.suppress(GraphError):  # It may lie in a branch that is never taken.
                return list(map(self.build.const, evaluate(node, arrays)))
        try:
            results = self._converted(context, inputs)
        except GraphError:
            if not can_fold or _count(facts) == math.inf:
                raise
            return list(map(self.build.const, evaluate(node, arrays)))
        require(len(results) == len(facts), f"its converter gave {len(results)} results, not {len(facts)}")
        typed = zip(results, graph.output_dtypes(node) or (), facts, strict=True)
        return [
            self.build.learn_shape(y.cast(plain(t)), fact.shape) if y.content is None else y.with_shape(fact.shape)
            for y, t, fact in typed
        ]

    def _converted(self, context: ExportContext, inputs: list[Value]) -> list[Value]:
        graph, node = context.graph, context.node
        op, signature = node.op, graph.signature(node)
        if op in graph.functions:
            return context.call(FunctionRef(op, node.attrs), inputs, context.inputs)
        require(signature is not None, "the op is unknown")
        require(op in CONVERTERS, "it has no converter")
        function, form = CONVERTERS[op], form_of(signature, node.attrs)
        require(len(inputs) == len(form.input_dtypes or ()), "it has the wrong number of inputs")
        keywords, extras = keywords_for(function, op, form.attrs), wants_of(function).extras
        keywords |= {name: value for name, value in (("node", node), ("context", context)) if name in extras}

        def apply(given: Sequence[Value]) -> list[Value]:
            try:
                result = function(self.build, *form.grouped(given), **keywords)
            except (ArithmeticError, LookupError, ValueError) as error:
                if isinstance(error, GraphError) or not CONVERTERS.is_built_in(op):
                    raise
                raise GraphError(f"its inputs or attributes do not fit it: {error!s:.200}") from error
            return [result] if isinstance(result, Value) else list(result or ())

        if any(x.dtype.is_complex for x in inputs):
            return on_each_part(apply, inputs, form.output_dtypes) if acts_on_each_part(op) else apply(inputs)
        if _computes(op):
            # As in TensorFlow's kernels, a formula is rounded to half precision once, at its end.
            inputs = [x.cast(DType.float32) if x.dtype in HALVES else x for x in inputs]
        inputs, perm = in_one_layout(inputs) if _is_elementwise(op, form) else (inputs, None)
        results = apply(inputs)
        if node.op in traits.ARITHMETIC or node.op in traits.BIAS_ADDITIONS:
            results = list(map(fused, results))
        if perm is None:
            return results
        (y,), (dtype,) = results, form.output_dtypes or ()
        return [y.cast(plain(dtype)).with_shape((None,) * len(perm)).transpose(perm)]


@attrs.frozen
class ExportContext:
    """A node that is being converted, with the facts of its inputs and of its outputs."""

    conversion: Conversion
    graph: Graph
    node: Node
    inputs: list[Fact]
    outputs: list[Fact]

    def initial_state(self) -> Any:
        """What `init` left in the variable or the table that this node makes."""
        is_known = not self.conversion.calls and self.node.name in self.conversion.state
        require(is_known, "ONNX has no state, and the graph's init does not give it a value")
        return self.conversion.state[self.node.name]

    def call(self, function: FunctionRef, arguments: Sequence[Value], facts: Sequence[Fact]) -> list[Value]:
        """Convert the body of a function in place. `facts` hold for its arguments."""
        conversion, name = self.conversion, function.name
        require(name not in conversion.calls, f"function {name!r:.200} calls itself, which ONNX does not allow")
        require(len(conversion.calls) < _DEEPEST_CALL, f"its calls nest more than {_DEEPEST_CALL} deep")
        body = function_body(self.graph, name, function.attrs)
        require(len(body.inputs) == len(arguments), f"function {name!r:.200} takes {len(body.inputs)} arguments")
        strays = runs_stray_effects(self.node)
        wanted = [ref for key, ref in body.outputs.items() if strays or key != STRAY_EFFECTS]
        conversion.calls.append(name)
        try:
            given = dict(zip(body.inputs.values(), arguments, strict=True))
            values = conversion.run(body, self._facts_in(body, name, facts), given, wanted)
        finally:
            conversion.calls.pop()
        return [values[ref] for ref in body_results(body)]

    def _facts_in(self, body: Graph, name: str, facts: Sequence[Fact]) -> Shapes:
        root, function = self.conversion.root, self.graph.functions.get(name)
        if root and function and not function.is_polymorphic and any(fact.dtype is DType.resource for fact in facts):
            return root.in_function(name)  # Only the whole graph tells what lies behind a handle.
        return infer_shapes(body, inputs=dict(zip(body.inputs, facts, strict=True)))


def _count(facts: Iterable[Fact]) -> float:
    """How many elements the tensors have, or infinity if that is unknown."""
    shapes = [(None,) if fact.shape is None else fact.shape for fact in facts]
    return sum(math.inf if None in shape else math.prod(size or 0 for size in shape) for shape in shapes)


def _computes(op: str) -> bool:
    hands_on = traits.IDENTITIES, traits.MOVES, traits.SHAPE_READERS, traits.CALLS, traits.FUNCTIONAL_CONTROL_FLOW
    return CONVERTERS.is_built_in(op) and not any(op in trait for trait in hands_on)


def _is_elementwise(op: str, form: Form) -> bool:
    is_real = not any(dtype.is_complex for dtype in form.output_dtypes or ())
    return is_real and (op in traits.ELEMENTWISE or op in ("AddN", "SelectV2"))
