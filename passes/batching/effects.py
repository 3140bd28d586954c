"""What a node's effects mean when its graph runs once for each row."""

import enum
from collections.abc import Iterable

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.library import Library
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import Effect, effect_of
from graphdef.ir.ops.traits import IN_PLACE_OPS


class RowEffect(enum.IntEnum):
    """In rising order of care. A call has the greatest effect of the nodes that it runs."""

    NONE = 0  # It gives the same for the same inputs, like a read of a variable or an Assert.
    SCRATCH = 1  # It uses state that lasts for one run, like a TensorArray. Each row needs its own.
    RANDOM = 2  # It must draw anew for each row.
    OTHER = 3  # It must run once for each row, in step with the nodes that follow it.


_BY_EFFECT = {
    Effect.SCRATCH: RowEffect.SCRATCH,
    Effect.DRAWS: RowEffect.RANDOM,
    Effect.WRITES: RowEffect.OTHER,
    Effect.OTHER: RowEffect.OTHER,
}
_ANEW_FOR_EACH_ROW = Effect.DRAWS | Effect.WRITES | Effect.OTHER


class Effects:
    """The effects of the nodes of a graph. It refuses nodes that write to state, directly or through calls."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def of(self, node: Node) -> RowEffect:
        """The effect of the node itself if it is OTHER or SCRATCH, or else RANDOM if any function needs each row."""
        if self._library.signature(node.op) is None:
            return RowEffect.NONE  # A user may have given it a kernel and a batching rule, and no signature.
        own = None if node.op in self._library.functions else _BY_EFFECT.get(effect_of(node.op))
        return own or (RowEffect.RANDOM if self._library.effects(node) & _ANEW_FOR_EACH_ROW else RowEffect.NONE)

    def refuse_writes(self, graph: Graph, nodes: Iterable[Node]) -> None:
        nodes = list(nodes)
        places = [(node, "") for node in nodes]
        for name in self._reachable(callee for node in nodes for callee in self._library.callees(node)):
            places += [(node, f" in function {name!r:.200}") for node in self._library.functions[name].node_list]
        for node, place in places:
            if node.op in IN_PLACE_OPS:
                raise GraphError(f"{graph.describe(node)}{place} overwrites its input, which the rows may share")
            if node.op not in self._library.functions and effect_of(node.op) is Effect.WRITES:
                raise GraphError(
                    f"{graph.describe(node)}{place} writes to a variable or table, so each row would depend on the "
                    "rows before it. Choose outputs that do not need this node, or list it under `init`."
                )

    def _reachable(self, names: Iterable[str]) -> list[str]:
        found = list(dict.fromkeys(names))
        seen = set(found)
        for name in found:
            callees = (
                callee for node in self._library.functions[name].node_list for callee in self._library.callees(node)
            )
            fresh = [callee for callee in dict.fromkeys(callees) if callee not in seen]
            seen.update(fresh)
            found.extend(fresh)
        return found
