"""Running one of the two graphs of a comparison."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import attrs

from graphdef.interp.backend import Backend
from graphdef.interp.interpreter import PlainInterpreter, state_of
from graphdef.interp.kernels.queues import Queue
from graphdef.interp.kernels.tables import StaticTable, Table
from graphdef.interp.values import Holder, box
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import STATELESS, effect_of
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import RANDOM_OPS
from graphdef.testing.comparing.allowance import checking_run
from graphdef.testing.comparing.contents import Contents
from graphdef.testing.comparing.probes import Compute, Probe, exposed_to_probes
from graphdef.testing.feeds.values import all_nodes

Feeds: TypeAlias = Mapping[str, Any]
Result: TypeAlias = Contents | GraphError
"""What one run gave, under the labels that `output_label` and `variable_label` make, or how it failed."""

RESOURCE = "resource"
_SEED = 20


def output_label(name: str) -> str:
    return f"output {name!r}"


def variable_label(name: str) -> str:
    return f"variable {name!r}"


@attrs.frozen(eq=False)
class Side:
    """A graph, and how to run it."""

    graph: Graph
    fetches: Sequence[str]
    backend: str | Backend
    max_iterations: int
    most_steps: float = math.inf

    @property
    def is_reference(self) -> bool:
        return (self.backend if isinstance(self.backend, str) else self.backend.name) == "reference"

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset(node.op for node in all_nodes(self.graph))

    @cached_property
    def is_stateful(self) -> bool:
        return any(effect_of(op) & ~STATELESS for op in self.ops if op_signature(op))

    @property
    def is_random(self) -> bool:
        return not self.ops.isdisjoint(RANDOM_OPS)

    def start(self, probes: Sequence[Probe] = ()) -> PlainInterpreter:
        """A fresh interpreter. Only the reference backend takes probes."""
        if not self.is_reference:
            from graphdef import running

            return running.Interpreter(self.graph, backend=self.backend, max_iterations=self.max_iterations, seed=_SEED)

        def intercept(node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
            for probe in probes:
                compute = partial(probe.kernel, node, compute=compute)
            return compute(inputs)

        graph, hook = (exposed_to_probes(self.graph), intercept) if probes else (self.graph, None)
        return PlainInterpreter(graph, max_iterations=self.max_iterations, seed=_SEED, intercept=hook)

    def own(self, feeds: Feeds) -> Feeds:
        """The feeds that this graph has a tensor for."""
        inputs = self.graph.inputs
        return {name: value for name, value in feeds.items() if name in inputs or can_feed(self.graph, name)}

    def run(self, interpreter: PlainInterpreter, feeds: Feeds) -> Result:
        try:
            with checking_run(self.most_steps):
                values = {output_label(name): v for name, v in interpreter.run(self.own(feeds), self.fetches).items()}
                if self.is_stateful:
                    values |= {variable_label(name): value for name, value in interpreter.variables().items()}
                    values |= _changing_resources(interpreter)
                return Contents(values)
        except GraphError as error:
            return error

    def run_afresh(self, feeds: Feeds, runs: int, probes: Sequence[Probe] = ()) -> list[Result]:
        """Some runs of a new interpreter, up to the first that fails."""
        interpreter = self.start(probes)
        results: list[Result] = []
        for _ in range(runs):
            result = self.run(interpreter, feeds)
            if isinstance(result, GraphError):
                return [*results, result]
            for probe in probes:
                result.update(probe.results(result))
            results.append(result)
        return results

    def watch(self, feeds: Feeds) -> dict[str, list[Any]]:
        """The outputs of each node of the main graph, in the order of running and up to any failure."""
        seen: dict[str, list[Any]] = {}

        def keep(node: Node, outputs: list[Any]) -> None:
            if node.name not in seen:
                # A variable's buffer changes under its readers.
                seen[node.name] = [v.copy() if self.is_stateful and v is not None else v for v in outputs]

        try:
            with checking_run():
                self.start().run(self.own(feeds), self.fetches, watch=keep)
        except GraphError:
            return seen
        return seen


def _changing_resources(interpreter: PlainInterpreter) -> dict[str, Any]:
    """The queues and mutable tables. A table that is only read counts through what is looked up in it."""
    found = {}
    for key, item in state_of(interpreter).kept().items():
        if isinstance(item, Table | Queue | Holder) and not isinstance(item, StaticTable) and isinstance(key, tuple):
            name = "/".join(part.decode(errors="replace") if type(part) is bytes else part for part in key[1:] if part)
            found[f"{RESOURCE} {name!r}"] = box(item)
    return found


def can_feed(graph: Graph, name: str) -> bool:
    try:
        graph.feed_ref(name)
    except GraphError:
        return False
    return True
