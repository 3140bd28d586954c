"""Removing the Identity that only gives an output its name."""

from graphdef.ir.analysis.lowering import may_be_lowered
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import MERGES, ROUTING
from graphdef.ir.rewiring import renamed_ref
from graphdef.passes.rewriting.workspace import Cell, Workspace, rewired


def hand_names_to_producers(work: Workspace, blame: str) -> bool:
    """Where an output is the Identity of a node that the interface does not name, rename that node instead.

    Says whether control edges were moved, which may give another sweep something to do.
    """
    moved_controls = False
    renames: dict[str, str] = {}
    places: dict[str, Cell] = {}
    for name in dict.fromkeys(work.cell(ref).node.name for ref in work.graph.outputs.values()):
        output = work.cells[name]
        source = _source_that_may_take_name(work, output)
        if source is not None and source.node.name not in renames:
            node, controls = source.node, output.node.control_inputs
            moved_controls |= bool(controls)
            renames[node.name], places[node.name], places[name] = name, output, source
            controls = tuple(dict.fromkeys(node.control_inputs + controls))
            heir = Node(name, node.op, node.inputs, controls, node.device, node.attrs, node.extras, origin=node.origin)
            is_alone = source.holds == 1
            output.is_alias = False
            work.replace(output, heir, blame)
            if is_alone:  # It has no readers to redirect, and the output keeps its place.
                del renames[node.name], places[node.name], places[name]
    if renames:
        _redirect(work, renames, blame)
        work.order = [places.get(cell.node.name, cell) for cell in work.order]
    return moved_controls


def _source_that_may_take_name(work: Workspace, output: Cell) -> Cell | None:
    node = output.node
    if node.op != "Identity" or not output.is_plain or ":" in node.inputs[0]:
        return None
    source = work.cells[node.inputs[0]]
    op = source.node.op
    if not source.is_plain or source.node.name in work.graph.interface_nodes or op in ROUTING - {"Merge", "Exit"}:
        return None
    if len(source.kind.outputs or ()) > 1 and may_be_lowered(source.node, work.graph.library):
        return None  # To fetch such a node is to compute all its results, and another one may fail.
    if source.holds > 1 and node.name in work.last_nodes:
        return None
    if node.control_inputs and (source.holds > 1 or op in MERGES or op == "Exit"):
        return None
    return source if node.device in ("", source.node.device) or not source.node.device else None


def _redirect(work: Workspace, renames: dict[str, str], blame: str) -> None:
    for cell in work.order:
        node = cell.node
        if work.has(cell) and not renames.keys().isdisjoint(node.predecessors):
            inputs = tuple(renamed_ref(ref, renames) for ref in node.inputs)
            controls = tuple(dict.fromkeys(renames.get(name, name) for name in node.control_inputs))
            work.replace(cell, rewired(node, inputs, controls), blame)
