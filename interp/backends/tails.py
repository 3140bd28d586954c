"""Where a GELU that is spelt with Erfc may lose the digits of its tiny results, as the fast formulas do."""

from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import PLAIN_IDENTITIES, PRODUCTS, RESHAPES

_NARROWEST_LAYER = 128


def is_tail_hidden(graph: Graph, node: Node, shape: tuple[int, ...]) -> bool:
    """Whether the node is a wide layer that only products read, whose own rounding is larger than such results."""
    pending = [node]
    for each in pending:
        readers = [reader for reader in graph.consumers.get(each.name, ()) if reader.op not in PRODUCTS]
        if each.name in graph.interface_nodes or any(r.op not in RESHAPES | PLAIN_IDENTITIES for r in readers):
            return False
        pending += [reader for reader in readers if reader not in pending]
    return bool(shape) and shape[-1] >= _NARROWEST_LAYER
