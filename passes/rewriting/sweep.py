"""One walk over a graph in execution order, which does all the work of a plan on each node in turn."""

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import MAY_ALIAS, MERGES, ROUTING
from graphdef.ir.refs import Ref, make_ref, split_ref
from graphdef.passes.rewriting.branches import Branches
from graphdef.passes.rewriting.duplicates import Duplicates
from graphdef.passes.rewriting.firings import note_firing
from graphdef.passes.rewriting.joint_rules import JointRules
from graphdef.passes.rewriting.matching import Matcher
from graphdef.passes.rewriting.plans import RewritePlan
from graphdef.passes.rewriting.rewriter import Rewriter
from graphdef.passes.rewriting.scopes import Scopes
from graphdef.passes.rewriting.splicing import Splicer, alias_node, checked_results
from graphdef.passes.rewriting.workspace import Cell, Workspace, rewired, stored_bytes

# An alias hands its control edges on to its readers. Past this many it stays, or a chain would pile them up.
_MOST_HANDED_ON = 8
# A Merge ignores the deadness of its control inputs, and a function's result is no node in a file.
_TAKE_NO_CONTROLS = MERGES | {RESULT_OP}
_MOST_COPIED_BYTES = 1 << 10
_MOST_REWRITES_OF_A_NODE = 1000


class Sweep:
    def __init__(self, work: Workspace, plan: RewritePlan, build: Rewriter) -> None:
        self._work, self._plan, self._build = work, plan, build
        self._rules, self._matcher = plan.index, Matcher(work)
        self._scopes = build._scopes = Scopes(work)
        self._splicer = Splicer(work, self._scopes)
        self._duplicates = Duplicates(work) if plan.duplicates else None
        self._branches = Branches(work, self._scopes, plan.branches) if plan.branches else None
        self._last_rule = ""

    def run(self) -> None:
        work, order = self._work, []
        cells = work.cells
        for first in work.order:
            if cells.get(first.node.name) is not first:
                continue
            added = self._visit(first)
            if added is None:
                order.append(first)
            else:
                self._settle([first, *reversed(added)], order)
        work.order = order
        if self._rules.joint:
            JointRules(work, self._build, self._matcher).apply(self._rules.joint, self._classify)

    def _classify(self, cell: Cell) -> None:
        self._read_inputs(cell)
        self._scopes.record(cell)

    def _settle(self, pending: list[Cell], order: list[Cell]) -> None:
        """Visit the nodes that a rewrite made, and those that rewriting them makes."""
        first = pending[0].node
        allowance = _MOST_REWRITES_OF_A_NODE + 8 * len(pending)
        while pending:
            if not self._work.has(pending[-1]):
                pending.pop()
                continue
            is_call = self._work.graph.functions and any(self._work.graph.library.callees(pending[-1].node))
            added = self._visit(pending[-1])
            if added is None:
                order.append(pending.pop())
                continue
            pending += reversed(added)
            allowance += 8 * len(added) + 8 if is_call else -1  # Inlining has a bound of its own.
            if allowance < 0:
                where = self._work.graph.describe(first)
                raise GraphError(f"the rules never finish with {where}: {self._last_rule} still applies")

    def _visit(self, cell: Cell) -> list[Cell] | None:
        """Settle a node and give None, or rewrite it and give the new cells, to be visited before it is again."""
        if cell.node.control_inputs and self._duplicates is not None:
            self._wait_for_duplicates(cell)
        ops = self._read_inputs(cell)
        node, scopes, branches = cell.node, self._scopes, self._branches
        if branches is not None and (branches.has_dead or node.op in ROUTING):
            branches.mark(cell)
        if not cell.is_dead:
            if node.control_inputs and self._plan.controls and node.op not in MERGES:
                self._trim_controls(cell)
            added, may_change = None, node.name not in self._work.kept_whole
            if self._plan.controls and not scopes.is_trivial and node.op not in MERGES:
                added = self._free_constants(cell)
            if branches is not None and node.op == "Merge" and cell.is_plain and may_change:
                added = branches.resolve_merge(cell)
            if added is None and ops is not None and not cell.is_alias and may_change:
                added = self._apply_rules(cell, ops)
            if added is not None:
                return added
            if cell.is_plain and not cell.is_alias and self._duplicates is not None and may_change:
                original = self._duplicates.original_of(cell)
                if original is not None:
                    self._alias_to(cell, original)
        scopes.record(cell)
        return None

    def _read_inputs(self, cell: Cell) -> tuple[str, ...] | None:
        """Step over aliases and classify the node. Gives its op and those of its inputs, if rules may match it."""
        cells, node, kind = self._work.cells, cell.node, cell.kind
        ops, dtypes = [node.op], []
        reads_alias = reads_volatile = False
        for ref in node.inputs:
            name, port = split_ref(ref) if ":" in ref else (ref, 0)
            source = cells[name]
            reads_alias |= source.is_alias
            reads_volatile |= source.is_volatile
            ops.append(source.node.op)
            outputs = source.kind.outputs
            dtypes.append(outputs[port] if outputs is not None and port < len(outputs) else None)
        is_sound = tuple(dtypes) == kind.inputs or self._may_be_sound(cell, dtypes)
        if reads_alias and self._step_over_aliases(cell):
            ops[1:] = [self._work.cell(ref).node.op for ref in cell.node.inputs]
        cell.is_volatile = kind.gives_refs or cell.is_overwritten or (reads_volatile and self._may_share_buffer(cell))
        can_match = is_sound and not (reads_volatile or cell.is_overwritten or cell.is_fed or kind.is_placeholder)
        cell.is_plain = can_match and not kind.is_stateful
        if kind.strict_inputs is not None and self._scopes.lazy_inputs(cell):
            cell.is_plain = False
        return tuple(ops) if can_match else None

    def _may_share_buffer(self, cell: Cell) -> bool:
        """A function may return its argument."""
        return cell.node.op in MAY_ALIAS or any(self._work.graph.library.callees(cell.node))

    def _may_be_sound(self, cell: Cell, dtypes: list[DType | None]) -> bool:
        """Whether the inputs suit the node, taking those from unknown ops on trust."""
        wanted, inputs = cell.kind.inputs, cell.node.inputs
        if wanted is None or len(wanted) != len(inputs):
            return False
        triples = zip(inputs, dtypes, wanted, strict=True)
        return all(dtype is want or self._work.cell(ref).kind.outputs is None for ref, dtype, want in triples)

    def _step_over_aliases(self, cell: Cell) -> bool:
        node, inputs, blame = cell.node, [], ""
        controls = list(node.control_inputs)
        strict = 0 if node.op in _TAKE_NO_CONTROLS else cell.kind.strict_inputs
        for index, ref in enumerate(node.inputs):
            source = self._work.cell(ref)
            found = self._behind_alias(source, ref) if source.is_alias else None
            takes_controls = strict is None or index < strict
            if found is None or (found[1] and not takes_controls) or self._would_bypass_loop(cell, found[0]):
                inputs.append(ref)
            else:
                inputs.append(found[0])
                controls += found[1]
                blame = source.blame
        if blame:
            distinct = tuple(dict.fromkeys(controls)) if controls else ()
            self._work.replace(cell, rewired(node, tuple(inputs), distinct), blame)
        return bool(blame)

    def _would_bypass_loop(self, cell: Cell, ref: Ref) -> bool:
        """A resource that a lowered loop's body gives back as it came no longer waits for the loop."""
        return (
            cell.node.op == RESULT_OP
            and ref in self._work.loaded_arguments
            and self._work.dtype_of(ref) is DType.resource
        )

    def _behind_alias(self, alias: Cell, ref: Ref) -> tuple[Ref, tuple[str, ...]] | None:
        """The tensor that `ref` stands for, and what its readers must then wait for."""
        node, port = alias.node, split_ref(ref)[1]
        if alias.original is not None and node.op == "Switch":
            return (make_ref(alias.original.node.name, port), ()) if self._work.has(alias.original) else None
        if port == alias.dead_port or port >= len(alias.kind.outputs or ()):
            return None
        target, controls = node.inputs[0 if node.op == "Switch" else port], node.control_inputs
        if len(node.inputs) > 1 and alias.scope:
            more, unwitnessed = self._scopes.controls_for(alias.scope, self._scopes.of_edges([target], controls))
            if unwitnessed:
                return None
            controls += tuple(more)
        return (target, controls) if len(controls) <= _MOST_HANDED_ON else None

    def _trim_controls(self, cell: Cell) -> None:
        """Wait for the effects and branches behind the control inputs, where the data inputs do not already."""
        node, scopes = cell.node, self._scopes
        had = scopes.of_edges(node.inputs[: cell.kind.strict_inputs])
        controls, unwitnessed = scopes.controls_for(scopes.of_edges((), node.control_inputs), had)
        if node.op == EFFECTS_OP and not self._work.loaded_arguments.isdisjoint(controls):
            return  # A function's `control_ret` cannot name an argument.
        if not unwitnessed and sorted(controls) != sorted(node.control_inputs):
            self._work.replace(cell, rewired(node, node.inputs, tuple(controls)), self._plan.controls)

    def _free_constants(self, cell: Cell) -> list[Cell] | None:
        """Outside loops, a constant need not wait for what its reader's other inputs wait for."""
        work, node = self._work, cell.node
        sources = {ref: work.cell(ref) for ref in node.inputs}
        tied = {ref: source for ref, source in sources.items() if source.scope and source.node.op == "Const"}
        if not tied or cell.kind.strict_inputs is not None or self._scopes.depth_of(node):
            return None
        had = self._scopes.of_edges([ref for ref in node.inputs if ref not in tied], node.control_inputs)
        copies = {}
        for ref, source in tied.items():
            tensor = work.tensor(ref)
            is_cheap = tensor is not None and (source.holds == 1 or stored_bytes(tensor) <= _MOST_COPIED_BYTES)
            if is_cheap and not self._scopes.missing(source.scope, had):
                copies[ref] = source.node.replace(name=work.names.unique(ref), control_inputs=())
        if not copies:
            return None
        added = work.add(copies.values(), self._plan.controls)
        inputs = tuple([copies[ref].name if ref in copies else ref for ref in node.inputs])
        work.replace(cell, rewired(node, inputs, node.control_inputs), self._plan.controls)
        return added

    def _apply_rules(self, cell: Cell, ops: tuple[str, ...]) -> list[Cell] | None:
        work, build = self._work, self._build
        # These are what makes branches and frames, so no other node can stand in for one.
        if ops[0] in ROUTING and self._scopes.choice(cell.node) is None:
            return None
        for root, is_swapped, rule, blame in self._rules.candidates(ops):
            if not (cell.is_plain or rule.stateful):
                continue
            for found in self._matcher.at_root(rule.pattern, root, cell, is_swapped):
                build._begin(cell.node)
                answer = rule.function(build, **(rule._absent | found if rule._absent else found))
                results = None if answer is None else checked_results(build, cell, rule, answer)
                if results is None:
                    continue
                drafts = build._take_needed(results)
                if self._plan.minds_release and not all(map(work.release.runs, drafts)):
                    continue
                self._last_rule, before = rule.name, work.edits
                added = self._splicer.splice(cell, results, drafts, build._awaited, blame)
                if work.edits > before:
                    note_firing(rule.name)
                    return added
                if cell.is_alias:
                    return None
        return None

    def _alias_to(self, cell: Cell, original: Cell) -> None:
        node, dtypes, blame = cell.node, cell.kind.outputs or (), self._plan.duplicates
        cell.original, cell.is_alias, cell.blame = original, True, blame
        if node.op != "Switch":  # Its outputs are never live together, so no one node can pass them on.
            refs = [make_ref(original.node.name, port) for port in range(len(dtypes))]
            self._work.replace(cell, alias_node(node.name, refs, dtypes, (), node.device), blame)

    def _wait_for_duplicates(self, cell: Cell) -> None:
        work, node = self._work, cell.node
        pairs = [(name, work.cells[name].original) for name in node.control_inputs]
        controls = tuple([original.node.name if original and work.has(original) else name for name, original in pairs])
        if controls != node.control_inputs:
            work.replace(cell, rewired(node, node.inputs, tuple(dict.fromkeys(controls))), self._plan.duplicates)
