"""Calls, branches and loops. A call is written out in place."""

import functools
from collections.abc import Sequence

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import body_results, function_body
from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.refs import producer
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters._cells import as_recurrent_layer
from graphdef.targets.onnx.converters._common import (
    any_of,
    count_of,
    equal,
    shape_of,
    tensor,
    where,
    zero,
)
from graphdef.targets.onnx.converters._flow import choose
from graphdef.targets.onnx.converters._steps import TracedLoop
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


@converter(traits.CALLS)
def call(build: OnnxBuilder, arguments: list[Value], *, f: FunctionRef, context: ExportContext) -> list[Value]:
    return context.call(f, arguments, context.inputs)


@converter("SymbolicGradient")
def symbolic_gradient(
    build: OnnxBuilder, arguments: list[Value], *, f: FunctionRef, context: ExportContext
) -> list[Value]:
    names = [row.gradient for row in context.graph.library.gradients if row.target == f.name]
    require(names, f"the library has no gradient for {f.name!r:.200}")
    return context.call(FunctionRef(names[0], f.attrs), arguments, context.inputs)


@converter("ToBool")
def to_bool(build: OnnxBuilder, x: Value) -> Value:
    """A scalar is true unless it is zero or the empty string, and any other tensor unless it is empty."""
    if x.shape:
        return tensor(build, count_of(x)) > 0
    is_set = x if x.dtype is DType.bool else ~equal(x, zero(build, x.dtype))
    return is_set if x.shape == () else where(count_of(shape_of(x)) > 0, count_of(x) > 0, any_of(is_set))


@converter(traits.IFS, "_If")
def if_(
    build: OnnxBuilder,
    predicate: Value,
    arguments: list[Value],
    *,
    then_branch: FunctionRef,
    else_branch: FunctionRef,
    context: ExportContext,
) -> list[Value]:
    branches = (
        functools.partial(context.call, each, arguments, context.inputs[1:]) for each in (then_branch, else_branch)
    )
    return choose(to_bool(build, predicate), *branches)


@converter(traits.CASES)
def case(
    build: OnnxBuilder,
    index: Value,
    arguments: list[Value],
    *,
    branches: tuple[FunctionRef, ...],
    context: ExportContext,
) -> list[Value]:
    """An index out of range takes the last branch. Halving the range keeps the Ifs from nesting deeply."""
    taken = where(index < 0, len(branches), index)

    def among(first: int, last: int) -> list[Value]:
        if first == last:
            return context.call(branches[first], arguments, context.inputs[1:])
        middle = (first + last) // 2
        return choose(taken <= middle, lambda: among(first, middle), lambda: among(middle + 1, last))

    return among(0, len(branches) - 1)


@converter(traits.WHILES, "_While")
def while_(
    build: OnnxBuilder, values: list[Value], *, cond: FunctionRef, body: FunctionRef, context: ExportContext
) -> list[Value]:
    """ONNX's Loop tests after each step, so the test is written twice. What the body only hands on stays outside."""
    facts, changing = context.outputs, _changing(context, body)

    def among_all(state: Sequence[Value]) -> list[Value]:
        changed = dict(zip(changing, state, strict=True))
        return [changed.get(index, x) for index, x in enumerate(values)]

    def holds(state: Sequence[Value]) -> Value:
        verdicts = context.call(cond, among_all(state), facts)
        require(len(verdicts) == 1, "its condition must give one value")
        return to_bool(build, verdicts[0])

    def step(state: Sequence[Value]) -> list[Value]:
        results = context.call(body, among_all(state), facts)
        return [results[index] for index in changing]

    loop = TracedLoop.of(
        build, [values[index] for index in changing], [facts[index].shape for index in changing], step, holds
    )
    return among_all(as_recurrent_layer(loop) or loop.results())


def _changing(context: ExportContext, function: FunctionRef) -> list[int]:
    """The variables of a loop that its body does not just hand on."""
    body, changing = function_body(context.graph, function.name, function.attrs), []
    require(len(body.inputs) == len(body_results(body)) == len(context.inputs), "its body does not fit its variables")
    for index, (argument, ref) in enumerate(zip(body.inputs.values(), body_results(body), strict=True)):
        while (node := body.nodes[producer(ref)]).op == RESULT_OP or node.op in traits.IDENTITIES:
            ref = node.inputs[0]
        changing += [] if ref == argument else [index]
    return changing
