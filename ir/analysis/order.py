"""Walks over a graph's edges. None recurses."""

from collections.abc import Container, Iterable, Mapping

from graphdef.ir.errors import GraphError, listed
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import MERGES, NEXT_ITERATIONS
from graphdef.ir.refs import Ref, producer


class CycleError(GraphError):
    """Nodes that wait for each other, other than through a loop's NextIteration."""

    def __init__(self, cycle: list[str]) -> None:
        super().__init__(cycle)
        self.cycle = cycle

    def __str__(self) -> str:
        through = f", through {listed(self.cycle[1:])}" if len(self.cycle) > 1 else ""
        return f"there is a cycle at {self.cycle[0]!r}{through}"


def ancestors(nodes: Mapping[str, Node], roots: Iterable[str], fed: Container[Ref] = ()) -> set[str]:
    """The roots' nodes and all that they need, without looking behind a tensor in `fed`. Skips missing nodes."""
    found: set[str] = set()
    pending = list(map(producer, roots))
    while pending:
        name = pending.pop()
        if name not in found and name in nodes:
            found.add(name)
            node = nodes[name]
            if not fed:
                pending += node.predecessors
                continue
            pending += [producer(ref) for ref in node.inputs if ref not in fed]
            pending += node.control_inputs
    return found


def execution_order(nodes: Mapping[str, Node], cycles: list[list[str]] | None = None) -> list[Node]:
    """The nodes with each after its inputs, moving as few as possible. A loop's back edges do not count.

    Inputs that are not in `nodes` are skipped. A cycle raises CycleError, or is appended to `cycles` if given.
    """
    ordered: list[Node] = []
    finished: dict[str, bool] = {}
    for root in nodes.values():
        if root.name in finished:
            continue
        needs = root.predecessors
        if all(map(finished.get, needs)):  # As in nearly every file, it follows its inputs already.
            finished[root.name] = True
            ordered.append(root)
            continue
        finished[root.name] = False
        path = [(root, iter(needs))]
        while path:
            node, waiting = path[-1]
            for name in waiting:
                state = finished.get(name)
                if state or name not in nodes or (node.op in MERGES and nodes[name].op in NEXT_ITERATIONS):
                    continue
                if state is None:
                    finished[name] = False
                    path.append((nodes[name], iter(nodes[name].predecessors)))
                    break
                if cycles is None or len(cycles) < 100:  # Spelling out each one would take quadratic time.
                    names = [step.name for step, _ in path]
                    if cycles is None:
                        raise CycleError(names[names.index(name) :])
                    cycles.append(names[names.index(name) :])
            else:
                path.pop()
                finished[node.name] = True
                ordered.append(node)
    return ordered
