"""What the graphs give away about the inputs that would exercise their differences."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import COMPARISONS, FUSED_ACTIVATIONS
from graphdef.ir.tensor import Tensor
from graphdef.testing.comparing.evidence.matching import NumberedBody
from graphdef.testing.comparing.evidence.tape import Tape
from graphdef.testing.comparing.sides import Feeds, Side
from graphdef.testing.feeds.values import all_nodes

_LARGEST_CONSTANT = 4096


class Clues:
    """`places` are the nodes without evidence. What is nearest to them comes first."""

    def __init__(self, sides: Sequence[Side], places: Sequence[tuple[NumberedBody, Node]], pinned: Feeds) -> None:
        self._sides, self._pinned = sides, pinned
        self._nodes = _by_distance(places)
        for node in (node for side in sides for node in all_nodes(side.graph)):
            self._nodes.setdefault(id(node), node)
        self._ranks = {key: rank for rank, key in enumerate(self._nodes)}

    def constants(self) -> Iterator[Array]:
        seen = set()
        for node in self._nodes.values():
            for value in node.attrs.values():
                tensor = Tensor.of(value) if type(value) is float else value
                if type(tensor) is Tensor and tensor.size <= _LARGEST_CONSTANT and tensor not in seen:
                    seen.add(tensor)
                    if tensor.array.dtype.kind in "fiuO":
                        yield tensor.array

    def margins(self, feeds: Feeds) -> dict[Hashable, float]:
        """For each predicate, bound or bend that these feeds reach, how far it is on average from turning."""
        found: dict[int, float] = {}
        for side in self._sides:
            tape = Tape(side.graph)
            side.run_afresh({**feeds, **self._pinned}, 1, [tape])
            for execution in tape.executions:
                op, operands = execution.node.op, execution.inputs
                turns_at_a_tie = op in COMPARISONS or op in ("Maximum", "Minimum")
                turns_at_zero = op in FUSED_ACTIVATIONS or op in ("Log", "Rsqrt", "Sqrt")
                if (turns_at_a_tie or turns_at_zero) and operands[0].dtype.kind in "fiu" and execution.outputs:
                    with np.errstate(all="ignore"):
                        gaps = operands[0].astype(np.float64) - (operands[1] if turns_at_a_tie else 0)
                        found.setdefault(id(execution.node), float(gaps.sum() / gaps.size))
        return {key: found[key] for key in sorted(found, key=lambda key: self._ranks.get(key, len(self._ranks)))}


def _by_distance(places: Sequence[tuple[NumberedBody, Node]]) -> dict[int, Node]:
    found = {id(node): node for _, node in places}
    pending = deque(places)
    while pending:
        body, node = pending.popleft()
        nodes = body.graph.nodes
        for other in (*(nodes[name] for name in node.predecessors if name in nodes), *body.graph.consumers[node.name]):
            if id(other) not in found:
                found[id(other)] = other
                pending.append((body, other))
    return found
