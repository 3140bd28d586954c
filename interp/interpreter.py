"""Running a graph, again and again."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from graphdef.interp.backend import Backend, get_backend
from graphdef.interp.dataset import Dataset
from graphdef.interp.program import Program
from graphdef.interp.settings import MAX_CALL_DEPTH, Intercept, Settings
from graphdef.interp.state import State
from graphdef.interp.steps import Executable, Observer, ObserverError, Run, Scope, current_run
from graphdef.interp.tiers import Tiers
from graphdef.interp.values import DEAD, Variable, dereference, read_only, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph, require_graph, version_problem
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import Ref, producer, to_ref
from graphdef.ir.shape import dims_compatible, format_dims
from graphdef.ir.tensor import Tensor, to_array

if TYPE_CHECKING:
    from graphdef.interp.profiling import Profile

Result = TypeVar("Result")
Watch: TypeAlias = Callable[[Node, list[Any]], object]
FunctionWatch: TypeAlias = Callable[[str, Node, list[Any]], object]

_MOST_PLANS = 64
_WARM_UP_RUNS = 3


class _Feed:
    """Makes the value of one fed tensor from what the caller gives."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.name, self.ref = name, graph.feed_ref(name)
        node = graph.nodes[producer(self.ref)]
        if graph.output_dtypes(node) == ():
            raise GraphError(f"{graph.describe(node)} cannot be fed: it has no output")
        self.dtype = graph.dtype_of(self.ref)
        self.dims = graph.placeholder_dims(node) if node.op in PLACEHOLDERS else None
        self.is_handle = self.dtype in (DType.resource, DType.variant)
        self.ready = None if self.dtype is None or self.dtype is DType.string else self.dtype.numpy

    def convert(self, value: Any) -> Array:
        if type(value) is not np.ndarray or value.dtype is not self.ready:
            try:
                if self.is_handle:
                    raise GraphError(f"a {self.dtype} can only be fed with what an earlier run gave")
                value = to_array(value, self.dtype)
            except GraphError as error:
                raise GraphError(f"the feed {self.name!r}: {error}") from None
        if value.shape != self.dims and not dims_compatible(value.shape, self.dims):
            wanted = format_dims(self.dims)
            raise GraphError(f"the feed {self.name!r} has shape {list(value.shape)}, but must have shape {wanted}")
        return read_only(value)


def _fed_once(graph: Graph, feeds: Mapping[str, Any]) -> dict[str, Any]:
    """A signature may list one tensor under several keys. Any of them may be fed, if their values agree."""
    first: dict[Ref, str] = {}
    kept = {}
    for name, value in feeds.items():
        twin = first.setdefault(graph.feed_ref(name), name) if name in graph.inputs else name
        if twin == name:
            kept[name] = value
        elif len({Tensor.of(_Feed(graph, key).convert(feeds[key])) for key in (twin, name)}) > 1:
            raise GraphError(f"the feeds {twin!r} and {name!r} are for one tensor, but their values differ")
    return kept


class PlainInterpreter:
    """Runs a graph as it is written. `graphdef.Interpreter` adds the passes that a backend asks for.

    `intercept(node, inputs, compute)` is called in place of each kernel that computes arrays, inside functions too,
    and gives the node's outputs. `compute(inputs)` runs the kernel.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        backend: str | Backend = "reference",
        max_iterations: int | None = None,
        max_call_depth: int = MAX_CALL_DEPTH,
        seed: int | None = None,
        intercept: Intercept | None = None,
    ) -> None:
        require_graph(graph)
        if too_new := version_problem(graph):
            raise GraphError(too_new)
        settings = Settings(get_backend(backend), max_iterations, max_call_depth, intercept)
        self.__setstate__((graph, settings, State(seed), list(graph.init)))

    def __getstate__(self) -> tuple[Graph, Settings, State, list[str]]:
        """A copy has the variables, tables and random streams as they are now, and makes its plans anew."""
        return self._graph, self._settings, self._state, self._pending_init

    def __setstate__(self, saved: tuple[Graph, Settings, State, list[str]]) -> None:
        self._graph, self._settings, self._state, self._pending_init = saved
        self._program = Program(self._graph, self._settings, self._state)
        self._tuned = Program(self._graph, self._settings, self._state, tuned=True)
        declared = (self._graph.declared_inputs or {}).values()
        self._has_twin_inputs = len(set(map(to_ref, declared))) < len(declared)
        self._plans: dict[tuple[Any, ...], tuple[list[_Feed], Executable]] = {}
        self._lock = threading.RLock()

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def backend(self) -> Backend:
        return self._settings.backend

    def run(
        self,
        feeds: Mapping[str, Any] | None = None,
        fetches: str | Iterable[str] | None = None,
        *,
        watch: Watch | None = None,
        watch_functions: FunctionWatch | None = None,
    ) -> dict[str, Any]:
        """The values of `fetches`, by default the graph's outputs, keyed as they were asked for.

        `watch(node, outputs)` is called after each node of the main graph, and `watch_functions(function, node,
        outputs)` after each node in a function. An output that has no value is None.
        """
        observer = _observer(watch, watch_functions) if watch or watch_functions else None
        names, plan, arguments = self._start(feeds or {}, fetches, observer is not None)
        results = _within_run(plan.execute, observer, arguments, observer)
        fetched = {}
        for index, name in enumerate(names):  # On a small model, a comprehension over a `zip` is a tenth of the run.
            value = results[index]
            fetched[name] = None if value is None else value.copy()
        return fetched

    def profile(
        self, feeds: Mapping[str, Any] | None = None, fetches: str | Iterable[str] | None = None, *, runs: int = 5
    ) -> Profile:
        """The time of a warm run, by op and by backend. Three runs come first, and all of them change any state."""
        from graphdef.interp.profiling import Stopwatch

        if runs < 1:
            raise GraphError(f"a profile needs at least one run, not {runs}")
        _, plan, arguments = self._start(feeds or {}, fetches, False)
        for _ in range(_WARM_UP_RUNS):
            _within_run(plan.execute, None, arguments, None)
        stopwatch = Stopwatch()
        for _ in range(runs):
            stopwatch.restart()
            _within_run(plan.execute, stopwatch, arguments, stopwatch)
        return stopwatch.profile(runs)

    def _start(
        self, feeds: Mapping[str, Any], fetches: str | Iterable[str] | None, as_written: bool
    ) -> tuple[tuple[str, ...], Executable, list[Array]]:
        """The names of the fetches, and the plan with its arguments."""
        names = (fetches,) if isinstance(fetches, str) else tuple(self._graph.outputs if fetches is None else fetches)
        if self._has_twin_inputs:
            feeds = _fed_once(self._graph, feeds)
        key = (tuple(feeds), names, as_written)
        converters, plan = self._plans.get(key) or self._plan(key)
        arguments = []
        for feed in converters:
            arguments.append(feed.convert(feeds[feed.name]))
        if self._pending_init:
            self._initialize()
        return names, plan, arguments

    def variables(self) -> dict[str, Array]:
        """A copy of each variable that has a value, by its `shared_name`, or else by the name of its node."""
        self._initialize()
        variables = sorted(self._state.variables.items())
        return {name: variable.read().copy() for name, variable in variables if variable.buffer is not None}

    def iterate(self, output: str, feeds: Mapping[str, Any] | None = None) -> Iterator[tuple[Array, ...]]:
        """The elements of a dataset, each a tuple of arrays, computed as they are asked for."""
        handle = self.run(feeds, output)[output]
        try:
            elements = iter(unbox(handle, Dataset))
        except GraphError:
            raise GraphError(f"{output!r} is not a dataset") from None
        computed = iter(lambda: _within_run(next, None, elements, None), None)
        return (tuple([component.copy() for component in element]) for element in computed)

    def _prepare(self, feeds: Sequence[Ref], fetches: Sequence[Ref]) -> Graph:
        """The graph to plan from. A subclass may give a rewritten one that keeps these tensors."""
        return self._graph

    def _plan(self, key: tuple[tuple[str, ...], tuple[str, ...], bool]) -> tuple[list[_Feed], Executable]:
        feed_names, fetch_names, as_written = key
        converters = [_Feed(self._graph, name) for name in feed_names]
        feeds, fetches = [feed.ref for feed in converters], list(map(self._graph.fetch_ref, fetch_names))
        if len(set(feeds)) != len(feeds):
            raise GraphError(f"{next(ref for ref in feeds if feeds.count(ref) > 1)!r} is fed twice")
        plan: Executable
        if as_written or self._settings.intercept is not None:
            plan = self._program.plan(feeds, fetches)
        elif self.backend.lazy:
            plan = Tiers(self._program.plan(feeds, fetches), lambda: self._prepared_plan(feeds, fetches))
        else:
            plan = self._prepared_plan(feeds, fetches)
        with self._lock:
            if len(self._plans) >= _MOST_PLANS:
                del self._plans[next(iter(self._plans))]
            self._plans[key] = converters, plan
        return converters, plan

    def _prepared_plan(self, feeds: Sequence[Ref], fetches: Sequence[Ref]) -> Executable:
        graph = self._prepare(feeds, fetches)
        program = self._tuned if graph is self._graph else Program(graph, self._settings, self._state, tuned=True)
        return self.backend.executable(program.plan(feeds, fetches))

    def _initialize(self) -> None:
        with self._lock:
            for name in self._pending_init:
                if name not in self._graph.nodes:
                    raise GraphError(f"the init node {name!r} is not in the graph")
            for plan in [self._program.plan((), (), [name]) for name in self._pending_init]:
                _within_run(plan.execute, None, (), None)
                del self._pending_init[0]  # One that has failed is tried again, but none runs twice.


def state_of(interpreter: PlainInterpreter) -> State:
    """For the checker, which compares the tables and queues of two interpreters."""
    return interpreter._state


def _without_float_warnings() -> list[tuple[contextvars.ContextVar[Any], Any]]:
    """What `np.errstate` sets, made once: making it for each run would be a tenth of a small model's time."""
    context = contextvars.Context()
    context.run(np.seterr, all="ignore")
    return list(context.items())


_QUIET = _without_float_warnings()


def _within_run(work: Callable[..., Result], observer: Observer | None, *arguments: Any) -> Result:
    return contextvars.copy_context().run(_in_own_context, work, observer, arguments)


def _in_own_context(work: Callable[..., Result], observer: Observer | None, arguments: Sequence[Any]) -> Result:
    current_run.set(Run(observer))
    for variable, value in _QUIET:
        variable.set(value)
    try:
        return work(*arguments)
    except ObserverError as carrier:
        raise carrier.error from carrier.error.__cause__


def _observer(watch: Watch | None, watch_functions: FunctionWatch | None) -> Observer:
    def observe(scope: Scope, node: Node, outputs: list[Any]) -> None:
        if outputs and all(output is DEAD for output in outputs):
            return
        try:
            if scope.function is None and watch is not None:
                watch(node, list(map(_shown, outputs)))
            elif scope.function is not None and watch_functions is not None and node.op not in (RESULT_OP, EFFECTS_OP):
                watch_functions(scope.function, node, list(map(_shown, outputs)))
        except Exception as error:
            raise ObserverError(error) from None

    return observe


def _shown(value: Any) -> Array | None:
    if value is DEAD or (isinstance(value, Variable) and value.buffer is None):
        return None
    return read_only(dereference(value))
