"""Ops that call functions: calls, branches and loops."""

import functools
import itertools
from collections.abc import Callable, Sequence

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.calls import InferenceContext
from graphdef.passes.shapes.engine import MAX_ROUNDS
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    after,
    concatenated,
    declared,
    first_size,
    lone_int,
    paired,
    shape_like,
)
from graphdef.passes.shapes.sizes import Sizes, merge, merge_size, product


@shape_rule(traits.CALLS)
def call(arguments: list[Fact], *, f: FunctionRef, context: InferenceContext) -> list[Fact]:
    return context.apply(f, arguments)


@shape_rule("BatchFunction")
def call_batched(
    arguments: list[Fact], captured: list[Fact], *, f: FunctionRef, context: InferenceContext
) -> list[Fact]:
    """A server may join or pad the arguments on axis 0, and cuts the results up again."""

    def of_any_length(x: Fact) -> Fact:
        return Fact(x.dtype, x.sizes and (None, *x.sizes[1:]))

    return list(map(of_any_length, context.apply(f, [*map(of_any_length, arguments), *captured])))


@shape_rule("SymbolicGradient")
def symbolic_gradient(
    inputs: list[Fact], *, f: FunctionRef, Tout: tuple[DType, ...], context: InferenceContext
) -> list[Fact]:
    for row in context.graph.library.gradients:
        if row.target == f.name:
            return context.apply(FunctionRef(row.gradient, f.attrs), inputs)
    # TensorFlow derives the gradient itself, and gives it the shapes of the function's inputs.
    return [Fact() if x.dtype is DType.resource else shape_like(x) for x in inputs[: len(Tout)]]


def truth(condition: Fact) -> bool | None:
    """A scalar is true unless it is zero or an empty string, and any other tensor unless it is empty."""
    if condition.sizes:
        count = product(condition.sizes)
        return bool(count) if isinstance(count, int) else None
    return None if condition.value is None else bool(condition.value.item())


def _branch(
    context: InferenceContext, branches: Sequence[FunctionRef], taken: int | None, inputs: list[Fact]
) -> list[Fact]:
    outcomes = [context.apply(branch, inputs, is_live=taken in (None, index)) for index, branch in enumerate(branches)]
    if taken is not None:
        return outcomes[taken]
    return [functools.reduce(Fact.join, facts) for facts in paired(*outcomes)]


@shape_rule(traits.IFS, "_If")
def if_(
    condition: Fact,
    inputs: list[Fact],
    *,
    then_branch: FunctionRef,
    else_branch: FunctionRef,
    context: InferenceContext,
) -> list[Fact]:
    return _branch(context, [else_branch, then_branch], truth(condition), inputs)


@shape_rule(traits.CASES)
def case(
    index: Fact, inputs: list[Fact], *, branches: tuple[FunctionRef, ...], context: InferenceContext
) -> list[Fact]:
    taken = lone_int(index)
    return _branch(
        context, branches, taken if taken is None or 0 <= taken < len(branches) else len(branches) - 1, inputs
    )


def loop_invariant(
    context: InferenceContext, initial: Sequence[Fact], step: Callable[[list[Fact]], list[Fact]]
) -> list[Fact]:
    """Facts that hold for a loop's variables after any number of steps.

    The context keeps the calls of the first step, in which a conflict is real, and of the last, which covers all.
    """
    state, kept_calls = list(initial), len(context.calls)
    for round_number in itertools.count():
        del context.calls[kept_calls:]
        results = step([fact.named() for fact in state])
        kept_calls = kept_calls if round_number else len(context.calls)
        widened = [fact.join(result) for fact, result in paired(state, results)]
        if widened == state:
            break
        state = widened if round_number < MAX_ROUNDS else [Fact() for _ in state]
    return state


@shape_rule(traits.WHILES, "_While")
def while_(inputs: list[Fact], *, cond: FunctionRef, body: FunctionRef, context: InferenceContext) -> list[Fact]:
    if [truth(fact) for fact in context.apply(cond, inputs)] == [False]:
        context.apply(body, inputs, is_live=False)
        return list(inputs)
    state = loop_invariant(context, inputs, functools.partial(context.apply, body))
    context.apply(cond, state)
    return state


@shape_rule("For")
def for_(
    start: Fact, limit: Fact, delta: Fact, inputs: list[Fact], *, body: FunctionRef, context: InferenceContext
) -> list[Fact]:
    return loop_invariant(context, inputs, lambda state: context.apply(body, [Fact(DType.int32, ()), *state]))


@shape_rule("ToBool")
def to_bool(x: Fact) -> Result:
    verdict = truth(x)
    return () if verdict is None else Fact.of(verdict)


@shape_rule("_ListToArray", "_ArrayToList")
def relist(tensors: list[Fact]) -> list[Fact]:
    return list(tensors)


@shape_rule("MapDefun")
def map_defun(
    arguments: list[Fact],
    captured: list[Fact],
    *,
    f: FunctionRef,
    output_shapes: tuple[Shape, ...],
    context: InferenceContext,
) -> list[Result]:
    count = functools.reduce(merge_size, map(first_size, arguments))
    rows = [Fact(x.dtype, after(x, 1)).named() for x in arguments]
    results = context.apply(f, [*rows, *captured], is_live=count != 0)
    shapes = []
    for result, hint in paired(results, output_shapes):
        # The kernel holds the rows to the hint. With no rows the hint is all that it has, and unknown sizes become 0.
        row: Sizes | None = declared(hint.dims)
        if isinstance(count, int) and count:
            row = merge(row, result.sizes, "the function's result and output_shapes")
        shapes.append(concatenated((count,), row))
    return list(shapes)
