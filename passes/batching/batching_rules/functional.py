"""Calls, branches and loops. Where rows disagree on a predicate, each function gets only the rows that reach it."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import runs_stray_effects
from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref, producer
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.calling import Batched, CallForm
from graphdef.passes.batching.diverging import branch_by_row, loop_by_row, truth_by_row
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule
from graphdef.passes.batching.subgraphs import add_call, add_case, add_if, add_while
from graphdef.passes.batching.variants import is_empty_list


def call_by_name(build: BatchBuilder, node: Node, *arguments: Operand) -> list[Operand]:
    """The rule of a node whose op is a function of the library."""
    return call(build, node, list(arguments), f=FunctionRef(node.op, node.attrs))


@batching_rule(traits.CALLS)
def call(build: BatchBuilder, node: Node, arguments: list[Operand], *, f: FunctionRef) -> list[Operand]:
    function = build.functions.batched(f, arguments, CallForm(runs_strays=runs_stray_effects(node)))
    return _operands(build, add_call(build, build.use(function), _with_size(build, arguments)), function.flags)


@batching_rule(traits.IFS)
def if_(
    build: BatchBuilder,
    node: Node,
    predicate: Operand,
    arguments: list[Operand],
    *,
    then_branch: FunctionRef,
    else_branch: FunctionRef,
) -> list[Operand]:
    branches = [then_branch, else_branch]
    if not predicate.batched:
        refs, flags = _alike(build, node, branches, arguments)
        return _operands(build, add_if(build, predicate.ref, _with_size(build, arguments), refs), flags)
    is_false = build.op("LogicalNot", truth_by_row(build, predicate, build.size))
    return branch_by_row(build, node, build.cast(is_false, DType.int32), branches, arguments)


@batching_rule(traits.CASES)
def case(
    build: BatchBuilder, node: Node, index: Operand, arguments: list[Operand], *, branches: tuple[FunctionRef, ...]
) -> list[Operand]:
    if not index.batched:
        refs, flags = _alike(build, node, branches, arguments)
        return _operands(build, add_case(build, index.ref, _with_size(build, arguments), refs), flags)
    choices, last = build.with_rank(index, 0).ref, len(branches) - 1
    taken = build.op("SelectV2", build.op("Less", choices, 0), last, build.op("Minimum", choices, last))
    return branch_by_row(build, node, taken, branches, arguments)


def _alike(
    build: BatchBuilder, node: Node, branches: Sequence[FunctionRef], arguments: Sequence[Operand]
) -> tuple[list[FunctionRef], tuple[bool, ...]]:
    """Batched branches that agree on which results are batched, and those flags."""
    form = CallForm(runs_strays=runs_stray_effects(node))
    drafts = [build.functions.batched(branch, arguments, form) for branch in branches]
    flags = tuple(map(any, zip(*(draft.flags for draft in drafts), strict=True)))
    finals = [
        draft if draft.flags == flags else build.functions.batched(branch, arguments, evolve(form, forced=flags))
        for branch, draft in zip(branches, drafts, strict=True)
    ]
    return list(map(build.use, finals)), flags


@batching_rule(traits.WHILES)
def while_(
    build: BatchBuilder, node: Node, initial: list[Operand], *, cond: FunctionRef, body: FunctionRef
) -> list[Operand]:
    form = CallForm(runs_strays=runs_stray_effects(node))
    try:
        state, step = _settled(build, body, [x.batched for x in initial], form)
    except CannotBatchError:
        # A list can be made batched only where it is made, and the body may need that.
        state, step = _settled(build, body, [x.batched or is_empty_list(build, x) for x in initial], form)
    test = build.functions.batched(cond, state, form)
    start = [
        Operand(build.batched(x), True, x.fact) if variable.batched else x
        for x, variable in zip(initial, state, strict=True)
    ]
    if any(test.flags):
        return loop_by_row(build, start, test, step, _invariants(build, body))
    loop = add_while(build, _with_size(build, start), build.use(test), build.use(step))
    return [Operand(ref, x.batched) for ref, x in zip(build.outputs(loop)[1:], state, strict=True)]


def _settled(
    build: BatchBuilder, body: FunctionRef, flags: Sequence[bool], form: CallForm
) -> tuple[list[Operand], Batched]:
    """The loop's variables and its body, once every variable that ever meets the batch is batched from the start."""
    while True:
        # What holds for a loop's results holds for its variables in every round.
        state = [Operand("", flag, fact) for flag, fact in zip(flags, build.results, strict=True)]
        step = build.functions.batched(body, state, evolve(form, forced=tuple(flags), returns_size=True))
        if step.flags == tuple(flags):
            return state, step
        flags = step.flags


def _invariants(build: BatchBuilder, function: FunctionRef) -> list[bool]:
    """For each variable of a loop, whether the body hands it on as it is."""
    body, found = build.functions.body(function), []
    for argument, result in zip(body.inputs.values(), body.outputs.values(), strict=False):
        while body.nodes[producer(result)].op == "Identity":
            result = body.nodes[result].inputs[0]
        found.append(result == argument)
    return found


def _with_size(build: BatchBuilder, arguments: Sequence[Operand]) -> list[Ref]:
    return [build.size, *(x.ref for x in arguments)]


def _operands(build: BatchBuilder, ref: Ref, flags: Sequence[bool]) -> list[Operand]:
    return [Operand(output, flag) for output, flag in zip(build.outputs(ref), flags, strict=True)]
