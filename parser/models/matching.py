"""Finding in a checkpoint the variables of a graph that does not say how to restore them, such as a plain GraphDef."""

import re
from collections.abc import Iterator, Sequence

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ASSIGNMENTS, RESTORES, VARIABLES
from graphdef.ir.refs import split_ref
from graphdef.ir.shape import Shape
from graphdef.ir.state.resources import behind_identities, source_node
from graphdef.parser.models.checkpoint import Checkpoint
from graphdef.parser.models.restoring import Place, restored_place

_PARTITION = re.compile(r"(.+)/part_(\d{1,9})")
_RESTORE_ALL = re.compile(r"(^|/)restore_all(_\d+)?$")


def find_variables(graph: Graph, checkpoint: Checkpoint) -> tuple[dict[str, Place], list[str]]:
    """Where the checkpoint has each variable, if it does, and the nodes of a saver that restore tables from it.

    A variable goes by the key that the graph's savers agree on, or else by its own name.
    """
    by_savers: dict[str, dict[Place, None]] = {}
    tables: dict[str, str] = {}
    for node, target, place in _saver_writes(graph):
        if place[0] in checkpoint.described and node.op in ASSIGNMENTS:
            by_savers.setdefault(target, {})[place] = None
        elif place[0] in checkpoint.described:
            tables.setdefault(target, node.name)
    variables = [node for node in graph.node_list if node.op in VARIABLES]
    partitions, keys, found = _partitions(variables, checkpoint), checkpoint.keys_by_variable_name(), {}
    for node in variables:
        saved = list(by_savers.get(node.name, ()))
        names = [node.name, (node.attrs.get("shared_name") or b"").decode(errors="replace")]
        own = [(keys[name], "") for name in names if name in keys]
        places = saved if len(saved) == 1 else [*own, *saved, *filter(None, [partitions.get(node.name)])]
        if places:
            found[node.name] = places[0]
    return found, list(tables.values())


def _saver_writes(graph: Graph) -> Iterator[tuple[Node, str, Place]]:
    """Each node that a saver restores through, the handle that it writes to, and where its value comes from."""
    savers = ancestors(graph.nodes, filter(_RESTORE_ALL.search, graph.nodes))
    for node in graph.node_list:
        if node.name in savers and len(node.inputs) > 1 and node.op not in RESTORES:
            name, port = split_ref(behind_identities(graph.nodes, node.inputs[1]))
            target = source_node(graph.nodes, node.inputs[0])
            if target is not None and name in graph.nodes and graph.nodes[name].op in RESTORES:
                yield node, target.name, restored_place(graph, graph.nodes[name], port)


def _partitions(variables: Sequence[Node], checkpoint: Checkpoint) -> dict[str, Place]:
    """Variables named "w/part_0", "w/part_1" and so on are consecutive slices of "w" along one axis."""
    groups: dict[str, dict[int, Node]] = {}
    for node in variables:
        if (match := _PARTITION.fullmatch(node.name)) and match[1] in checkpoint.described:
            groups.setdefault(match[1], {})[int(match[2])] = node
    places = {}
    for key, parts in groups.items():
        whole, nodes = checkpoint.described[key].shape, [parts[index] for index in sorted(parts)]
        shapes = [shape.dims or () if isinstance(shape := n.attrs.get("shape"), Shape) else () for n in nodes]
        if not whole or any(len(shape) != len(whole) for shape in shapes):
            continue
        axis = next((axis for axis, size in enumerate(whole) if shapes[0][axis] != size), 0)
        lengths, start = [shape[axis] or 0 for shape in shapes], 0
        # If a part is missing from the graph, the places of the others cannot be told.
        for node, length in zip(nodes, lengths, strict=True) if sum(lengths) == whole[axis] else ():
            extents = ":".join(f"{start},{length}" if index == axis else "-" for index in range(len(whole)))
            places[node.name] = key, " ".join([*map(str, whole), extents])
            start += length
    return places
