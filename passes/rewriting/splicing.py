"""Putting a rule's answer in the place of the node that it matched."""

from collections.abc import Sequence

from graphdef.ir.analysis.lowering import may_be_lowered
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import FORKS
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.passes.rewriting.rewriter import Rewriter
from graphdef.passes.rewriting.rules import Rule
from graphdef.passes.rewriting.scopes import Scopes
from graphdef.passes.rewriting.tokens import Scope
from graphdef.passes.rewriting.workspace import Cell, Workspace, rewired

# More control edges than this are gathered in a NoOp, where several nodes need them.
_MOST_REPEATED_CONTROLS = 4


def alias_node(name: str, refs: Sequence[Ref], dtypes: Sequence[DType], controls: Sequence[str], device: str) -> Node:
    """A node whose outputs are these tensors."""
    if len(refs) == 1:
        return Node(name, "Identity", tuple(refs), tuple(controls), device, FrozenDict(T=dtypes[0]))
    if refs:
        return Node(name, "IdentityN", tuple(refs), tuple(controls), device, FrozenDict(T=tuple(dtypes)))
    return Node(name, "NoOp", (), tuple(controls), device)


def checked_results(build: Rewriter, cell: Cell, rule: Rule, answer: Ref | Sequence[Ref]) -> list[Ref] | None:
    """A rule's answer as a list. None if it leaves out an output that is read."""
    dtypes = cell.kind.outputs or ()
    results = [answer] if isinstance(answer, str) else answer
    try:
        if not isinstance(results, list | tuple) or not all(isinstance(ref, str) for ref in results):
            raise GraphError(f"{answer!r:.80} is not the name of a tensor. Make a constant with `const`")
        if len(results) > len(dtypes) or len(results) not in (1, len(dtypes)):
            raise GraphError(f"it has {len(dtypes)} outputs, not {len(results)}")
        for ref, dtype in zip(results, dtypes, strict=False):
            if build.dtype_of(ref) not in (None, dtype):
                raise GraphError(f"it is {dtype}, but {ref!r} is {build.dtype_of(ref)}")
        reads = [*results, *(ref for node in build.nodes.values() for ref in node.predecessors)]
        if cell.node.name in map(producer, reads):
            raise GraphError("what replaces a node cannot read it. Copy it with `like`")
    except GraphError as error:
        raise GraphError(f"rule {rule.name} cannot replace {build.source.describe(cell.node)}: {error}") from None
    return None if len(results) < len(dtypes) and cell.later_port_holds else list(map(to_ref, results))


class Splicer:
    """The matched node keeps its name, device and control edges, and the new nodes keep its scope."""

    def __init__(self, work: Workspace, scopes: Scopes) -> None:
        self._work, self._scopes = work, scopes

    def splice(
        self,
        cell: Cell,
        results: list[Ref],
        drafts: list[Node],
        awaited: list[str],
        blame: str,
        *,
        keep_names: bool = False,
    ) -> list[Cell]:
        """Make `results` the outputs of `cell`, and give the cells that this adds. `drafts` are their nodes.

        The last draft takes the name of `cell` if it can, unless `keep_names` says that others will read it.
        """
        root, dtypes = cell.node, cell.kind.outputs or ()
        is_heir = bool(drafts) and [drafts[-1].name] == results and self._can_take_name(drafts[-1])
        is_guard = is_heir and cell.is_awaited and self._is_taken_apart(drafts[-1]) and not self._is_taken_apart(root)
        is_alias = bool(awaited) or keep_names or not is_heir or is_guard
        if is_alias:
            controls = (*root.control_inputs, *awaited)
            heir = alias_node(root.name, results, dtypes[: len(results)], controls, root.device)
        else:
            last = drafts.pop()
            controls = tuple(dict.fromkeys(last.control_inputs + root.control_inputs))
            heir = Node(
                root.name, last.op, last.inputs, controls, last.device or root.device, last.attrs, origin=last.origin
            )
        if root.device:
            drafts = [node if node.device else node.replace(device=root.device) for node in drafts]
        scope = self._scopes.of_result(root)
        if scope:
            *drafts, heir = self._confined([*drafts, heir], scope, in_loop=self._scopes.depth_of(root) > 0)
        cell.is_alias = is_alias and bool(results) and not is_guard
        cell.blame = blame if is_alias else ""
        is_same = heir.op == root.op and heir.inputs == root.inputs and heir.control_inputs == root.control_inputs
        if is_same and (is_alias or heir.attrs == root.attrs):
            return []
        added = self._work.add(drafts, blame) if drafts else []
        self._work.replace(cell, heir, blame)
        return added

    def _is_taken_apart(self, node: Node) -> bool:
        """A control edge from such a node does not wait for its inputs, but one from an Identity of its result does."""
        return may_be_lowered(node, self._work.graph.library)

    def _can_take_name(self, node: Node) -> bool:
        # A control edge from a Switch means another thing, and a stateful node may go by its name.
        return node.op not in FORKS and node.op != "Merge" and not self._work.kinds.of(node).is_stateful

    def _confined(self, nodes: list[Node], scope: Scope, *, in_loop: bool) -> list[Node]:
        """The nodes, made to run only where and when the matched one would have. The last one is its heir."""
        heir, cells = nodes[-1], self._work.cells
        helpers: dict[object, Node] = {}
        confined: set[str] = set()
        merged = {ref for node in nodes if node.op == "Merge" for ref in node.inputs}
        done = []
        for node in nodes:
            # Outside loops, a constant does no harm wherever it runs, unless it makes a Merge live.
            if node.op != "Const" or in_loop or node is heir or node.name in merged:
                strict = node.inputs[: self._work.kinds.of(node).strict_inputs]
                if confined.isdisjoint([*map(producer, strict), *node.control_inputs]):
                    inputs = [ref for ref in strict if producer(ref) in cells]
                    had = self._scopes.of_edges(inputs, [name for name in node.control_inputs if name in cells])
                    controls = self._controls(scope, had, heir, helpers, is_shared=len(nodes) > 2)
                    node = rewired(node, node.inputs, node.control_inputs + controls) if controls else node
                confined.add(node.name)
            done.append(node)
        return [*helpers.values(), *done]

    def _controls(
        self, scope: Scope, had: Scope, heir: Node, helpers: dict[object, Node], *, is_shared: bool
    ) -> tuple[str, ...]:
        work = self._work
        if is_shared and len(scope) > _MOST_REPEATED_CONTROLS:
            if scope not in helpers:
                waited = self._controls(scope, frozenset(), heir, helpers, is_shared=False)
                helpers[scope] = alias_node(work.names.unique(f"{heir.name}/start"), (), (), waited, heir.device)
            return (helpers[scope].name,)
        controls, unwitnessed = self._scopes.controls_for(scope, had)
        for ref in unwitnessed:
            if ref not in helpers:
                dtype = work.dtype_of(ref)
                if dtype is None:
                    controls.append(producer(ref))
                    continue
                helpers[ref] = alias_node(work.names.unique(f"{heir.name}/pivot"), [ref], [dtype], (), heir.device)
            controls.append(helpers[ref].name)
        return tuple(controls)
