"""Whether two graphs agree on every input, and if that cannot be proved, a search for an input on which they do not."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from graphdef.interp.errors import CheckFailedError
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.limits import current_limits, limits
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import Ref, producer
from graphdef.ir.shape import Dims
from graphdef.testing.comparing.closeness import BITS, difference
from graphdef.testing.proving.budget import Budget, NoProofError
from graphdef.testing.proving.equality import Hint
from graphdef.testing.proving.execution import Execution, Flow
from graphdef.testing.proving.extents import Broadcast
from graphdef.testing.proving.operations import Operations, promises
from graphdef.testing.proving.terms import Leaf

# Each input that need not be fed doubles the cases.
_MOST_OPTIONAL_INPUTS = 4
_MOST_FAILED_MERGES = 3
_MOST_HINTS = 6
_SIZE_FOR_UNKNOWN = 2
_MOST_TENSOR_BYTES = 64 << 20
_MOST_ITERATIONS = 10_000


class Outcome(NamedTuple):
    """`doubt` is empty for a proof. With `feeds`, the graphs were run on them, and `doubt` says how they differed."""

    doubt: str = ""
    feeds: dict[str, Array] | None = None


def decide(before: Graph, after: Graph, fetches: Sequence[str], budget: Budget) -> Outcome:
    """The graphs must have interfaces that agree."""
    try:
        with limits(tensor_bytes=min(current_limits().tensor_bytes, _MOST_TENSOR_BYTES)):
            if before.init or after.init:
                raise NoProofError("a graph has nodes that set up its state")
            for names in _ways_to_feed(before, after, fetches):
                outcome = _OneProof(before, after, fetches, names, budget).decide()
                is_unsized = any(None in (_declared_dims(before, name) or ()) for name in names)
                if outcome.doubt and outcome.feeds is None and is_unsized:
                    # At known sizes, the solver can follow a value through the ops that move it.
                    with suppress(NoProofError):
                        sized = _OneProof(before, after, fetches, names, budget, _SIZE_FOR_UNKNOWN).decide()
                        outcome = outcome if sized.feeds is None else sized
                if outcome.doubt:
                    return outcome
    except (NoProofError, GraphError) as error:
        return Outcome(str(error).removesuffix("."))
    return Outcome()


def _ways_to_feed(before: Graph, after: Graph, fetches: Sequence[str]) -> Iterator[list[str]]:
    """An inner tensor or a placeholder with a default may be fed or not."""
    needed = [ancestors(graph.nodes, map(graph.fetch_ref, fetches)) for graph in (before, after)]
    required, optional = list[str](), list[str]()
    for name in before.inputs:
        old = producer(before.feed_ref(name))
        if old in needed[0]:
            (required if before.nodes[old].op == "Placeholder" else optional).append(name)
        elif producer(after.inputs.get(name, name)) in needed[1]:
            optional.append(name)
    if len(optional) > _MOST_OPTIONAL_INPUTS:
        raise NoProofError(f"more than {_MOST_OPTIONAL_INPUTS} inputs may be fed or not")
    for count in range(len(optional), -1, -1):
        yield from ([*required, *chosen] for chosen in itertools.combinations(optional, count))


def _declared_dims(graph: Graph, name: str) -> Dims | None:
    node = graph.nodes[producer(graph.feed_ref(name))]
    return graph.placeholder_dims(node) if node.op in PLACEHOLDERS else None


class _OneProof:
    """The proof for one choice of the inputs that are fed. With `size`, every unknown size is taken to be that."""

    def __init__(
        self,
        before: Graph,
        after: Graph,
        fetches: Sequence[str],
        names: list[str],
        budget: Budget,
        size: int | None = None,
    ) -> None:
        self._size = size
        self._graphs, self._fetches, self._names, self._budget = (before, after), fetches, names, budget
        self._operations = Operations(budget)
        self._earlier: dict[Ref, Flow] = {}
        self._failed_merges = 0
        self._fetched = {after.fetch_ref(name) for name in fetches}
        self._has_run = False

    def decide(self) -> Outcome:
        try:
            doubt = self._doubt()
        except NoProofError as error:
            doubt = str(error)
        for feeds in itertools.islice(self._candidates(), self._budget.runs if doubt and self._has_run else 0):
            if (shown := self._difference(feeds)) is not None:
                return Outcome(shown, feeds)
        return Outcome(doubt)

    def _doubt(self) -> str:
        (before, after), operations = self._graphs, self._operations
        inputs = [Flow(operations.terms.leaf(("input", name), self._input(name))) for name in self._names]
        results = []
        for graph, visit in (before, self._remember), (after, self._merge):
            fed = dict(zip(map(graph.feed_ref, self._names), inputs, strict=True))
            if len(fed) != len(inputs):
                raise NoProofError("two inputs are one tensor")
            refs = list(map(graph.fetch_ref, self._fetches))
            results.append(Execution(operations).run(graph, fed, refs, Flow(None), visit))
            operations.is_second = True
        self._has_run = True  # So neither graph has state, and one run of each can show a difference.
        for name, old, new in zip(self._fetches, *results, strict=True):
            if old.guards or new.guards:
                return f"output {name!r} is in a branch that may not be taken"
            if old.value is None or new.value is None:
                doubt = "" if old.value is new.value else "it has a value in only one graph"
            else:
                doubt = operations.equality.doubt(old.value, new.value)
            if doubt := operations.hazards.doubt(old.met, new.met) or doubt:
                return f"for output {name!r}, {doubt}"
        return ""

    def _input(self, name: str) -> Leaf:
        before, after = self._graphs
        dims, dtype = _declared_dims(before, name), before.dtype_of(before.feed_ref(name))
        if dtype is None or dtype is DType.resource or dtype is not after.dtype_of(after.feed_ref(name)):
            raise NoProofError(f"input {name!r} has no one type that can be fed")
        if not promises(dims, _declared_dims(after, name)):
            raise NoProofError(f"input {name!r} takes fewer shapes in the second graph")
        dims = dims and tuple(self._size if size is None else size for size in dims)
        return Leaf(dtype, Broadcast.of(dims, ("input", name)), feed=name)

    def _remember(self, ref: Ref, flow: Flow) -> Flow:
        return self._earlier.setdefault(ref, flow)

    def _merge(self, ref: Ref, flow: Flow) -> Flow:
        """A name mostly keeps its value through a pass. Proving that on the way leaves small questions for the end."""
        old, new = self._earlier.get(ref, Flow(None)), flow.value
        if old.value is None or new is None or old.value.term == new.term or new.array is not None:
            return flow
        # A term takes for granted that its divisions did not fail.
        if ref in self._fetched or old.met & ~flow.met or self._failed_merges == _MOST_FAILED_MERGES:
            return flow
        if self._operations.equality.doubt(old.value, new, in_passing=True):
            self._failed_merges += 1
            return flow
        self._operations.has_merged = True
        return flow._replace(value=old.value)

    def _candidates(self) -> Iterator[dict[str, Array]]:
        """The solver's values, and then plain ones at sizes that tell broadcasts apart."""
        for hint in self._operations.equality.hints[::-1][:_MOST_HINTS]:
            yield from (self._feeds(hint, [size] * len(self._names), fill) for size, fill in ((1, 1), (2, 0)))
        count = len(self._names)
        for odd in range(min(count, _MOST_HINTS)):
            for size, others, fill in (1, 2, 1), (2, 1, 1), (1, 1, 3), (3, 2, 3), (0, 1, 1):
                yield self._feeds([], [size if index == odd else others for index in range(count)], fill)
        if not count:
            yield {}

    def _feeds(self, hint: Hint, sizes: list[int], fill: int) -> dict[str, Array]:
        feeds = {}
        for name, size in zip(self._names, sizes, strict=True):
            leaf = self._input(name)
            dims = leaf.extent.dims
            shape = (size,) * (size != 1) if dims is None else [size if known is None else known for known in dims]
            if np.prod(shape, dtype=float) * leaf.dtype.numpy.itemsize > _MOST_TENSOR_BYTES:
                raise NoProofError(f"input {name!r} is too large to try")
            feeds[name] = np.full(shape, b"1" if leaf.dtype is DType.string else fill, leaf.dtype.numpy)
        for name, index, value in hint:
            feeds[name].reshape(-1)[slice(None) if index is None else index] = value
        return feeds

    def _difference(self, feeds: dict[str, Array]) -> str | None:
        results: list[dict[str, Array] | GraphError] = []
        for graph in self._graphs:
            try:
                results.append(PlainInterpreter(graph, max_iterations=_MOST_ITERATIONS).run(feeds, self._fetches))
            except GraphError as error:
                results.append(error)
        old, new = results
        if isinstance(old, GraphError):
            is_lost = isinstance(old, CheckFailedError) and not isinstance(new, GraphError)
            return f"a check fails in the first graph only: {old}" if is_lost else None
        if isinstance(new, GraphError):
            return f"only the second graph fails: {new}"
        changes = ((name, difference(old[name], new[name], BITS)) for name in self._fetches)
        return next((f"output {name!r} {change}" for name, change in changes if change), None)
