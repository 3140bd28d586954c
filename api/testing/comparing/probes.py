"""Stepping in between the interpreter and its kernels."""

import random
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

from graphdef.ir.builder import Builder
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import RANDOM_OPS

Compute: TypeAlias = Callable[[list[Any]], list[Any]]


class Probe:
    """Sees, and may replace, what each kernel takes and gives, in functions and loops too."""

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        return compute(inputs)

    def results(self, values: dict[str, Any]) -> dict[str, Any]:
        """Called at the end of each run, with its outputs and variables."""
        return values


def exposed_to_probes(graph: Graph) -> Graph:
    """A write to a reference variable is no kernel, so a copy that is one goes before each value that it takes."""
    writes = [node for node in graph.node_list if node.op in ("Assign", "AssignAdd", "AssignSub")]
    if not writes:
        return graph
    build = Builder(graph)
    for node in writes:
        copy = build.op("PreventGradient", node.inputs[1], control_inputs=node.control_inputs)
        build.add(node.replace(inputs=(node.inputs[0], copy)))
    return build.graph()


class DrawRecorder(Probe):
    """Keeps what the random ops of one graph drew, run by run."""

    def __init__(self) -> None:
        self.runs: list[dict[Hashable, list[tuple[str, list[Any]]]]] = [{}]

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        outputs = compute(inputs)
        if node.op in RANDOM_OPS:
            self.runs[-1].setdefault(_distribution(node, inputs), []).append((node.name, outputs))
        return outputs

    def results(self, values: dict[str, Any]) -> dict[str, Any]:
        self.runs.append({})
        return values


class DrawReplayer(Probe):
    """Hands each recorded draw to one random op of another graph, which may have renamed or inlined it.

    No draw is given twice, so merging two random ops or splitting one shows. With `guess` 0 the draws go by name
    and then in order; any other number pairs them up in another way.
    """

    def __init__(self, recorder: DrawRecorder, guess: int) -> None:
        self._runs = [{key: list(draws) for key, draws in run.items()} for run in recorder.runs]
        self._guess, self._rng = guess, random.Random(guess)

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        left = self._runs[0].get(_distribution(node, inputs)) if node.op in RANDOM_OPS and self._runs else None
        if not left:
            return compute(inputs)
        if self._guess:
            return left.pop(self._rng.randrange(len(left)))[1]
        likeness = [(name == node.name, name in node.name) for name, _ in left]
        return left.pop(likeness.index(max(likeness)))[1]

    def results(self, values: dict[str, Any]) -> dict[str, Any]:
        self._runs, self._rng = self._runs[1:], random.Random(self._guess)
        return values


def _distribution(node: Node, inputs: list[Any]) -> Hashable:
    """All that decides what a random op may draw."""
    settings = tuple(node.attrs.get(key) or None for key in ("dtype", "Tout", "seed", "seed2"))
    return node.op, settings, tuple(repr(value.tolist()) for value in inputs)
