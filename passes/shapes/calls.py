"""Following calls: each function body is analysed once for each set of facts that it is called with."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from graphdef.ir.attributes import Attrs, FunctionRef, function_refs
from graphdef.ir.bodies import body_results, function_body
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import Ref
from graphdef.passes.shapes.binding import Bindings, UninferableError
from graphdef.passes.shapes.contents import VariableContent
from graphdef.passes.shapes.engine import Call, GraphFacts
from graphdef.passes.shapes.facts import UNKNOWN, Fact
from graphdef.passes.shapes.sizes import fresh_factor
from graphdef.passes.shapes.store import Store

# Calls are followed on Python's stack.
_MAX_DEPTH = 40
# Nested calls can have exponentially many sets of arguments. Each function is analysed for this many, and for more
# while the spare visits to nodes last; after that, for unknown arguments.
_ASSURED_VARIANTS = 8
_SPARE_VISITS = 50_000
_MAX_STATE_ROUNDS = 4


class Analysis:
    """What the scopes of one graph and its functions share."""

    def __init__(self, graph: Graph, *, sees_all_writes: bool) -> None:
        self.graph = graph
        self.bindings = Bindings(graph.library)
        self.store = Store(is_closed=sees_all_writes)
        self._scopes: dict[Hashable, GraphFacts] = {}
        self._variants: Counter[str] = Counter()
        self._spare_visits = _SPARE_VISITS
        self._active: list[tuple[str, bool]] = []

    def run(self, given: Mapping[Ref, Fact]) -> GraphFacts:
        """Analyse the main graph until the shapes of its variables and TensorArrays hold for every write."""
        for round_number in itertools.count(1):
            if round_number == _MAX_STATE_ROUNDS:
                self.store.write_anywhere()
            self.store.start_again()
            self._scopes.clear()
            self._variants.clear()
            self._spare_visits = _SPARE_VISITS
            scope = GraphFacts(self, self.graph, given, None)
            if not self.store.is_stale or round_number == _MAX_STATE_ROUNDS:
                break
        self.store.is_frozen = True
        return scope

    def context(self, graph: Graph) -> InferenceContext:
        return InferenceContext(self, graph)

    def lose_track_of(self, facts: Sequence[Fact], *, is_call: bool) -> None:
        """These go where we cannot follow, so the state behind a handle among them may be given any shape."""
        for fact in facts:
            if fact.dtype is not DType.resource:
                continue
            if isinstance(fact.content, VariableContent):
                for key in fact.content.keys:
                    self.store.write(key, None)
            elif is_call:
                self.store.write_anywhere()

    def enter(self, name: str, body: Graph, arguments: tuple[Fact, ...] | None) -> GraphFacts | None:
        """The facts of a body for these arguments, or for any if None. Gives None where we must not go in."""
        key = (id(body), arguments)  # The library keeps its bodies alive.
        if key in self._scopes:
            return self._scopes[key]
        if len(self._active) >= _MAX_DEPTH or (name, True) in self._active:
            return None
        if arguments is not None and ((name, False) in self._active or not self._can_afford(name, body)):
            return self.enter(name, body, None)
        self._active.append((name, arguments is None))
        try:
            given = dict(zip(body.inputs.values(), arguments or (), strict=False))
            scope = self._scopes[key] = GraphFacts(self, body, given, name)
        finally:
            self._active.pop()
        return scope

    def _can_afford(self, name: str, body: Graph) -> bool:
        self._variants[name] += 1
        if self._variants[name] > _ASSURED_VARIANTS:
            self._spare_visits -= len(body.node_list)
            return self._spare_visits > 0
        return True


class InferenceContext:
    """What a rule can ask of the analysis. It keeps the calls that one node makes."""

    __slots__ = ("_analysis", "calls", "graph", "store")

    def __init__(self, analysis: Analysis, graph: Graph) -> None:
        self._analysis = analysis
        self.graph = graph
        self.store = analysis.store
        self.calls: list[Call] = []

    def apply(self, function: FunctionRef, arguments: Sequence[Fact], *, is_live: bool = True) -> list[Fact]:
        """The results of the function that an attribute names. `is_live` is false if it is proven never to run."""
        if function.name not in self.graph.functions and op_signature(function.name) is not None:
            node = Node(function.name, function.name, attrs=function.attrs)
            return self._analysis.bindings.of(node).apply(node, arguments, self)
        return self.call(function.name, function.attrs, arguments, is_live=is_live)

    def call(self, name: str, attrs: Attrs, arguments: Sequence[Fact], *, is_live: bool = True) -> list[Fact]:
        body = self._body(name, attrs)
        if len(arguments) != len(body.inputs):
            raise UninferableError(f"function {name!r} takes {len(body.inputs)} inputs, but gets {len(arguments)}")
        # Symbols are numbered by first use, so calls that differ only in their symbols share one scope.
        inward: defaultdict[int, int] = defaultdict(itertools.count(-1, -1).__next__)
        numbered = tuple([fact.renamed(inward.__getitem__) for fact in arguments])
        scope = self._analysis.enter(name, body, numbered)
        self.calls.append(Call(name, numbered, scope, is_live))
        if scope is None:
            self._analysis.lose_track_of(arguments, is_call=True)
            return [Fact(body.dtype_of(ref)) for ref in body_results(body)]
        # A size that arises inside the body is another one in each call.
        outward = defaultdict(fresh_factor, {inner: outer for outer, inner in inward.items()})
        return [scope.facts.get(ref, UNKNOWN).renamed(outward.__getitem__) for ref in body_results(body)]

    def call_the_rest(self, node: Node, *, has_failed: bool) -> None:
        """A function that the node names may get any arguments, unless its rule has followed every call to it."""
        called = set() if has_failed else {call.function for call in self.calls}
        for function in (FunctionRef(node.op, node.attrs), *function_refs(node.attrs)):
            if function.name in self.graph.functions and function.name not in called:
                try:
                    scope = self._analysis.enter(function.name, self._body(function.name, function.attrs), None)
                except UninferableError:
                    scope = None
                self.calls.append(Call(function.name, None, scope, True))

    def _body(self, name: str, attrs: Attrs) -> Graph:
        try:
            return function_body(self._analysis.graph, name, attrs)
        except GraphError as error:
            raise UninferableError(str(error)) from None
