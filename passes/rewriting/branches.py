"""Switch and Merge where the predicate is a constant."""

from graphdef.ir.dtypes import DType
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import MERGES, NEXT_ITERATIONS, SWITCHES
from graphdef.ir.refs import Ref, split_ref
from graphdef.ir.tensor import Tensor
from graphdef.passes.rewriting.scopes import Scopes
from graphdef.passes.rewriting.splicing import alias_node
from graphdef.passes.rewriting.workspace import Cell, Workspace


class Branches:
    """Follows deadness during one sweep, and takes the dead inputs from each Merge. That lets the dead nodes go."""

    def __init__(self, work: Workspace, scopes: Scopes, blame: str) -> None:
        self._work, self._scopes, self._blame = work, scopes, blame
        self.has_dead = False

    def mark(self, cell: Cell) -> None:
        node, work = cell.node, self._work
        if cell.is_fed or node.op == "ControlTrigger":
            return
        if self.has_dead:
            if node.op in MERGES:
                forward = [ref for ref in node.inputs if work.cell(ref).node.op not in NEXT_ITERATIONS]
                cell.is_dead = bool(forward) and all(map(self._is_dead, forward))
            else:
                waits_in_vain = any(work.cells[name].is_dead for name in node.control_inputs)
                cell.is_dead = waits_in_vain or self._reads_in_vain(cell)
        if node.op in SWITCHES and len(node.inputs) == 2 and not cell.is_dead:
            predicate = work.value(node.inputs[1])
            if predicate is not None and predicate.shape == () and predicate.dtype == bool:
                cell.dead_port, self.has_dead = int(not predicate), True
                cell.is_alias, cell.blame = cell.is_plain, self._blame

    def _reads_in_vain(self, cell: Cell) -> bool:
        """Of a node that TensorFlow takes apart, a dead input stops only the parts that need it."""
        dead = list(map(self._is_dead, cell.node.inputs))
        return any(dead[: cell.kind.strict_inputs]) or (bool(dead) and all(dead))

    def _is_dead(self, ref: Ref) -> bool:
        name, port = split_ref(ref)
        cell = self._work.cells[name]
        return cell.is_dead or cell.dead_port == port

    def resolve_merge(self, cell: Cell) -> list[Cell] | None:
        """Make a Merge with one live input an alias of it, and give the cells that this adds. None if it stays."""
        node, work, scopes = cell.node, self._work, self._scopes
        live = [index for index, ref in enumerate(node.inputs) if not self._is_dead(ref)]
        if len(live) != 1 or work.cell(node.inputs[live[0]]).node.op in NEXT_ITERATIONS:
            return None
        chosen, dtype = node.inputs[live[0]], cell.kind.attrs["T"]
        # Effects that come before the dead branch still happen.
        if scopes.hides_effects(scopes.of_edges(node.inputs) - scopes.of_tensor(chosen)):
            return None
        before = frozenset(token for token in scopes.of_edges(node.inputs) if isinstance(token, str))
        effects = sorted(map(str, scopes.missing(before, scopes.of_tensor(chosen))))
        controls = tuple(dict.fromkeys([*node.control_inputs, *effects]))
        drafts = []
        if scopes.may_be_dead(scopes.of_edges((), controls)):
            if len(node.inputs) == 1:
                return None
            # Only a Merge can wait for a node that may be dead, and live.
            name = work.names.unique(f"{node.name}/live")
            drafts.append(Node(name, "Merge", (chosen,), controls, node.device, FrozenDict(T=dtype, N=1)))
            chosen, controls = name, ()
        results, dtypes = [chosen], [dtype]
        if cell.later_port_holds:
            value = alias_node(work.names.unique(f"{node.name}/taken"), [chosen], [dtype], controls, node.device)
            attrs = FrozenDict(dtype=DType.int32, value=Tensor.of(live[0], DType.int32))
            index = Node(work.names.unique(f"{node.name}/index"), "Const", (), (value.name,), node.device, attrs)
            drafts += [value, index]
            results, dtypes = [chosen, index.name], [dtype, DType.int32]
        added = work.add(drafts, self._blame)
        work.replace(cell, alias_node(node.name, results, dtypes, controls, node.device), self._blame)
        cell.is_alias, cell.blame = True, self._blame
        return added
