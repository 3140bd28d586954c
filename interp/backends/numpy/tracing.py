"""Compiling a plan for the shapes of one run.

Each step is folded if its inputs are constants, or lowered to NumPy calls on buffers, or else left to its kernel.
The result of a kernel is guessed to keep its shape, a variable its value and a Switch its way. Guards check that.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Container, Hashable, Sequence
from typing import Any

import numpy as np

from graphdef.interp.backends.numpy import guards
from graphdef.interp.backends.numpy.code import REGISTERS, Origin
from graphdef.interp.backends.numpy.loops import inline_loop
from graphdef.interp.backends.numpy.lowerings.table import FORWARDING_OPS, VIEW_OPS, lower, lowered_ops
from graphdef.interp.backends.numpy.machine import Compiled
from graphdef.interp.backends.numpy.samples import MOST_KEPT_ELEMENTS
from graphdef.interp.backends.numpy.segments import Specialize, segmented_loop
from graphdef.interp.backends.numpy.storage import BULKY_BYTES, TermStorage
from graphdef.interp.backends.numpy.terms import Term, TracedNode
from graphdef.interp.binding import checked_outputs
from graphdef.interp.registry import KERNELS
from graphdef.interp.steps import Loop, Plan, Step
from graphdef.interp.values import DEAD
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.signatures import EFFECTS_OP
from graphdef.ir.ops.traits import SHAPE_READERS, WHILES

_IDLE_OPS = frozenset({"NoOp", EFFECTS_OP})
_VARIABLE_UPDATES = ("Assign", "ResourceApply", "ResourceScatter", "ResourceSparseApply")


def compile_plan(
    plan: Plan, samples: Sequence[Any], arity: int, failed: Collection[Hashable], specialize: Specialize
) -> Compiled | None:
    """Code that makes none of the `failed` guesses, or None if it would be no faster than the plan."""
    writes_variables = any(step.node.op.startswith(_VARIABLE_UPDATES) for step in plan.block.steps)
    tracer = Tracer({*failed, guards.VARIABLES_STAY} if writes_variables else failed, specialize)
    arguments = [tracer.in_register(sample, guess=index) for index, sample in enumerate(samples[:arity])]
    results = tracer.trace(plan, samples, arguments)
    if not tracer.savings:
        return None
    return Compiled.of(tracer.code, list(map(tracer.register_of, results)), tracer.carried, tracer.bulky)


class Tracer(TermStorage):
    def __init__(self, failed: Container[Hashable], specialize: Specialize) -> None:
        super().__init__(failed)
        self._specialize = specialize

    def trace(self, plan: Plan, samples: Sequence[Any], arguments: Sequence[Term]) -> list[Term]:
        """Write the code of a plan at the current level, and give its results."""
        terms = dict(enumerate(arguments)) | {slot: Term.of(plan.template[slot]) for _, slot in plan.constants}
        readers = Counter([*plan.results, *(slot for step in plan.block.steps for slot in step.reads)])
        for step in plan.block.steps:
            self.code.origin = Origin(plan.block.scope, step)
            if isinstance(step, Loop):
                outputs = self._frame(plan, step, [terms[slot] for slot in step.reads], samples)
            elif any(samples[slot] is DEAD for slot in step.guards):
                outputs = [Term.of(DEAD) for _ in step.writes]
            else:
                outputs = self._step(step, [terms[slot] for slot in step.inputs], [samples[i] for i in step.outputs])
                outputs += [Term.of(True)] if step.token is not None else []
            for slot, term in zip(step.writes, outputs, strict=True):
                terms[slot] = term
                term.readers += readers[slot]
        return [terms.get(slot) or Term.of(None) for slot in plan.results]

    def _step(self, step: Step, inputs: list[Term], samples: list[Any]) -> list[Term]:
        graph = self.code.origin.scope.graph
        op = step.node.op
        has_effect = step.routes or step.reads_reference or graph.library.is_stateful(step.node)
        if not step.reads_reference and op not in graph.functions and KERNELS.is_built_in(op):
            outputs = self._without_kernel(step, inputs, samples, has_effect)
            if outputs is not None:
                return outputs
        if not has_effect and all(term.is_constant for term in inputs):
            return self._folded(step, inputs, samples)
        outputs = self._by_kernel(step, inputs, samples, has_effect)
        if op == "ReadVariableOp" and guards.VARIABLES_STAY not in self.failed:
            self.guard(functools.partial(guards.expect_variable, value=samples[0]), outputs[0])
            return [Term.of(samples[0])]
        return self._with_known_liveness(outputs) if step.routes else outputs

    def _without_kernel(self, step: Step, inputs: list[Term], samples: list[Any], effect: bool) -> list[Term] | None:
        op = step.node.op
        if step.backend != "reference":
            return None
        if op in FORWARDING_OPS or op in _IDLE_OPS or op == "Enter":
            return list(inputs)
        if op == "Switch":
            return self._switch(*inputs, taken=samples[0] is DEAD)
        if op == "Merge":
            chosen = Term.of(DEAD) if samples[1] is DEAD else inputs[int(samples[1])]
            return [chosen, Term.of(samples[1])]
        if not effect and all(term.is_constant for term in inputs):
            return None
        if op in WHILES:
            return inline_loop(self, self.trace, step, inputs, samples, has_effect=effect)
        if op in SHAPE_READERS and all(term.is_number for term in inputs):
            return self._from_shapes(step, inputs, samples)
        return self._lowered(step, inputs, samples) if op in lowered_ops() else None

    def _switch(self, data: Term, predicate: Term, *, taken: bool) -> list[Term]:
        if not predicate.is_constant:
            self.guard(guards.expect_predicate, predicate, taken)
        return [Term.of(DEAD), data] if taken else [data, Term.of(DEAD)]

    def _with_known_liveness(self, outputs: list[Term]) -> list[Term]:
        for term in outputs:
            self.guard(guards.expect_liveness, term, term.sample is DEAD)
        return [Term.of(DEAD) if term.sample is DEAD else term for term in outputs]

    def _folded(self, step: Step, inputs: list[Term], samples: list[Any]) -> list[Term]:
        self.savings += 1
        if any(sample.size > MOST_KEPT_ELEMENTS for sample in samples):
            samples = checked_outputs(step.call(*[term.sample for term in inputs]), step.dtypes)
        return list(map(Term.of, samples))

    def _from_shapes(self, step: Step, inputs: list[Term], samples: list[Any]) -> list[Term]:
        for term in inputs:
            self.rely_on_shape(term)
        return self._folded(step, inputs, samples)

    def _lowered(self, step: Step, inputs: list[Term], samples: list[Any]) -> list[Term] | None:
        outputs = [Term(sample, level=max(term.level for term in inputs)) for sample in samples]
        if not all(term.is_number for term in (*inputs, *outputs)) or _costs_more_to_load(step, inputs, samples[0]):
            return None
        for term in inputs:
            self.array_of(term)
        attrs = self.code.origin.scope.graph.attrs_of(step.node)
        site = TracedNode(self.code, step, attrs, inputs, samples[0].shape, samples[0].dtype)
        with self.code.at_level(outputs[0].level):
            arrays = lower(site)
        if arrays is None:
            return None
        self.savings += 1
        for term in inputs:  # The shapes of its results follow from these.
            self.rely_on_shape(term)
        for term, array in zip(outputs, arrays, strict=True):
            assert (array.shape, array.dtype) == (term.sample.shape, term.sample.dtype), step.node.op
            term.array, term.site = array, site
        return [Term.of(array) if site.are_constant(array) else t for t, array in zip(outputs, arrays, strict=True)]

    def _by_kernel(self, step: Step, inputs: list[Term], samples: list[Any], has_effect: bool) -> list[Term]:
        varies = any(term.varies for term in inputs)
        outputs = [self.in_register(sample, step, varies=varies and np.ndim(sample) > 0) for sample in samples]
        reads, writes = list(map(self.register_of, inputs)), list(map(self.register_of, outputs))
        moved = Step(step.node, step.call, reads, writes)
        moved.dtypes, moved.routes = step.dtypes, step.routes
        settled = writes if has_effect else None
        self.code.add(moved.action(), REGISTERS, registers=reads + writes, kernel_inputs=reads, settled=settled)
        return outputs

    def _frame(self, plan: Plan, loop: Loop, inputs: list[Term], samples: Sequence[Any]) -> list[Term]:
        """An Enter/Exit loop goes round as it was planned, with the stretches of its body compiled apart."""
        outputs = [self.in_register(samples[slot], loop) for slot in loop.writes]
        reads, writes = list(map(self.register_of, inputs)), list(map(self.register_of, outputs))
        given = zip(loop.reads, inputs, strict=True)
        constants = {slot: term.sample for slot, term in given if term.is_constant and term.array is not None}
        iterate, size = segmented_loop(loop, constants, self._specialize).action(), len(plan.template)
        self.savings += 1

        def action(registers: list[Any]) -> None:
            slots: list[Any] = [None] * size
            for slot, register in zip(loop.reads, reads, strict=True):
                slots[slot] = registers[register]
            iterate(slots)
            for slot, register in zip(loop.writes, writes, strict=True):
                registers[register] = slots[slot]

        self.code.add(action, REGISTERS, registers=reads + writes, kernel_inputs=reads, settled=writes)
        return self._with_known_liveness(outputs)


def _costs_more_to_load(step: Step, inputs: Sequence[Term], result: Array) -> bool:
    """Copying a large input into a buffer does not pay if the node does little with each of its elements."""
    largest = max((term.sample.nbytes for term in inputs if term.array is None), default=0)
    return bool(largest >= BULKY_BYTES and (step.node.op in VIEW_OPS or largest > 8 * result.nbytes))
