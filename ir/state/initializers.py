"""The nodes that a graph's user runs once to fill its tables, although no output depends on them."""

from collections.abc import Container, Iterable

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import Effect
from graphdef.ir.ops.traits import REQUIRED_INPUTS, RESTORES

# Serving code runs the node of this name even where it has no table to fill.
_USUAL_NAME = "init_all_tables"


def table_initializers(graph: Graph) -> list[str]:
    """Those outside the interface that fill a table which it uses, and the NoOps that gather only such nodes.

    One that reads a checkpoint or a placeholder is a restore or an update, and does not count.
    """
    tables = {node.name for node in graph.node_list if "HashTable" in node.op}
    if not tables and _USUAL_NAME not in graph.nodes:
        return []
    live = ancestors(graph.nodes, graph.interface_nodes)
    fed = _downstream(graph, [n.name for n in graph.node_list if n.op in REQUIRED_INPUTS or n.op in RESTORES])

    def fills(node: Node) -> bool:
        return bool(graph.library.effects(node) & Effect.WRITES) and node.name not in fed and node.name not in live

    fillers = {node.name for table in tables for node in graph.consumers[table] if fills(node)}
    gathered = [node for node in graph.node_list if node.op == "NoOp" and node.name not in live]
    others = [node.name for node in graph.node_list if node.op != "NoOp" and node.name not in fillers]
    mixed = _downstream(graph, others, through={node.name for node in gathered})
    groups = {node.name for node in gathered} - mixed
    needed = _downstream(graph, tables & live, through=fillers | groups) - tables
    return [name for name in graph.nodes if name in needed or (name == _USUAL_NAME and name in groups)]


def _downstream(graph: Graph, names: Iterable[str], through: Container[str] | None = None) -> set[str]:
    found = set(names)
    pending = list(found)
    while pending:
        for node in graph.consumers[pending.pop()]:
            if node.name not in found and (through is None or node.name in through):
                found.add(node.name)
                pending.append(node.name)
    return found
