"""Branches, loops and calls. The engine itself follows Merge, as that closes cycles."""

import functools
import itertools
from collections.abc import Callable, Sequence

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.ops import EFFECTS_OP
from graphdef.ir.order import MERGE_OPS, NEXT_ITERATION_OPS
from graphdef.passes import families
from graphdef.passes.shapes.calls import Context
from graphdef.passes.shapes.engine import MAX_ROUNDS
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.rules._common import Result, lone_int, shape_like
from graphdef.passes.shapes.sizes import product


@shape_rule("NoOp", "ControlTrigger", "Assert", "Abort", "PrintV2", EFFECTS_OP)
def no_output(*inputs: Fact | list[Fact]) -> list[Result]:
    return []


@shape_rule(*families.ENTERS, *families.EXITS, *NEXT_ITERATION_OPS, "Print")
def forward(x: Fact, printed: Sequence[Fact] = ()) -> Result:
    return x


@shape_rule("LoopCond")
def loop_condition(condition: Fact) -> Result:
    # Only False is passed on: a True in the first iteration would make all that follows the loop look dead.
    return condition if _truth(condition) is False else ()


@shape_rule(*families.SWITCHES, "_SwitchN")
def switch(x: Fact, choice: Fact, *, num_outs: int = 2) -> list[Fact]:
    return [x] * num_outs


@shape_rule(*MERGE_OPS)
def merge_(inputs: list[Fact]) -> list[Result]:
    return [functools.reduce(Fact.join, inputs), ()]


@shape_rule(*families.CALLS)
def call(arguments: list[Fact], *, f: FunctionRef, context: Context) -> list[Fact]:
    return context.apply(f, arguments)


@shape_rule("SymbolicGradient")
def symbolic_gradient(inputs: list[Fact], *, Tout: tuple[DType, ...]) -> list[Result]:
    """Each gradient has the shape of the function's input, if that is a plain tensor."""
    return [None if x.dtype is DType.resource else shape_like(x) for x in inputs[: len(Tout)]]


def _truth(condition: Fact) -> bool | None:
    """A scalar is true unless it is zero or an empty string, and any other tensor unless it is empty."""
    if condition.sizes:
        count = product(condition.sizes)
        return bool(count) if isinstance(count, int) else None
    return None if condition.value is None else bool(condition.value.item())


def _branch(context: Context, branches: Sequence[FunctionRef], taken: int | None, inputs: list[Fact]) -> list[Fact]:
    outcomes = [context.apply(branch, inputs, is_live=taken in (None, index)) for index, branch in enumerate(branches)]
    if taken is not None:
        return outcomes[taken]
    return [functools.reduce(Fact.join, facts) for facts in zip(*outcomes, strict=True)]


@shape_rule(*families.IFS, "_If")
def if_(
    condition: Fact, inputs: list[Fact], *, then_branch: FunctionRef, else_branch: FunctionRef, context: Context
) -> list[Fact]:
    return _branch(context, [else_branch, then_branch], _truth(condition), inputs)


@shape_rule(*families.CASES)
def case(index: Fact, inputs: list[Fact], *, branches: tuple[FunctionRef, ...], context: Context) -> list[Fact]:
    taken = lone_int(index)
    return _branch(
        context, branches, taken if taken is None or 0 <= taken < len(branches) else len(branches) - 1, inputs
    )


def loop_invariant(context: Context, initial: Sequence[Fact], step: Callable[[list[Fact]], list[Fact]]) -> list[Fact]:
    """Facts that hold for a loop's variables after any number of steps. The context keeps the last step's calls."""
    state, earlier_calls = list(initial), len(context.calls)
    for round_number in itertools.count():
        del context.calls[earlier_calls:]
        results = step([fact.named() for fact in state])
        widened = [fact.join(result) for fact, result in zip(state, results, strict=True)]
        if widened == state:
            break
        state = widened if round_number < MAX_ROUNDS else [Fact() for _ in state]
    return state


@shape_rule(*families.WHILES, "_While")
def while_(inputs: list[Fact], *, cond: FunctionRef, body: FunctionRef, context: Context) -> list[Fact]:
    if [_truth(fact) for fact in context.apply(cond, inputs)] == [False]:
        context.apply(body, inputs, is_live=False)
        return list(inputs)
    state = loop_invariant(context, inputs, functools.partial(context.apply, body))
    context.apply(cond, state)
    return state


@shape_rule("For")
def for_(
    start: Fact, limit: Fact, delta: Fact, inputs: list[Fact], *, body: FunctionRef, context: Context
) -> list[Fact]:
    return loop_invariant(context, inputs, lambda state: context.apply(body, [Fact(DType.int32, ()), *state]))


@shape_rule("ToBool")
def to_bool(x: Fact) -> Result:
    truth = _truth(x)
    return () if truth is None else Fact.of(truth)


@shape_rule("FakeParam")
def fake_param() -> Result:
    """It stands in for an output that a branch does not compute, and need not have the shape that it declares."""
    return None
