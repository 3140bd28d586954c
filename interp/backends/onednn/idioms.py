"""Recognising the groups of steps in which graphs spell out an activation or a layer norm."""

from __future__ import annotations

import contextlib
import functools
import heapq
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from graphdef.interp.backends.onednn.expressions import Expressions, constant
from graphdef.interp.backends.onednn.operations import Declined, NativeTensor, decline_unless
from graphdef.interp.backends.onednn.tracing import Seen, is_plain, seen
from graphdef.interp.backends.onednn.translation import ACTIVATIONS
from graphdef.interp.backends.tails import is_tail_hidden
from graphdef.interp.steps import Loop, Plan, Step
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.formulas import FORMULAS, Atom, Formula, NoFormulaError, X, activation_of

Express: TypeAlias = Callable[[Expressions, NativeTensor], NativeTensor]

_MOST_STEPS = 24
_CENTRED = X - X.into("mean")
_VARIANCE = (_CENTRED * _CENTRED).into("mean")
# Keras takes off what rounding has left of the mean.
_VARIANCES = (_VARIANCE, (_VARIANCE - _CENTRED.into("mean") * _CENTRED.into("mean")).into("relu"))


class Idiom(NamedTuple):
    """Steps that compute the output of the last from `source` alone, and whose other results nothing reads."""

    steps: Sequence[Step]
    source: int
    express: Express


def with_idioms(plan: Plan, traced: Mapping[int, Seen | None]) -> list[Step | Loop | Idiom]:
    """The plan's steps, with each idiom in the place of its last."""
    finder, steps = _Finder(plan, traced), plan.block.steps
    owners: dict[Step | Loop, Idiom] = {}
    for slot, readers in finder.readers.items():
        source = traced.get(slot)
        # Every idiom reads its source twice.
        if len(readers) > 1 and source is not None and source.sizes is None and source.shape:
            idiom = finder.longest_idiom(slot, source)
            if idiom is not None and owners.keys().isdisjoint(idiom.steps):
                owners.update(dict.fromkeys(idiom.steps, idiom))
    return [owners.get(step, step) for step in steps if step not in owners or owners[step].steps[-1] is step]


class _Finder:
    def __init__(self, plan: Plan, traced: Mapping[int, Seen | None]) -> None:
        self._plan, self._traced, self._results = plan, traced, set(plan.results)
        self.readers: dict[int, list[int]] = {}
        for index, step in enumerate(plan.block.steps):
            for slot in step.reads:
                self.readers.setdefault(slot, []).append(index)

    def longest_idiom(self, slot: int, source: Seen) -> Idiom | None:
        formulas, steps = self._follow(slot, source)
        for last in reversed(steps.values()):
            result = self._traced.get(last.outputs[0])
            if result is not None and result.shape == source.shape:
                express = self._recognize(formulas[last.outputs[0]], source.shape[-1])
                if express is not None and (members := self._private_ancestors(last, steps)):
                    is_precise = any(step.node.op == "Erfc" for step in members)
                    if not is_precise or is_tail_hidden(self._plan.block.scope.graph, last.node, source.shape):
                        return Idiom(members, slot, express)
        return None

    def _follow(self, slot: int, source: Seen) -> tuple[dict[int, Formula], dict[int, Step]]:
        """The steps that need only the source and constants, by their index, and the formulas of their slots."""
        formulas, pending = {slot: X}, self.readers[slot][:_MOST_STEPS]
        steps: dict[int, Step] = {}
        while pending and len(steps) < _MOST_STEPS:
            index = heapq.heappop(pending)
            step = self._plan.block.steps[index]
            if index not in steps and isinstance(step, Step) and is_plain(step):
                with contextlib.suppress(Declined, NoFormulaError):
                    formula = self._formula(step, formulas, source)
                    formulas[step.outputs[0]], steps[index] = formula, step
                    for reader in self.readers.get(step.outputs[0], [])[:_MOST_STEPS]:
                        heapq.heappush(pending, reader)
        return formulas, steps

    def _formula(self, step: Step, formulas: Mapping[int, Formula], source: Seen) -> Formula:
        op, rank = step.node.op, len(source.shape)
        result = self._traced.get(step.outputs[0]) if op == "Mean" or op in FORMULAS else None
        decline_unless(result is not None and len(result.shape) == rank, "it is not part of a known formula")
        if op != "Mean":
            return FORMULAS[op](*[formulas.get(slot) or self._constant(slot) for slot in step.inputs])
        axes = self._plan.template[step.inputs[1]]
        decline_unless(axes is not None and axes.ravel().tolist() in ([-1], [rank - 1]), "it is over other axes")
        decline_unless(step.inputs[0] in formulas, "it is the mean of something else")
        return formulas[step.inputs[0]].into("mean")

    def _constant(self, slot: int) -> Formula:
        value = self._plan.template[slot]
        is_row = value is not None and math.prod(value.shape[:-1]) == 1
        decline_unless(is_row and value.dtype == np.float32 and seen(value), "it is no number or row of numbers")
        return Formula.of(value.item() if value.size == 1 else Atom("row", slot))

    def _recognize(self, formula: Formula, width: int) -> Express | None:
        if name := activation_of(formula):
            return functools.partial(Expressions.activate, activation=ACTIVATIONS[name])
        for root in formula.atoms("rsqrt"):
            assert isinstance(root.argument, Formula)
            epsilon = root.argument.constant_term
            if epsilon > 0 and root.argument - epsilon in _VARIANCES:
                return self._layer_norm(formula, _CENTRED * Formula.of(root), epsilon, width)
        return None

    def _layer_norm(self, formula: Formula, normalized: Formula, epsilon: float, width: int) -> Express | None:
        rows: list[Atom | float] = [*formula.atoms("row")[:2]]
        for scale, offset in itertools.product([1.0, *rows], [0.0, *rows]):
            if formula == normalized * Formula.of(scale) + Formula.of(offset):
                first, second = (constant(self._row(each, width)) for each in (scale, offset))
                return functools.partial(Expressions.layer_norm, scale=first, offset=second, epsilon=epsilon)
        return None

    def _row(self, term: Atom | float, width: int) -> Array:
        if not isinstance(term, Atom):
            return np.full(width, term, np.float32)
        assert isinstance(term.argument, int)
        return np.ravel(self._plan.template[term.argument])

    def _private_ancestors(self, last: Step, steps: dict[int, Step]) -> list[Step]:
        """The steps that lead to `last`, or none if anything else needs one of them."""
        needed, members = set(last.outputs), {}
        for index, step in reversed(steps.items()):
            if step.outputs[0] in needed:
                members[index] = step
                needed.update(step.inputs)
        inner = [step.outputs[0] for step in members.values() if step is not last]
        is_private = self._results.isdisjoint(inner) and all(i in members for slot in inner for i in self.readers[slot])
        return list(reversed(members.values())) if is_private else []
