"""Finding the arithmetic in which one rounding more or less can change a result by a whole step."""

from collections.abc import Sequence

from graphdef.ir.node import Node
from graphdef.ir.ops.traits import BROADCASTING_BINARY, COMPARISONS, IDENTITIES, RESHAPES, UNARY_ELEMENTWISE

_JUMPS = COMPARISONS | {
    *("Bucketize", "Ceil", "Floor", "Rint", "Round", "Sign"),
    *("FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod"),
}
_MOVERS = IDENTITIES | RESHAPES | {"ConcatV2", "Pack", "Slice", "Split", "StridedSlice", "Transpose", "Unpack"}
_ELEMENT_BY_ELEMENT = UNARY_ELEMENTWISE | BROADCASTING_BINARY | _MOVERS


def nodes_before_jumps(nodes: Sequence[Node]) -> set[str]:
    """The nodes whose elements reach a Floor, a comparison, a cast to integers or the like, with no sum between.

    `nodes` are those of a graph, or those of a function as it is stored.
    """
    by_name = {node.name: node for node in nodes}
    pending = [ref for node in nodes if _jumps(node) for ref in node.inputs]
    found: set[str] = set()
    while pending:
        node = by_name.get(pending.pop().partition(":")[0])
        if node is not None and node.op in _ELEMENT_BY_ELEMENT and node.name not in found:
            found.add(node.name)
            pending += node.inputs
    return found


def _jumps(node: Node) -> bool:
    return node.op in _JUMPS or (node.op == "Cast" and not getattr(node.attrs.get("DstT"), "is_floating", True))
