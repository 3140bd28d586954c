"""`infer_shapes` and its result."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from attrs import frozen

from graphdef.ir.bodies import function_body
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.validation import Problem, problem_at
from graphdef.passes.shapes.binding import UninferableError
from graphdef.passes.shapes.calls import Analysis
from graphdef.passes.shapes.engine import GraphFacts
from graphdef.passes.shapes.facts import UNKNOWN, Fact
from graphdef.passes.shapes.sizes import fresh_factor


@frozen
class Conflict(Problem):
    """A diagnostic for a node that fails whenever it runs. Any other one only says why something is unknown."""


class NoSuchTensorError(GraphError, KeyError):
    """A name that is not that of a tensor of the graph."""

    def __init__(self, name: str, graph: Graph) -> None:
        super().__init__(name, graph)

    def __str__(self) -> str:
        name, graph = self.args
        if producer(name) in graph.nodes:
            return f"{graph.describe(graph.nodes[producer(name)])} has no output {name!r}"
        return f"the graph has no tensor {name!r}.{did_you_mean(name, graph.nodes)}"


def infer_shapes(graph: Graph, *, inputs: Mapping[str, Fact] | None = None) -> Shapes:
    """The dtype, the shape and, for small constants, the value of every tensor, as far as they can be proven.

    `inputs` gives facts for some tensors in place of what the graph says of them. Whatever is wrong with the graph
    makes some facts unknown and adds to `diagnostics`.
    """
    given = {graph.feed_ref(name): fact for name, fact in (inputs or {}).items()}
    analysis = Analysis(graph, sees_all_writes=not _is_function_body(graph))
    return Shapes(analysis, analysis.run(given))


def _is_function_body(graph: Graph) -> bool:
    anchors = (graph.nodes.get(name) for name in (graph.declared_outputs or {}).values())
    return any(node is not None and node.op in (RESULT_OP, EFFECTS_OP) for node in anchors)


class Shapes(Mapping[str, Fact]):
    """A read-only mapping from a tensor's name, or a public name, to its Fact."""

    def __init__(self, analysis: Analysis, scope: GraphFacts) -> None:
        self._analysis, self._scope = analysis, scope
        self._graph, self._facts = scope.graph, scope.facts

    def __getitem__(self, name: str) -> Fact:
        """A tensor's own name comes before a public name that is spelt alike."""
        fact = self._facts.get(name)
        return self._find(name) if fact is None else fact

    def _find(self, name: str) -> Fact:
        graph = self._graph
        if not isinstance(name, str):
            raise KeyError(name)
        ref = to_ref(name)
        for public in graph.declared_outputs, graph.declared_inputs:
            if ref not in self._facts and public and name in public:
                ref = to_ref(public[name])
        if ref in self._facts:
            return self._facts[ref]
        node = graph.nodes.get(producer(ref))
        if node is not None and self._analysis.bindings.of(node).dtypes is None:
            return UNKNOWN  # Nothing tells how many outputs it has.
        raise NoSuchTensorError(name, graph)

    def __iter__(self) -> Iterator[Ref]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __repr__(self) -> str:
        return f"<Shapes of {len(self):,} tensors>"

    @cached_property
    def diagnostics(self) -> tuple[Problem, ...]:
        """The conflicts, and notes on what could not be inferred, in the graph and in its functions."""
        found: list[Problem] = []
        for scope, is_live in self._survey.scopes.items():
            for name, (what, is_conflict) in scope.problems.items():
                problem = problem_at(scope.graph, scope.graph.nodes[name], what, scope.function)
                if not is_conflict:
                    found.append(problem)
                elif is_live and name not in scope.dead_nodes:
                    found.append(Conflict(problem.message, problem.node, problem.function, problem.line))
        return tuple(dict.fromkeys([*found, *self._survey.broken]))

    @property
    def conflicts(self) -> tuple[Problem, ...]:
        """The diagnostics for nodes that fail whenever they run."""
        return tuple(problem for problem in self.diagnostics if isinstance(problem, Conflict))

    def own_conflicts(self) -> dict[str, Problem]:
        """The conflicts outside functions, by node. Unlike `conflicts`, it does not go through the whole library."""
        graph, scope = self._graph, self._scope
        return {
            name: problem_at(graph, graph.nodes[name], what, scope.function)
            for name, (what, is_conflict) in scope.problems.items()
            if is_conflict and name not in scope.dead_nodes
        }

    def infer_node(self, node: Node, inputs: Sequence[Fact]) -> list[Fact]:
        """The facts of the outputs of a node, which need not be in the graph, from those of its inputs."""
        binding = self._analysis.bindings.of(node)
        try:
            return binding.apply(node, inputs, self._analysis.context(self._graph) if binding.needs_context else None)
        except GraphError:
            return binding.unknown_outputs()

    def conflict_at(self, node: Node, inputs: Sequence[Fact]) -> str | None:
        """Why a node fails whenever it gets such inputs, if it does. Calls are not followed."""
        binding = self._analysis.bindings.of(node)
        try:
            if not binding.needs_context:
                binding.apply(node, inputs, None)
        except GraphError as error:
            return None if isinstance(error, UninferableError) else str(error)
        return None

    def function_inputs(self, name: str) -> Mapping[str, Fact]:
        """What holds for a function's arguments in every call, as `inputs` for `infer_shapes` of its body."""
        # The facts of one function's body do not show the calls that others make.
        arguments = None if _is_function_body(self._graph) else self._survey.arguments.get(name)
        if arguments is None or self._graph.functions[name].is_polymorphic:
            return {}
        fresh: defaultdict[int, int] = defaultdict(fresh_factor)
        facts = [fact.renamed(fresh.__getitem__) for fact in arguments]
        return dict(zip(function_body(self._graph, name).inputs, facts, strict=True))

    def in_function(self, name: str) -> Shapes:
        """The facts of the tensors of `function_body(graph, name)` that hold in every call."""
        body = function_body(self._analysis.graph, name)
        return Shapes(self._analysis, GraphFacts(self._analysis, body, self.function_inputs(name), name))

    @cached_property
    def _survey(self) -> _Survey:
        return _Survey(self._analysis, self._scope)


class _Survey:
    """Every scope that calls lead to, with whether it may run; and each function's arguments over all its calls."""

    def __init__(self, analysis: Analysis, root: GraphFacts) -> None:
        self.scopes: dict[GraphFacts, bool] = {}
        self.arguments: dict[str, tuple[Fact, ...] | None] = {}
        self.broken: list[Problem] = []
        self._analysis = analysis
        self._opened: set[str] = set()
        self._pending = [(root, True)]
        self._drain()
        if not _is_function_body(root.graph):
            self._open_uncalled(root.graph)

    def _open_uncalled(self, graph: Graph) -> None:
        library = graph.library
        for row in (*library.gradients, *library.registered_gradients):
            self._open(row.gradient)
        named = {name for function in library.function_list for n in function.node_list for name in library.callees(n)}
        # Callers go first, so that their callees are seen with the arguments that they get.
        for name in sorted(graph.functions, key=named.__contains__):
            self._drain()
            if name not in self.arguments:
                self._open(name)
        self._drain()

    def _open(self, name: str) -> None:
        """Take a function to be called with any arguments."""
        graph = self._analysis.graph
        if name in self._opened or name not in graph.functions:
            return
        self._opened.add(name)
        self.arguments[name] = None
        if graph.functions[name].is_polymorphic:
            for node in graph.functions[name].node_list:
                self.arguments.update(dict.fromkeys(graph.library.callees(node)))
            return
        try:
            scope = self._analysis.enter(name, function_body(graph, name), None)
        except GraphError as error:
            self.broken.append(Problem(str(error), function=name))
        else:
            self._pending += [(scope, True)] if scope else []

    def _drain(self) -> None:
        while self._pending:
            scope, is_live = self._pending.pop()
            if scope in self.scopes and self.scopes[scope] >= is_live:
                continue
            self.scopes[scope] = is_live
            for name, context in scope.contexts.items():
                for call in context.calls:
                    self._note_arguments(call.function, call.arguments)
                    if call.scope is None:
                        self._open(call.function)
                    else:
                        self._pending.append((call.scope, is_live and call.is_live and name not in scope.dead_nodes))

    def _note_arguments(self, function: str, arguments: tuple[Fact, ...] | None) -> None:
        known = self.arguments.get(function, arguments)
        self.arguments[function] = None
        if known is not None and arguments is not None:
            with contextlib.suppress(ValueError):  # A polymorphic function can take more arguments in one call.
                self.arguments[function] = tuple(a.join(b) for a, b in zip(known, arguments, strict=True))
