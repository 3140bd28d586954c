"""Branches and loops whose predicate differs between rows. A function never sees a row that would not have run it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import runs_stray_effects
from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.calling import Batched, CallForm
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.subgraphs import Subgraph, add_call, add_if, add_while
from graphdef.passes.shapes.facts import Fact


def truth_by_row(build: BatchBuilder, predicate: Operand, size: Ref) -> Ref:
    """A scalar is true unless it is zero or the empty string, and any other tensor unless it is empty."""
    if (predicate.dtype, predicate.rank) == (DType.bool, 0):
        return predicate.ref
    count = build.count(predicate.ref, 1)
    elements = build.reshape(predicate.ref, size, count)
    has_nonzero = build.op("Any", build.op("NotEqual", elements, build.op("ZerosLike", elements)), 1)
    is_filled_array = build.op("Greater", build.product(count, build.row_rank(predicate)), 0)
    return build.op("LogicalOr", has_nonzero, is_filled_array)


def branch_by_row(
    build: BatchBuilder, node: Node, taken: Ref, branches: Sequence[FunctionRef], arguments: Sequence[Operand]
) -> list[Operand]:
    """Deal the rows out to the branches that `taken` numbers, and put the results back in order."""
    _require_divisible(arguments)
    blanks = [_no_rows(build, fact, arguments) for fact in build.results]
    groups = build.outputs(
        build.op("DynamicPartition", build.range(0, build.size), taken, num_partitions=len(branches))
    )
    outcomes = []
    for branch, rows in zip(branches, groups, strict=True):
        function = build.functions.batched(
            branch, arguments, CallForm(forced=None, runs_strays=runs_stray_effects(node))
        )
        count = build.op("Size", rows)
        inputs = [count, *(_pick(build, x.ref, rows) if x.batched else x.ref for x in arguments)]
        outcomes.append(_call_unless_empty(build, build.use(function), inputs, blanks))
    build.waits += outcomes
    if not blanks:
        build.op("NoOp")
    columns = zip(*map(build.outputs, outcomes), strict=True)
    return [Operand(build.op("DynamicStitch", list(groups), list(column)), batched=True) for column in columns]


def _call_unless_empty(build: BatchBuilder, function: FunctionRef, inputs: Sequence[Ref], blanks: Sequence[Ref]) -> Ref:
    """Even with no rows, a branch could fail in what it computes from shared tensors."""
    everything = [*inputs, *blanks]
    run, skip = Subgraph(build, everything), Subgraph(build, everything)
    call = add_call(run.build, function, run.arguments[: len(inputs)])
    branches = [
        run.finish("some_rows", run.build.outputs(call), [call]),
        skip.finish("no_rows", skip.arguments[len(inputs) :]),
    ]
    return add_if(build, build.op("Greater", inputs[0], 0), everything, branches)


def loop_by_row(
    build: BatchBuilder, start: Sequence[Operand], test: Batched, step: Batched, invariants: Sequence[bool]
) -> list[Operand]:
    """Run the body on the rows that are still going, and set each row aside when its condition fails."""
    _require_divisible(start)
    changing = [index for index, is_invariant in enumerate(invariants) if not is_invariant]
    blanks = [_no_rows(build, build.results[index], start) for index in changing]
    sieve = _Sieve(build.use(test), test.results[0].fact, [x.batched for x in start], changing)
    step_ref = build.use(step)
    no_rows = build.const(np.zeros(0, np.int32))
    state = sieve.apply(build, [build.size, *(x.ref for x in start)], build.range(0, build.size), [no_rows, *blanks])

    condition, body, count = Subgraph(build, state), Subgraph(build, state), 1 + len(start)
    has_rows = condition.build.op("Greater", condition.arguments[0], 0)
    call = add_call(body.build, step_ref, body.arguments[:count])
    after = sieve.apply(body.build, body.build.outputs(call), body.arguments[count], body.arguments[count + 1 :])
    loop = add_while(build, state, condition.finish("has_rows", [has_rows]), body.finish("step_rows", after, [call]))

    order, *finished = build.outputs(loop)[count + 1 :]
    build.waits.append(loop)
    results = list(start)
    for index, values in zip(changing, finished, strict=True):
        results[index] = Operand(build.op("DynamicStitch", [order], [values]), batched=True)
    return results


class _Sieve:
    """Tests the rows, and moves those that are done from the loop's variables to the finished results."""

    def __init__(self, test: FunctionRef, verdict: Fact, flags: Sequence[bool], changing: Sequence[int]) -> None:
        self._test, self._verdict, self._flags, self._changing = test, verdict, flags, changing

    def apply(self, build: BatchBuilder, variables: Sequence[Ref], rows: Ref, finished: Sequence[Ref]) -> list[Ref]:
        """The next state. `variables` starts with their number of rows, and `finished` with the rows' numbers."""
        size, *values = variables
        verdicts = Operand(add_call(build, self._test, variables), True, self._verdict)
        goes_on = build.cast(truth_by_row(build, verdicts, size), DType.int32)
        done, going = build.outputs(build.op("DynamicPartition", build.range(0, size), goes_on, num_partitions=2))
        leaving = [_pick(build, rows, done)]
        for index in self._changing:
            value = values[index]
            leaving.append(
                _pick(build, value, done) if self._flags[index] else build.tile(value, build.op("Size", done))
            )
        staying = [_pick(build, ref, going) if flag else ref for ref, flag in zip(values, self._flags, strict=True)]
        joined = [build.op("ConcatV2", list(pair), 0) for pair in zip(finished, leaving, strict=True)]
        return [build.op("Size", going), *staying, _pick(build, rows, going), *joined]


def _pick(build: BatchBuilder, ref: Ref, rows: Ref) -> Ref:
    return build.op("GatherV2", ref, rows, 0)


def _require_divisible(operands: Sequence[Operand]) -> None:
    if any(x.batched and x.dtype is DType.variant for x in operands):
        raise CannotBatchError("its predicate differs between rows, which share a tensor list or other container")


def _no_rows(build: BatchBuilder, row: Fact, operands: Sequence[Operand]) -> Ref:
    """An empty batch of a result."""
    if row.dtype is None or row.dtype in (DType.variant, DType.resource):
        raise CannotBatchError("its predicate differs between rows, and it gives a resource or a container")
    shape = build.shape_from(row, operands)
    if shape is None:
        raise CannotBatchError("its predicate differs between rows, and the shape of a result may differ with it")
    return build.reshape(build.const([], row.dtype), 0, shape)
