"""What a node's effects mean when its graph runs once for each row."""

import enum
import re
from collections.abc import Iterable

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.library import Library
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import IN_PLACE_OPS, RANDOM_OPS


class Effect(enum.IntEnum):
    """In rising order of care. A call has the greatest effect of the nodes that it runs."""

    NONE = 0  # It gives the same for the same inputs, like a read of a variable or an Assert.
    SCRATCH = 1  # It uses state that lasts for one run, like a TensorArray. Each row needs its own.
    RANDOM = 2  # It must draw anew for each row.
    OTHER = 3  # It must run once for each row, in step with the nodes that follow it.


_WRITES = re.compile(
    "Assign.*|(Resource)?(Scatter|Apply|SparseApply|CountUpTo|StridedSliceAssign).*|DestroyResourceOp"
    "|LookupTable(Insert|Import|Remove).*|InitializeTable.*"
)
_SCRATCH = re.compile("TensorArray.*|Stack(Push|Pop|Close)?(V2)?")
_REPEATABLE = re.compile(
    "Var(HandleOp|IsInitializedOp|iable|iableV2|iableShape)|IsVariableInitialized|_?ReadVariables?Op|DisableCopyOnRead"
    "|ResourceGather(Nd)?|.*HashTable.*|LookupTable(Find|Size|Export).*|Ref.*|Assert|CheckNumerics.*|Print.*|Debug.*"
    "|DeepCopy|Empty|GuaranteeConst|DeviceIndex|StatelessRandomGetAlg|StatefulPartitionedCall|_?If|Case|_?While"
    "|(?!Shuffle|Random|Sampling).*Dataset(V[0-9])?|DatasetToSingleElement|_Result|_Effects"
)


class Effects:
    """The effects of the nodes of a graph. It refuses nodes that write to state, directly or through calls."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._of_function: dict[str, Effect] = {}
        self._of_op: dict[str, Effect] = {}

    def of(self, node: Node) -> Effect:
        """The effect of the node itself if it is OTHER or SCRATCH, or else RANDOM if any function needs each row."""
        own = self._own(node.op)
        if own is Effect.NONE and any(self._needs_each_row(name) for name in self._library.callees(node)):
            return Effect.RANDOM
        return own

    def refuse_writes(self, graph: Graph, nodes: Iterable[Node]) -> None:
        nodes = list(nodes)
        places = [(node, "") for node in nodes]
        for name in self._reachable(callee for node in nodes for callee in self._library.callees(node)):
            places += [(node, f" in function {name!r:.200}") for node in self._library.functions[name].node_list]
        for node, place in places:
            if node.op in IN_PLACE_OPS:
                raise GraphError(f"{graph.describe(node)}{place} overwrites its input, which the rows may share")
            if self._own(node.op) is Effect.OTHER and _WRITES.fullmatch(node.op):
                raise GraphError(
                    f"{graph.describe(node)}{place} writes to a variable or table, so each row would depend on the "
                    "rows before it. Choose outputs that do not need this node, or list it under `init`."
                )

    def _own(self, op: str) -> Effect:
        if op not in self._of_op:
            self._of_op[op] = Effect.NONE if op in self._library.functions else _effect_of_op(op)
        return self._of_op[op]

    def _needs_each_row(self, name: str) -> bool:
        if name not in self._of_function:
            functions = map(self._library.functions.__getitem__, self._reachable([name]))
            effects = (self._own(node.op) for function in functions for node in function.node_list)
            self._of_function[name] = max(effects, default=Effect.NONE)
        return self._of_function[name] >= Effect.RANDOM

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


def _effect_of_op(op: str) -> Effect:
    signature = op_signature(op)
    if signature is None or not (signature.is_stateful or signature.takes_refs) or _REPEATABLE.fullmatch(op):
        return Effect.SCRATCH if _SCRATCH.fullmatch(op) else Effect.NONE
    return Effect.RANDOM if op in RANDOM_OPS else Effect.SCRATCH if _SCRATCH.fullmatch(op) else Effect.OTHER
