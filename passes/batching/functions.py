"""Batched versions of the functions of a library."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from attrs import evolve

from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.attributes import FunctionRef, function_refs
from graphdef.ir.bodies import STRAY_EFFECTS, function_body, make_function
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP, op_names
from graphdef.ir.ops.traits import DEFINED
from graphdef.ir.refs import Ref, producer
from graphdef.ir.signature import Signature
from graphdef.passes.batching.calling import Batched, CallForm
from graphdef.passes.batching.effects import Effects
from graphdef.passes.batching.engine import Conversion, convert
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.shapes.facts import Fact

# Calls are followed on Python's stack.
_MAX_DEPTH = 32
_PLAIN_OPS = {RESULT_OP: "Identity", EFFECTS_OP: "NoOp"}


class Functions:
    """Converts each function of a graph once for each way in which it is called."""

    def __init__(self, graph: Graph, avoiding: Iterable[str] = ()) -> None:
        self.graph = graph
        self.effects = Effects(graph.library)
        self._names = NameUniquer(taken=[*graph.functions, *op_names(), *avoiding])
        self._done: dict[Hashable, Batched | str] = {}
        self._defined: dict[str, Function] = {}
        self._active: list[str] = []

    def define(self, name: str, body: Graph) -> FunctionRef:
        """Make a function of a graph. New functions join a library at the end, if they turn out to be needed."""
        function = make_function(self._names.unique(name), without_dead_nodes(body))
        is_stateful = any(map(self._is_stateful, function.node_list))
        self._defined[function.name] = function.replace(signature=evolve(function.signature, is_stateful=is_stateful))
        return FunctionRef(function.name)

    def signature(self, function: FunctionRef) -> Signature:
        return self._defined[function.name].signature

    def needed(self, roots: Iterable[FunctionRef]) -> list[Function]:
        """The new functions among these, and the new ones that they call."""
        found: dict[str, Function] = {}
        pending = list(roots)
        while pending:
            name = pending.pop().name
            if name in self._defined and name not in found:
                found[name] = self._defined[name]
                pending += [ref for node in found[name].node_list for ref in function_refs(node.attrs)]
        return list(found.values())

    def _is_stateful(self, node: Node) -> bool:
        callees = [ref for ref in function_refs(node.attrs) if ref.name in self._defined]
        if callees:
            return any(self.signature(ref).is_stateful for ref in callees)
        return self.graph.library.is_stateful(node)

    def body(self, function: FunctionRef, *, runs_strays: bool = True) -> Graph:
        """The part of a function that runs, as a graph of ordinary ops."""
        if function.name not in self.graph.functions and function.name not in DEFINED:
            raise CannotBatchError(f"{function.name!r:.200} is not a function of the library")
        body = function_body(self.graph, function.name, function.attrs)
        body = body.with_nodes(node.replace(op=_PLAIN_OPS[node.op]) for node in body.node_list if node.op in _PLAIN_OPS)
        outputs = {key: ref for key, ref in body.outputs.items() if runs_strays or key != STRAY_EFFECTS}
        return without_dead_nodes(body.with_io(outputs=outputs))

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
        return Batched(batched_function, tuple(results.values()), tuple(dict.fromkeys(done.build.fallbacks)))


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
