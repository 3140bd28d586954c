"""A graph on its way to being run: its plans, its functions, and what its kernels can reach."""

from __future__ import annotations

import contextvars
import itertools
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from graphdef.interp.backend import Backend, get_backend
from graphdef.interp.binding import numpy_dtypes
from graphdef.interp.budgets import STEP_WORK, check_constants, spend
from graphdef.interp.errors import MissingKernelError, RunLimitError
from graphdef.interp.planner import Planner, needed_nodes
from graphdef.interp.settings import Settings
from graphdef.interp.state import State
from graphdef.interp.steps import Executable, Plan, Scope, current_run, too_many_iterations
from graphdef.interp.values import describe_value
from graphdef.ir.attributes import FunctionRef, function_refs
from graphdef.ir.bodies import (
    STRAY_EFFECTS,
    UnknownOutputsError,
    body_effects,
    body_results,
    function_body,
    runs_stray_effects,
)
from graphdef.ir.collector import collector_paused
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref

Item = TypeVar("Item")

# Python's recursion limit counts for each thread, so deep calls move to a fresh thread this often.
_CALLS_PER_THREAD = 40
_CALL_WORK, _THREAD_WORK = 15_000, 200_000
# A polymorphic function can call ever new instances of itself. Those past this many are planned when they are called.
_INSTANCES_PLANNED_AHEAD = 32
_CALLS_THAT_PAY = 1000


class Program:
    """Makes the plans of one graph, which share its functions. If it is `tuned`, they are compiled at once."""

    def __init__(self, graph: Graph, settings: Settings, state: State, *, tuned: bool = False) -> None:
        self.is_tuned = tuned
        self.graph, self.settings, self.state, self.backend = graph, settings, state, settings.backend
        self._functions: dict[tuple[FunctionRef, bool], Callee] = {}

    @collector_paused()
    def plan(self, feeds: Sequence[Ref], fetches: Sequence[Ref], targets: Sequence[str] = ()) -> Plan:
        """A plan for the main graph. Whatever is wrong with a function that it may call is reported now."""
        scope = Scope(self.graph)
        nodes = needed_nodes(scope, feeds, fetches, targets)
        try:
            callees = self.reachable_functions(nodes)
        except UnknownOutputsError:
            if ops := missing_kernels(self.graph, backend=self.backend):
                raise MissingKernelError(ops) from None
            raise
        missing = self.missing_kernels([(scope, nodes), *((callee.scope, callee.nodes) for callee in callees)])
        if missing:
            raise MissingKernelError(missing, next(iter(missing.values())))
        check_constants(itertools.chain(nodes, *(callee.nodes for callee in callees)))
        for callee in callees:
            callee.plan()
        return self.planner(scope).plan(nodes, feeds, fetches)

    def planner(self, scope: Scope) -> Planner:
        return Planner(scope, self.settings, lambda node: Context(self, scope, node), self.function)

    def function(self, ref: FunctionRef, caller: Node) -> Callee:
        key = (ref, runs_stray_effects(caller))
        callee = self._functions.get(key)
        if callee is None:
            callee = self._functions[key] = Callee(self, *key)
        return callee

    def gradient(self, ref: FunctionRef) -> FunctionRef | None:
        """The function that the gradient table gives for another."""
        for row in self.graph.library.gradients:
            if row.target == ref.name:
                return FunctionRef(row.gradient, ref.attrs)
        return None

    def reachable_functions(self, nodes: Iterable[Node]) -> list[Callee]:
        found: dict[tuple[FunctionRef, bool], Callee] = {}
        instances: Counter[str] = Counter()
        main = Scope(self.graph)
        # Many nodes share their attributes, and few of those name a function.
        nodes = list(nodes)
        kinds = {(node.op, id(node.attrs)): node for node in nodes if node.op != "Const"}
        calling = {
            key for key, node in kinds.items() if node.op in self.graph.functions or any(function_refs(node.attrs))
        }
        pending = deque([(main, node) for node in nodes if (node.op, id(node.attrs)) in calling] if calling else ())
        while pending:
            scope, node = pending.popleft()
            try:
                for ref in self._called_by(node):
                    key = (ref, runs_stray_effects(node))
                    if key not in found and instances[ref.name] < _INSTANCES_PLANNED_AHEAD:
                        instances[ref.name] += 1
                        callee = found[key] = self.function(ref, node)
                        pending += [(callee.scope, inner) for inner in callee.nodes]
            except GraphError as error:
                kind = UnknownOutputsError if isinstance(error, UnknownOutputsError) else GraphError
                raise kind(f"{error}\n  called from {scope.describe(node)}") from None
        return list(found.values())

    def _called_by(self, node: Node) -> Iterator[FunctionRef]:
        if node.op in self.graph.functions:
            yield FunctionRef(node.op, self.graph.attrs_of(node))
            return
        for name, value in node.attrs.items():
            for ref in value if type(value) is tuple else (value,):
                if type(ref) is FunctionRef and ref.name and name[:1] != "_" and self.backend.has_kernel(node.op):
                    if node.op != "SymbolicGradient":
                        yield ref
                    elif ref.name in self.graph.functions:
                        yield self.gradient(ref) or ref

    def missing_kernels(self, scopes: Iterable[tuple[Scope, Sequence[Node]]]) -> dict[str, str]:
        """Each op that cannot be run, with the first node that has it."""
        missing: dict[str, str] = {}
        seen = set(self.graph.functions)
        for scope, nodes in scopes:
            for node in nodes:
                if node.op not in seen:
                    seen.add(node.op)
                    if not self.backend.has_kernel(node.op):
                        missing[node.op] = scope.describe(node)
        return missing


class Callee:
    """A function of the library, for one set of attributes. Call it with a sequence of arrays."""

    def __init__(self, program: Program, ref: FunctionRef, with_strays: bool) -> None:
        body = function_body(program.graph, ref.name, ref.attrs)
        self.name, self.scope = ref.name, Scope(body, ref.name)
        self._program, self._arguments, self._results = program, list(body.inputs.values()), body_results(body)
        effects = [name for name in body_effects(body) if with_strays or name != body.outputs.get(STRAY_EFFECTS)]
        self.nodes = needed_nodes(self.scope, self._arguments, self._results, effects)
        self._dtypes = list(numpy_dtypes([body.nodes[name].attrs["dtype"] for name in self._arguments]) or ())
        self._plan: Plan | None = None
        self._executable: Executable | None = None
        self._calls = 0

    def plan(self) -> Plan:
        if self._plan is None:
            missing = self._program.missing_kernels([(self.scope, self.nodes)])
            if missing:
                raise MissingKernelError(missing, next(iter(missing.values())))
            self._plan = self._program.planner(self.scope).plan(self.nodes, self._arguments, self._results)
        return self._plan

    def _choose_executable(self) -> Executable:
        """Even a graph that runs only once may call a function often enough for compiling to pay."""
        program = self._program
        self._calls += 1
        if not program.is_tuned and (self._calls < _CALLS_THAT_PAY or program.settings.intercept is not None):
            return self._plan or self.plan()
        self._executable = program.backend.executable(self.plan())
        return self._executable

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        if [argument.dtype for argument in arguments] != self._dtypes:
            wanted, given = ", ".join(map(str, self._dtypes[:12])), ", ".join(map(describe_value, arguments[:12]))
            raise GraphError(f"function {self.name!r:.200} takes ({wanted}), but is given ({given})")
        run, limit = current_run.get(), self._program.settings.max_call_depth
        plan = self._executable or self._choose_executable()
        if run.observer is not None and not self._program.is_tuned:
            plan = self.plan()  # Compiled code has no values to show to a watch.
        if run.depth >= limit:
            raise RunLimitError(f"calls are nested more than {limit:,} deep. Raise max_call_depth if they should be.")
        spend(_CALL_WORK + STEP_WORK * len(self.nodes))  # A backend may run these without taking steps.
        run.depth, stack_start = run.depth + 1, run.stack_start
        try:
            # The point varies, or a run that makes most of its calls right there would start a thread for each.
            if run.depth - stack_start < _CALLS_PER_THREAD - run.moves % (_CALLS_PER_THREAD // 2):
                return plan.execute(arguments, run.observer)
            spend(_THREAD_WORK)
            run.moves, run.stack_start = run.moves + 1, run.depth
            return _on_fresh_stack(lambda: plan.execute(arguments, run.observer))
        finally:
            run.depth, run.stack_start = run.depth - 1, stack_start


def _on_fresh_stack(work: Callable[[], list[Array]]) -> list[Array]:
    outcome: list[Any] = []

    def record() -> None:
        try:
            outcome.append(work())
        except BaseException as error:
            outcome.append(error)

    # A daemon, unlike a pool's worker, does not hold up a process that is interrupted.
    thread = threading.Thread(target=contextvars.copy_context().run, args=(record,), daemon=True)
    thread.start()
    thread.join()
    if isinstance(outcome[0], BaseException):
        raise outcome[0].with_traceback(None)
    return list(outcome[0])


class Context:
    """What a kernel gets when it asks for `context`. There is one for each node of a plan."""

    __slots__ = ("_program", "_scope", "node")

    def __init__(self, program: Program, scope: Scope, node: Node) -> None:
        self._program, self._scope, self.node = program, scope, node

    @property
    def graph(self) -> Graph:
        """The graph or the function body that holds the node."""
        return self._scope.graph

    @property
    def state(self) -> State:
        return self._program.state

    def describe(self) -> str:
        return self._scope.describe(self.node)

    def function(self, ref: FunctionRef) -> Callee:
        return self._program.function(ref, self.node)

    def gradient(self, ref: FunctionRef) -> Callee | None:
        """The function that the library's gradient table gives for another."""
        stated = self._program.gradient(ref)
        return None if stated is None else self.function(stated)

    def random(self, seed: int = 0, seed2: int = 0) -> np.random.Generator:
        """The node's own stream of random numbers, which moves on from run to run."""
        return self.private(("random", seed, seed2), lambda: self.state.new_stream(self.node.name, seed, seed2))

    def private(self, purpose: object, make: Callable[[], Item]) -> Item:
        """Something that this node keeps between runs, made the first time."""
        return self.state.keep((purpose, self._scope.function, self.node.name), make)

    @property
    def limits_iterations(self) -> bool:
        return self._program.settings.max_iterations is not None

    def shared(self, purpose: object, container: str, shared_name: str, make: Callable[[], Item]) -> Item:
        """Something that all nodes with this `shared_name` keep together. Without one, it is private."""
        return self.state.keep((purpose, container, shared_name), make) if shared_name else self.private(purpose, make)

    def count_iteration(self, count: int) -> None:
        """Call before each iteration of a loop, counting from 1, to honour `max_iterations`."""
        limit = self._program.settings.max_iterations
        if limit is not None and count > limit:
            raise too_many_iterations(limit)


def missing_kernels(graph: Graph, *, backend: str | Backend = "reference") -> list[str]:
    """The ops without a kernel, anywhere in a graph or its functions, sorted."""
    nodes = [*graph.node_list, *(node for function in graph.functions.values() for node in function.node_list)]
    has_kernel = get_backend(backend).has_kernel
    return sorted(op for op in {node.op for node in nodes} if op not in graph.functions and not has_kernel(op))
