"""Batched versions of the functions of a library."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.graph import Graph
from graphdef.ir.refs import Ref, producer
from graphdef.passes.batching.calling import Batched, CallForm
from graphdef.passes.batching.definitions import Definitions
from graphdef.passes.batching.engine import BatchConversion, convert
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.shapes.facts import Fact

# Calls are followed on Python's stack.
_MAX_DEPTH = 32


class Functions(Definitions):
    """Converts each function of a graph once for each way in which it is called."""

    def __init__(self, graph: Graph, avoiding: Iterable[str] = ()) -> None:
        super().__init__(graph, avoiding)
        self._done: dict[Hashable, Batched | str] = {}
        self._active: list[str] = []

    def batched(self, function: FunctionRef, arguments: Sequence[Operand], form: CallForm) -> Batched:
        facts = _renumbered([x.fact for x in arguments])
        flags = tuple(x.batched for x in arguments)
        key = (function, facts, flags, form)
        if key not in self._done:
            if function.name in self._active or len(self._active) >= _MAX_DEPTH:
                raise CannotBatchError(f"function {function.name!r:.200} is recursive, or calls are nested too deeply")
            self._active.append(function.name)
            try:
                self._done[key] = self._convert(function, facts, flags, form)
            except CannotBatchError as refusal:
                self._done[key] = f"in function {function.name!r:.200}, {refusal!s:.600}"
            finally:
                self._active.pop()
        outcome = self._done[key]
        if isinstance(outcome, str):
            raise CannotBatchError(outcome)
        return outcome

    def _convert(self, function: FunctionRef, facts: Sequence[Fact], flags: Sequence[bool], form: CallForm) -> Batched:
        body = self.body(function, runs_strays=form.runs_strays)
        names = list(body.inputs.values())
        if len(names) != len(facts):
            raise CannotBatchError(f"it takes {len(names)} inputs, but gets {len(facts)}")
        batched = [name for name, flag in zip(names, flags, strict=True) if flag]
        given = {name: fact.named() for name, fact in zip(names, facts, strict=True)}
        done = convert(self, body, batched, given, function=function.name, takes_size=form.takes_size)
        results = _results(done, form.forced)
        size = {done.build.size: done.build.size}
        outputs = {**(size if form.returns_size else {}), **{key: x.ref for key, x in results.items()}}
        if effects := done.waits_for(ref for key, ref in body.outputs.items() if key not in results):
            outputs["^effects"] = done.build.op("NoOp", control_inputs=effects, name="effects")
        inputs = {**(size if form.takes_size else {}), **body.inputs}
        batched_function = self.define(f"{function.name}_batched", done.build.graph(inputs, outputs, []))
        fallbacks = tuple(dict.fromkeys(done.build.fallbacks))
        return Batched(batched_function, tuple(results.values()), fallbacks, done.may_be_ragged)


def _results(done: BatchConversion, forced: Sequence[bool] | None) -> dict[str, Operand]:
    results: dict[str, Operand] = {}
    values: dict[str, Ref] = {key: ref for key, ref in done.graph.outputs.items() if not key.startswith("^")}
    for index, (key, ref) in enumerate(values.items()):
        x = done.operand(ref)
        if forced is None or any(forced[index : index + 1]):
            done.build.begin(producer(ref))
            x = Operand(done.build.batched(x), True, x.fact)
        results[key] = x
    done.build.begin("")
    return results


def _renumbered(facts: Sequence[Fact]) -> tuple[Fact, ...]:
    """Facts with their symbols numbered by first use, so that calls that differ only in those are converted once."""
    numbers: dict[int, int] = {}
    return tuple(fact.renamed(lambda old: numbers.setdefault(old, -1 - len(numbers))) for fact in facts)
