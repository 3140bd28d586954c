"""Recognising a While that does nothing but step an LSTM cell along a list, as Keras writes it. It needs no library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphdef.interp.backends.onednn.operations import Declined, decline_unless
from graphdef.interp.backends.onednn.tracing import is_plain
from graphdef.interp.steps import Block, Plan, Step
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.effects import UNOBSERVABLE
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.ops.traits import ADDITIONS, BIAS_ADDITIONS, PLAIN_IDENTITIES


class _MatchedPlan:
    """A plan, as a pattern is matched against it. Its arguments are its first slots."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.graph = plan, plan.block.scope.graph
        self.steps = [step for step in plan.block.steps if isinstance(step, Step) and is_plain(step)]
        decline_unless(len(self.steps) == len(plan.block.steps), "it branches")
        effects = (self.graph.library.effects(step.node) for step in self.steps)
        decline_unless(all(effect in UNOBSERVABLE for effect in effects), "it has an effect")
        self._makers = {slot: step for step in self.steps for slot in step.outputs}

    def source(self, slot: int) -> int:
        while slot in self._makers and self._makers[slot].node.op in PLAIN_IDENTITIES | {RESULT_OP}:
            slot = self._makers[slot].inputs[0]
        return slot

    def op(self, slot: int) -> str:
        return self._makers[slot].node.op if slot in self._makers else ""

    def maker(self, slot: int, *ops: str) -> Step:
        decline_unless(self.op(slot) in ops, "it has another op")
        return self._makers[slot]

    def operands(self, slot: int, *ops: str) -> list[int]:
        return list(map(self.source, self.maker(slot, *ops).inputs))

    def pair(self, slot: int, op: str, first: str) -> list[int]:
        """The operands of a commutative op, with one that `first` makes in front."""
        return sorted(self.operands(slot, op), key=lambda operand: self.op(operand) != first)

    def number(self, slot: int) -> Any:
        value = self.plan.template[slot]
        return None if value is None or value.ndim else value.item()


class LstmLoop:
    """Its parts, as slots of the body. Those of the loop's variables are their indices. Making one may raise Declined.

    It goes on while each counter in `bounds` is less than its bound, and reads `sequence` at the counter `position`.
    Each of `records` is a list into which `h` is written, with the index for that.
    """

    def __init__(self, step: Step) -> None:
        function = step.context(step.node).function
        condition, body = (_MatchedPlan(function(step.node.attrs[name]).plan()) for name in ("cond", "body"))
        self._body, results = body, list(map(body.source, body.plan.results))
        decline_unless(len(results) == len(step.inputs) and len(condition.plan.results) == 1, "it is malformed")
        self._carried = {index for index, result in enumerate(results) if result != index}
        self._changing, invariant = set(self._carried), []
        for inner in body.steps:
            if self._changing.isdisjoint(inner.inputs):
                invariant.append(inner)
            else:
                self._changing.update(inner.outputs)
        self._invariant = Block(body.plan.block.scope, invariant, {slot for s in invariant for slot in s.outputs})
        self.counters = [index for index in self._carried if self._is_increment(results[index], index)]
        written = [index for index in self._carried if body.op(results[index]) == "TensorListSetItem"]
        states = sorted(self._carried.difference(self.counters, written), key=lambda i: body.op(results[i]) != "Mul")
        decline_unless(len(states) == 2, "it has other variables")
        self.h, self.c = states
        self._match_sum(self._match_gates(results[self.h], results[self.c]))
        self.records = [self._match_record(index, results[index], results[self.h]) for index in written]
        self._extra: list[Array] = []
        self.bounds = self._match_bounds(condition, condition.source(condition.plan.results[0]), len(results))
        self.numbers = {*self.counters, *(pair[1] for pair in (*self.bounds, *self.records))}

    def before_first_step(self, values: Sequence[Array]) -> list[Any]:
        """The body's slots, with the variables and all that does not change filled in."""
        slots = [*values, *self._body.plan.template[len(values) :], *self._extra]
        self._invariant.execute(slots, None)
        return slots

    def fixed_value(self, slot: int, constants: Sequence[Array | None]) -> Array | None:
        """What an invariant slot holds in every run, given those of the loop's inputs that are constant."""
        return constants[slot] if slot < len(constants) else self._body.plan.template[slot]

    def _is_increment(self, slot: int, index: int) -> bool:
        operands = self._body.operands(slot, *ADDITIONS) if self._body.op(slot) in ADDITIONS else []
        return index in operands and any(type(n := self._body.number(i)) is int and n == 1 for i in operands)

    def _match_gates(self, h: int, c: int) -> int:
        """The sum from which the gates are split, in oneDNN's order: input, forget, candidate, output."""
        body = self._body
        emit, squashed = body.pair(h, "Mul", "Sigmoid")
        terms = [body.pair(term, "Mul", "Sigmoid") for term in body.operands(c, *ADDITIONS)]
        (forget, old), (admit, candidate) = sorted(terms, key=lambda term: term[1] != self.c)
        decline_unless(old == self.c and body.operands(squashed, "Tanh") == [c], "its state is another")
        gates = zip((admit, forget, candidate, emit), ("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"), strict=True)
        parts = [body.operands(gate, op)[0] for gate, op in gates]
        split = body.maker(parts[0], "Split")
        axis, whole = map(body.source, split.inputs)
        is_float = split.node.attrs["T"] is DType.float32
        decline_unless(is_float and list(split.outputs) == parts and body.number(axis) in (1, -1), "other gates")
        return whole

    def _match_sum(self, whole: int) -> None:
        body, sums = self._body, ADDITIONS | BIAS_ADDITIONS
        outer = body.operands(whole, *sums)
        terms = [term for slot in outer for term in (body.operands(slot, *sums) if body.op(slot) in sums else [slot])]
        products = [slot for slot in terms if slot in self._changing]
        decline_unless(len(terms) == 3 and len(products) == 2, "it is another sum")
        for attrs in (body.graph.attrs_of(body.maker(slot, "MatMul").node) for slot in products):
            decline_unless(not attrs["transpose_a"] and not attrs["transpose_b"], "it transposes")
        factors = sorted((body.operands(slot, "MatMul") for slot in products), key=lambda pair: pair[0] == self.h)
        (x, kernel), (h, recurrent) = factors
        self.sequence, self.position, _ = body.operands(x, "TensorListGetItem")
        self.weights = [kernel, recurrent, *(slot for slot in terms if slot not in products)]
        is_fixed = self._changing.isdisjoint([self.sequence, *self.weights])
        decline_unless(is_fixed and h == self.h and self.position in self.counters, "it reads something else")

    def _match_record(self, variable: int, result: int, h: int) -> tuple[int, int]:
        target, index, item = self._body.operands(result, "TensorListSetItem")
        is_simple = index in self.counters or index not in self._changing
        decline_unless(is_simple and (target, item) == (variable, h), "it records something else")
        return variable, index

    def _match_bounds(self, condition: _MatchedPlan, slot: int, arity: int) -> list[tuple[int, int]]:
        tests = condition.operands(slot, "LogicalAnd") if condition.op(slot) == "LogicalAnd" else [slot]
        bounds = []
        for counter, bound in (condition.operands(test, "Less") for test in tests):
            if condition.number(bound) is not None:  # It gets a slot after those of the body.
                self._extra.append(condition.plan.template[bound])
                bound = len(self._body.plan.template) + len(self._extra) - 1
            elif bound >= arity or bound in self._carried:
                raise Declined("its bound changes")
            decline_unless(counter in self.counters, "it does not count its steps")
            bounds.append((counter, bound))
        return bounds
