"""Rules with several roots. They run after a sweep, when every node is classified and has its scope."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import NEXT_ITERATIONS, ROUTING
from graphdef.ir.refs import Ref, producer
from graphdef.passes.rewriting.firings import note_firing
from graphdef.passes.rewriting.matching import OPAQUE, Bindings, Matcher, Miss
from graphdef.passes.rewriting.patterns import Op, Part, Together, Var, children, links
from graphdef.passes.rewriting.rewriter import Rewriter
from graphdef.passes.rewriting.rules import Rule
from graphdef.passes.rewriting.splicing import Splicer, checked_results
from graphdef.passes.rewriting.workspace import Cell, Workspace


class JointRules:
    def __init__(self, work: Workspace, build: Rewriter, matcher: Matcher) -> None:
        self._work, self._build, self._matcher = work, build, matcher
        self._positions = {cell.node.name: position for position, cell in enumerate(work.order)}
        # The stretches of that order within which a rewrite has made an earlier node read a later one.
        self._disordered: list[tuple[int, int]] = []
        self._downstream: dict[tuple[str, Op], list[Cell]] = {}

    def apply(self, rules: Sequence[tuple[Rule, str]], settle: Callable[[Cell], None]) -> None:
        """`settle` classifies a node that is new or has changed."""
        work, before = self._work, self._work.edits
        for cell in work.order:
            for rule, blame in rules:
                for roots, found in self.matches(rule.pattern, cell):
                    if (answers := self.answers(rule, roots, found)) is not None:
                        self._replace(roots, answers, blame, settle)
                        note_firing(rule.name)
                        break
        if work.edits > before:
            nodes = execution_order({name: cell.node for name, cell in work.cells.items()})
            work.order = [work.cells[node.name] for node in nodes]

    def matches(self, pattern: Part, first: Cell) -> Iterator[tuple[list[Cell], Bindings]]:
        assert isinstance(pattern, Together)
        if self._work.has(first) and pattern._roots[0]._accepts(first.node.op):
            for found in self._matcher.matches(pattern, self._attempt, pattern._roots, first):
                yield [self._matcher.cells[root] for root in pattern._roots], found

    def _attempt(self, roots: Sequence[Op], first: Cell) -> Miss | None:
        matcher, scopes, taken = self._matcher, self._build._scopes, list[Cell]()
        for index, root in enumerate(roots):
            options = [cell for cell in self._options(roots[:index], root) if cell not in taken] if index else [first]
            if not options:
                return (2, "no other node near {!r} has the op of root {}", first.node.name, index)
            cell = options[matcher.choose(len(options))]
            if not cell.is_plain or cell.is_alias or cell.is_dead or cell.node.op in ROUTING:
                return (2, OPAQUE, cell.node.name)
            if (miss := matcher.node(root, cell)) is not None:
                return miss
            if cell.node.device != first.node.device or scopes.of_result(cell.node) != scopes.of_result(first.node):
                reason = "{!r} and {!r} differ in their device, branch or loop, or in the effects before them"
                return (2, reason, first.node.name, cell.node.name)
            taken.append(cell)
        return None

    def _options(self, earlier: Sequence[Op], root: Op) -> list[Cell]:
        """The nodes that might match a root: those a few edges after something that it shares."""
        for link in links(earlier, root):
            bound = self._matcher.found.get(link.name if isinstance(link, Var) else link._name or "")
            if isinstance(link, Op) and link in self._matcher.cells:
                bound = self._matcher.cells[link].node
            if isinstance(bound, str | Node):
                start = producer(bound) if isinstance(bound, str) else bound.name
                if (start, root) not in self._downstream:
                    self._downstream[start, root] = self._after(start, root)
                return [cell for cell in self._downstream[start, root] if self._work.has(cell)]
        return []

    def _after(self, start: str, root: Op) -> list[Cell]:
        seen = frontier = {start}
        for _ in range(_depth(root)):
            frontier = {reader for name in frontier for reader in self._readers.get(name, ())} - seen
            seen = seen | frontier
        cells = [self._work.cells[name] for name in seen if name in self._work.cells and name in self._positions]
        return sorted((c for c in cells if root._accepts(c.node.op)), key=lambda c: self._positions[c.node.name])

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        readers: dict[str, list[str]] = {}
        for name, cell in self._work.cells.items():
            for ref in cell.node.inputs:
                readers.setdefault(producer(ref), []).append(name)
        return readers

    def answers(self, rule: Rule, roots: list[Cell], found: Bindings) -> list[list[Ref]] | None:
        """What replaces each root. None if the rule declines, or if its answer needs a root, which would be a cycle."""
        build = self._build
        build._begin(roots[0].node)
        given = rule.function(build, **{**rule._absent, **found})
        if given is None:
            return None
        if not isinstance(given, list | tuple) or len(given) != len(roots):
            raise GraphError(f"rule {rule.name} must return a list with what replaces each of its {len(roots)} roots")
        lists = [answer if isinstance(answer, list | tuple) else [answer] for answer in given]
        if self._needs_any(self._read_by([ref for refs in lists for ref in refs if isinstance(ref, str)]), roots):
            return None
        answers = [checked_results(build, cell, rule, answer) for cell, answer in zip(roots, given, strict=True)]
        return None if None in answers else [answer or [] for answer in answers]

    def _read_by(self, results: list[Ref]) -> list[str]:
        """The nodes of the graph that these tensors come from, directly or through new nodes."""
        refs = [*results, *self._build._awaited]
        refs += [ref for node in self._build._take_needed(results) for ref in node.predecessors]
        return [name for name in dict.fromkeys(map(producer, refs)) if name in self._work.cells]

    def _needs_any(self, names: list[str], roots: list[Cell]) -> bool:
        floor, seen = self._floor(roots), set(names)
        for name in names:
            cell = self._work.cells[name]
            if cell in roots:
                return True
            if self._positions.get(name, floor) >= floor and cell.node.op not in NEXT_ITERATIONS:
                fresh = set(cell.node.predecessors) - seen
                seen |= fresh
                names += fresh
        return False

    def _floor(self, roots: list[Cell]) -> int:
        """No node before this position depends on a root."""
        floor = min(self._positions[cell.node.name] for cell in roots)
        for low, high in reversed(self._disordered):
            if high < floor:
                break
            floor = min(floor, low)
        return floor

    def _replace(self, roots: list[Cell], answers: list[list[Ref]], blame: str, settle: Callable[[Cell], None]) -> None:
        work, build = self._work, self._build
        held = [*self._read_by([ref for answer in answers for ref in answer]), *(cell.node.name for cell in roots)]
        low, high = self._floor(roots), max(self._positions.get(name, len(self._positions)) for name in held)
        while self._disordered and self._disordered[-1][1] >= low:
            high = max(high, self._disordered.pop()[1])
        self._disordered.append((low, high))
        # Or replacing one root could remove what the answer for the next one reads.
        keeper = Node("", "NoOp", (), tuple(held))
        work._hold((), held)
        splicer, changed = Splicer(work, build._scopes), list[Cell]()
        for index, (cell, results) in enumerate(zip(roots, answers, strict=True)):
            drafts = [node for node in build._take_needed(results) if node.name not in work.cells]
            later = build._take_needed([ref for answer in answers[index + 1 :] for ref in answer])
            is_shared = bool(drafts) and any(node is drafts[-1] for node in later)
            changed += [*splicer.splice(cell, results, drafts, build._awaited, blame, keep_names=is_shared), cell]
        work._release(keeper, blame)
        for cell in changed:
            if work.has(cell):
                settle(cell)


def _depth(part: Part) -> int:
    return isinstance(part, Op) + max(map(_depth, children(part)), default=0)
