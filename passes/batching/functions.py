"""Batched versions of the functions of a library."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import STRAY_EFFECTS, function_body, make_function
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.ops import EFFECTS_OP, RESULT_OP, op_names
from graphdef.ir.reachability import without_dead_nodes
from graphdef.ir.refs import Ref, producer
from graphdef.passes.batching.calling import Batched, Form
from graphdef.passes.batching.effects import Effects
from graphdef.passes.batching.engine import Conversion, convert
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.shapes.facts import Fact

# Calls are followed on Python's stack.
_MAX_DEPTH = 32
_PLAIN_OPS = {RESULT_OP: "Identity", EFFECTS_OP: "NoOp"}


class Functions:
    """Converts each function of a graph once for each way in which it is called."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.effects = Effects(graph.library)
        self._names = NameUniquer(taken=[*graph.functions, *op_names()])
        self._done: dict[Hashable, Batched | str] = {}
        self._active: list[str] = []

    def reserve(self, name: str) -> None:
        self._names.reserve(name)

    def fresh_name(self, wanted: str) -> str:
        return self._names.unique(wanted)

    def body(self, function: FunctionRef, *, runs_strays: bool = True) -> Graph:
        """The part of a function that runs, as a graph of ordinary ops."""
        if function.name not in self.graph.functions:
            raise CannotBatchError(f"{function.name!r:.200} is not a function of the library")
        body = function_body(self.graph, function.name, function.attrs)
        body = body.with_nodes(node.replace(op=_PLAIN_OPS[node.op]) for node in body.node_list if node.op in _PLAIN_OPS)
        outputs = {key: ref for key, ref in body.outputs.items() if runs_strays or key != STRAY_EFFECTS}
        return without_dead_nodes(body.with_io(outputs=outputs))

    def batched(self, function: FunctionRef, arguments: Sequence[Operand], form: Form) -> Batched:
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

    def _convert(self, function: FunctionRef, facts: Sequence[Fact], flags: Sequence[bool], form: Form) -> Batched:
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
        graph = without_dead_nodes(done.build.graph(inputs, outputs, []))
        helpers = [new for new in graph.library.function_list if new.name not in self.graph.functions]
        main = make_function(self.fresh_name(f"{function.name}_batched"), graph)
        return Batched((*helpers, main), tuple(results.values()), tuple(done.build.fallbacks))


def _results(done: Conversion, forced: Sequence[bool] | None) -> dict[str, Operand]:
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
