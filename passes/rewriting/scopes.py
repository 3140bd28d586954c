"""What an edge carries besides a value.

An edge also says in which branch and loop its reader runs, and which effects come first. A tensor's *scope* is a small
set of tokens that says all of that. A token is a `Guard`, or the name of an *anchor*: a node that is stateful, or whose
liveness we cannot tell, and which stands for all that is `behind` it. A rewrite may drop any edge, as long as it waits
for the tokens that it would lose. Most tensors have an empty scope, and then there is nothing to keep.

Where TensorFlow may take a node apart (see `graphdef.ir.analysis.lowering`), its results and a control edge from it
each wait for other things. Each then has a token of its own, and none stands in for another.
"""

from collections.abc import Iterable

from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ENTERS, EXITS, FORKS, FRAME_CROSSINGS, MERGES, NEXT_ITERATIONS, ROUTING
from graphdef.ir.refs import Ref, make_ref, split_ref
from graphdef.passes.rewriting.tokens import NOTHING, Guard, Scope
from graphdef.passes.rewriting.workspace import Cell, Workspace

# These two bounds keep the work for one node constant. Past them we keep an edge that may be needless.
_MOST_TOKENS = 8
_MOST_STEPS_BEHIND = 64
_IN_FRAME, _AS_FED, _AS_RESULT = -1, -2, -3


class Scopes:
    """Works out scopes during one sweep, each node after its inputs."""

    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._witnesses: dict[Ref, Cell] = {}
        self._pivots: dict[Guard, Cell] = {}
        self._restless: set[str] | None = None
        self.is_trivial = True

    def of_tensor(self, ref: Ref) -> Scope:
        name, port = split_ref(ref)
        cell = self._work.cells[name]
        if cell.port_scopes is None:
            return cell.scope
        return cell.port_scopes[port] if port < len(cell.port_scopes) else cell.scope

    def of_edges(self, inputs: Iterable[Ref], controls: Iterable[str] = ()) -> Scope:
        if self.is_trivial:
            return NOTHING
        cells = self._work.cells
        scopes = [scope for scope in (*map(self.of_tensor, inputs), *[cells[c].scope for c in controls]) if scope]
        return scopes[0] if len(scopes) == 1 else NOTHING.union(*scopes)

    def of_strict_edges(self, cell: Cell) -> Scope:
        """What all of a node waits for, however TensorFlow runs it."""
        return self.of_edges(cell.node.inputs[: cell.kind.strict_inputs], cell.node.control_inputs)

    def lazy_inputs(self, cell: Cell) -> dict[Ref, Scope]:
        """The inputs that bring tokens to the whole node only if it is not taken apart, with those tokens."""
        had = self.of_strict_edges(cell)
        return {ref: more for ref in cell.node.inputs if (more := self.missing(self.of_edges([ref]), had))}

    def hides_effects(self, scope: Scope) -> bool:
        """Whether effects are behind it that no control edge from an anchor would wait for."""
        results = (token for token in scope if isinstance(token, Guard) and token.port == _AS_RESULT)
        return any(self._work.cell(token.tensor).follows_effect for token in results)

    def missing(self, wanted: Scope, had: Scope) -> Scope:
        """The tokens of `wanted` that `had` does not imply."""
        missing = wanted - had
        if missing and had:
            cells, seen = self._work.cells, set(had)
            queue = _anchors(had)
            for step, name in enumerate(queue):
                fresh = cells[name].behind - seen
                missing -= fresh
                if not missing or step == _MOST_STEPS_BEHIND:
                    break
                seen |= fresh
                queue += _anchors(fresh)
        return missing

    def controls_for(self, wanted: Scope, had: Scope) -> tuple[list[str], list[Ref]]:
        """What to wait for to gain `wanted`: some nodes, and some tensors that first need an Identity."""
        missing = self.missing(wanted, had)
        controls: list[str] = []
        unwitnessed: list[Ref] = []
        guards = sorted(token for token in missing if isinstance(token, Guard))
        # An inner guard brings the outer ones with it.
        for guard in sorted(guards, key=lambda guard: -len(self.of_tensor(guard.tensor))):
            if guard in missing:
                witness = self._witness(guard)
                if witness is None:
                    unwitnessed.append(guard.tensor)
                else:
                    controls.append(witness.node.name)
                missing = self.missing(missing, self.of_tensor(guard.tensor) if witness is None else witness.scope)
        anchors = _anchors(missing)
        if 1 < len(anchors) <= _MOST_TOKENS:
            behind = NOTHING.union(*[self._work.cells[name].behind for name in anchors])
            anchors = _anchors(self.missing(frozenset(anchors), behind))
        return controls + anchors, unwitnessed

    def _witness(self, guard: Guard) -> Cell | None:
        if guard.port == _IN_FRAME:
            return self._work.cell(guard.tensor)
        candidates = (self._pivots.get(guard), self._witnesses.get(guard.tensor))
        return next((cell for cell in candidates if cell is not None and self._work.has(cell)), None)

    def record(self, cell: Cell) -> None:
        """Give a node its scope, once it has its final form."""
        node = cell.node
        is_special = node.op in ROUTING or not (cell.is_plain or cell.kind.is_placeholder or cell.is_fed)
        if self._work.lowering_may_show:
            is_argument = node.name in self._work.loaded_arguments
            cell.follows_effect = is_argument or self._follows_effect(cell)
            if is_argument:
                self._anchor(cell, NOTHING, False)
                self.is_trivial = False
                return
        if self.is_trivial and not is_special:
            cell.scope, cell.port_scopes, cell.depth = NOTHING, None, 0
            return
        is_back_edge = node.op in MERGES and self._has_back_edge(node)
        is_detached = is_back_edge or node.op == "ControlTrigger"
        inherited = NOTHING if is_detached else self.of_edges(node.inputs, node.control_inputs)
        cell.scope, cell.behind, cell.port_scopes = inherited, NOTHING, None
        cell.depth = self.depth_of(node) + (node.op in ENTERS) - (node.op in EXITS)
        if cell.is_fed and (inherited or is_special or not (cell.is_plain or cell.kind.is_placeholder)):
            self._record_fed(cell, inherited)
        elif node.op in FRAME_CROSSINGS or is_back_edge:
            self._record_loop_node(cell)
        elif node.op in MERGES:
            self._record_merge(cell)
        elif cell.kind.strict_inputs is not None and self._has_unlike_parts(cell):
            self._anchor(cell, self.of_strict_edges(cell), self.may_be_dead(inherited))
            cell.port_scopes = _scope_for_each_port(cell, _AS_RESULT)
        else:
            has_effect = not (cell.is_plain or cell.is_dead or cell.kind.is_placeholder)
            if has_effect or len(inherited) > _MOST_TOKENS:
                self._anchor(cell, inherited, self.may_be_dead(inherited))
            if node.op in FORKS:
                self._record_switch(cell)
            elif node.op == "Identity" and cell.is_plain and not node.control_inputs:
                self._record_witness(cell)
        if cell.scope or cell.port_scopes:
            self.is_trivial = False

    def depth_of(self, node: Node) -> int:
        """How many loops are around the node's inputs."""
        if self.is_trivial:
            return 0
        return max([self._work.cell(ref).depth for ref in node.inputs + node.control_inputs], default=0)

    def may_be_dead(self, scope: Scope) -> bool:
        cells = self._work.cells
        return any(isinstance(token, Guard) or cells[token].is_conditional for token in scope)

    def _anchor(self, cell: Cell, behind: Scope, is_conditional: bool) -> None:
        cell.scope, cell.is_conditional = frozenset([cell.node.name]), is_conditional
        cell.behind = behind if len(behind) <= _MOST_STEPS_BEHIND else NOTHING

    def _record_fed(self, cell: Cell, inherited: Scope) -> None:
        """To read a fed tensor is not to wait for its node, which does not run for it."""
        if inherited or cell.kind.is_stateful or cell.node.op in ROUTING:
            self._anchor(cell, NOTHING, True)
            cell.port_scopes = _scope_for_each_port(cell, _AS_FED)

    def _follows_effect(self, cell: Cell) -> bool:
        node = cell.node
        if node.op in MERGES and self._has_back_edge(node):
            return node.name in self._restless_nodes()
        return cell.kind.has_effect or any(self._work.cells[name].follows_effect for name in node.predecessors)

    def _has_unlike_parts(self, cell: Cell) -> bool:
        if cell.is_dead:  # Nothing in it runs, so only the effects before it can tell its parts apart.
            return any(self._work.cell(ref).follows_effect for ref in self.lazy_inputs(cell))
        return not cell.is_plain

    def _record_switch(self, cell: Cell) -> None:
        node = cell.node
        subject = node.inputs[1] if cell.is_plain and node.op == "Switch" else f"^{node.name}"
        cell.port_scopes = tuple(
            cell.scope if cell.dead_port == 1 - port else cell.scope | {Guard(subject, port, make_ref(node.name, port))}
            for port in range(len(cell.kind.outputs or ()))
        )

    def _record_witness(self, cell: Cell) -> None:
        ref = cell.node.inputs[0]
        source = self._work.cell(ref)
        if source.port_scopes is not None:
            known = self._witnesses.get(ref)
            if known is None or not self._work.has(known):
                self._witnesses[ref] = cell
            # A Switch of the predicate by itself needs nothing more, so it can speak for every Switch on it.
            if source.node.op == "Switch" and source.is_plain and len({*source.node.input_list}) == 1:
                self._pivots.setdefault(Guard(source.node.inputs[1], split_ref(ref)[1], ref), cell)

    def choice(self, merge: Node) -> Guard | None:
        """For a Merge of the two sides of one predicate and of nothing more: the guard of its first input."""
        if merge.op != "Merge" or len(merge.inputs) != 2 or merge.control_inputs or self._has_back_edge(merge):
            return None
        first, second = map(self.of_tensor, merge.inputs)
        if len(first - second) != 1 or len(second - first) != 1:
            return None
        (one,), (other,) = first - second, second - first
        if not isinstance(one, Guard) or not isinstance(other, Guard) or one.subject != other.subject:
            return None
        return one if {one.port, other.port} == {0, 1} and one.subject[0] != "^" else None

    def of_result(self, node: Node) -> Scope:
        """The scope that whatever replaces a node must have."""
        if node.op == "Merge":
            return self.of_tensor(node.inputs[0]) & self.of_tensor(node.inputs[1])
        return self.of_edges(node.inputs, node.control_inputs)

    def _has_back_edge(self, merge: Node) -> bool:
        return any(self._work.cell(ref).node.op in NEXT_ITERATIONS for ref in merge.inputs)

    def _record_merge(self, cell: Cell) -> None:
        scopes = [self.of_tensor(ref) for ref in cell.node.inputs] or [NOTHING]
        cell.scope = scopes[0].intersection(*scopes)
        # Where one side or the other must be live, the branch is over.
        if not cell.is_plain or self.choice(cell.node) is None:
            self._anchor(cell, cell.scope, True)

    def _record_loop_node(self, cell: Cell) -> None:
        node = cell.node
        self._anchor(cell, NOTHING, True)
        if not cell.is_plain or node.name in self._restless_nodes():
            return
        # In a loop without effects or branches, all variables are there in every iteration, and leave together.
        sources = [self._work.cell(ref) for ref in node.inputs]
        ops = sorted(source.node.op for source in sources)
        if node.op == "Exit" and ops == ["Switch"] and node.inputs[0] == sources[0].node.name:
            if not cell.depth and not node.control_inputs:
                cell.scope = NOTHING
        elif node.op == "Enter" and cell.kind.attrs["is_constant"]:
            cell.scope = _in_frame(cell, node.name)
        elif node.op == "Merge" and ops == ["Enter", "NextIteration"] and not node.control_inputs:
            cell.scope = _in_frame(next(source for source in sources if source.node.op == "Enter"), node.name)

    def _restless_nodes(self) -> set[str]:
        """The nodes downstream of an effect or of a branch, through back edges too."""
        if self._restless is None:
            work, pending = self._work, []
            readers: dict[str, list[str]] = {}
            for name, cell in work.cells.items():
                node = cell.node
                for source in node.predecessors:
                    readers.setdefault(source, []).append(name)
                branches = node.op in FORKS and (not node.inputs or work.cell(node.inputs[-1]).node.op != "LoopCond")
                if cell.kind.is_stateful or branches or name in work.loaded_arguments:
                    pending.append(name)
            self._restless = set(pending)
            while pending:
                fresh = [name for name in readers.get(pending.pop(), ()) if name not in self._restless]
                self._restless.update(fresh)
                pending += fresh
        return self._restless


def _scope_for_each_port(cell: Cell, reason: int) -> tuple[Scope, ...]:
    refs = [make_ref(cell.node.name, port) for port in range(len(cell.kind.outputs or [None]))]
    return tuple([frozenset([Guard(ref, reason, ref)]) for ref in refs])


def _in_frame(enter: Cell, witness: str) -> Scope:
    return frozenset([Guard(f"^{enter.kind.attrs.get('frame_name')!r}", _IN_FRAME, witness)])


def _anchors(scope: Scope) -> list[str]:
    return sorted(token for token in scope if isinstance(token, str))
