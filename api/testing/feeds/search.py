"""Finding inputs on which a graph runs: ranks and sizes that fit, indices in range, strings that parse.

The search changes one thing at a time, guided by the node that failed, and keeps a change if the run gets as far.
"""

import math
import random
import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.interp.errors import RunError
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import current_limits
from graphdef.ir.node import Node
from graphdef.ir.refs import producer
from graphdef.testing.comparing.allowance import checking_run
from graphdef.testing.comparing.sides import Feeds, Side
from graphdef.testing.feeds.inputs import Guess, Guesses, draw_feeds, first_guess

_PATIENCE = 2000
_MOST_WORK = 200_000
_RUNS_OF_WORK = 3
_MOST_ELEMENTS = 1 << 22
_ELEMENTS_PER_WORK = 1000
_USUAL_SIZES = (1, 1, 2, 3, 4, 5, 8, 10, 12, 16, 24, 28, 32, 48, 64, 96, 128, 224, 299)


@attrs.frozen
class Attempt:
    """One run. `progress` counts the nodes that ran, and `work` weighs them by the size of their results.

    `steps` also counts the initialisers, and the turns within a kernel.
    """

    guesses: Guesses
    feeds: dict[str, Array]
    error: GraphError | None
    is_empty: bool = False
    progress: int = 0
    work: int = 1
    steps: int = 0

    @property
    def score(self) -> tuple[bool, bool, int]:
        return self.error is None, not self.is_empty, self.progress


def find_inputs(side: Side, names: Sequence[str], pinned: Feeds, seed: int) -> Attempt:
    """Feeds for these inputs on which the graph runs, or else the attempt that got furthest."""
    search = _InputSearch(side, pinned, seed)
    guesses = {name: first_guess(side.graph, name) for name in names}
    best = search.attempt(guesses)
    if best.error and any(guess.dims is None for guess in guesses.values()):
        # An input without a shape is as likely to be a rate or a flag as to be data.
        scalars = {name: guess.resized(()) if guess.dims is None else guess for name, guess in guesses.items()}
        best = max(best, search.attempt(scalars), key=lambda attempt: attempt.score)
    work, patience = best.work, _PATIENCE
    while patience and work <= _MOST_WORK and search.work_left > 0 and (culprits := search.culprits(best)):
        attempt = search.attempt({**best.guesses, **search.changed(best, culprits)})
        work += attempt.work
        patience = _PATIENCE if attempt.score > best.score else patience - 1
        if attempt.score >= best.score and (attempt.error is None or _is_about_values(attempt)):
            best = attempt
    return best


def _is_about_values(attempt: Attempt) -> bool:
    """Whether other inputs could help, as they cannot with a missing kernel."""
    return isinstance(attempt.error, RunError)


class _InputSearch:
    def __init__(self, side: Side, pinned: Feeds, seed: int) -> None:
        self.side, self.graph, self.pinned = side, side.graph, pinned
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.interpreter = side.start()
        self.work_left = _RUNS_OF_WORK * current_limits().work
        self.upstream: dict[str, set[str]] = {}

    def attempt(self, guesses: Guesses) -> Attempt:
        progress = work = 0

        def count(node: Node, outputs: list[Any]) -> None:
            nonlocal progress, work
            progress += 1
            work += 1 + (sum(v.size for v in outputs if v is not None) // _ELEMENTS_PER_WORK if node.inputs else 0)

        def count_inner(function: str, node: Node, outputs: list[Any]) -> None:
            count(node, outputs)

        interpreter = self.side.start() if self.side.is_stateful else self.interpreter
        feeds: dict[str, Array] = {}
        try:
            feeds = draw_feeds(guesses, self.rng)
            given = self.side.own({**feeds, **self.pinned})
            with checking_run() as allowance:
                try:
                    results = interpreter.run(given, self.side.fetches, watch=count, watch_functions=count_inner)
                finally:
                    self.work_left -= allowance.spent
        except GraphError as error:
            return Attempt(guesses, feeds, error, progress=progress, work=work + 20)
        is_empty = all(value is not None and not value.size for value in results.values())
        return Attempt(guesses, feeds, None, is_empty, progress, work + 20, allowance.steps)

    def culprits(self, attempt: Attempt) -> list[str]:
        """The inputs that may be to blame."""
        if attempt.error is None:
            return [name for name, guess in attempt.guesses.items() if attempt.is_empty and guess.is_resizable]
        if not isinstance(attempt.error, RunError):
            return []
        node = attempt.error.node
        if node is None or attempt.error.calls or node.name not in self.graph.nodes:
            return list(attempt.guesses)
        if node.name not in self.upstream:
            self.upstream[node.name] = ancestors(self.graph.nodes, [node.name])
        return [name for name in attempt.guesses if producer(self.graph.feed_ref(name)) in self.upstream[node.name]]

    def changed(self, attempt: Attempt, culprits: list[str]) -> Guesses:
        """New guesses for one of the culprits, or the same change to several."""
        pick, guesses = self.random.choice, attempt.guesses
        resizable = [name for name in culprits if guesses[name].is_resizable]
        sizes = self._sizes(attempt)
        if resizable and self.random.random() < 0.65:
            name = pick(resizable)
            shape = self._shape(attempt, guesses[name], sizes)
            if math.prod(shape) > _MOST_ELEMENTS:
                return {}
            alike = [other for other in guesses if guesses[other].shape == guesses[name].shape]
            if self.random.random() < 0.1:
                return {
                    other: guess.resized((*shape[:1], *guess.shape[1:]))
                    for other, guess in guesses.items()
                    if guess.shape
                }
            return {other: guesses[other].resized(shape) for other in pick(([name], alike))}
        name = pick([name for name in culprits if not guesses[name].dtype.is_floating] * 4 + culprits)
        if self.random.random() < 0.25:
            alike = [other for other in culprits if guesses[other].dtype is guesses[name].dtype]
            return {other: attrs.evolve(guesses[other].unconstrained(), bound=pick((1, 2))) for other in alike}
        return {name: self._revalued(guesses[name], guesses, sizes)}

    def _sizes(self, attempt: Attempt) -> list[int]:
        """Sizes worth a try: the error names the shapes that did not fit."""
        message = re.sub("'[^']*'|[a-z]+[0-9]+|^[^ ]*:[0-9]+:", "", str(attempt.error or ""))
        named = [int(digits) for digits in re.findall("[0-9]{1,7}", message) if int(digits)]
        return named if named and self.random.random() < 0.6 else list(_USUAL_SIZES)

    def _shape(self, attempt: Attempt, guess: Guess, sizes: list[int]) -> tuple[int, ...]:
        pick, old = self.random.choice, guess.shape
        size, batch = pick(sizes), old[0] if len(old) > 1 else 2
        options = [other.shape for other in attempt.guesses.values() if other is not guess][:2]
        options += self._constant_shapes(attempt) * 2
        if old:
            axis = pick([axis for axis in range(len(old)) if guess.dims is None or guess.dims[axis] is None] or [0])
            options += [(*old[:axis], size, *old[axis + 1 :]), (*old[:-1], size)]
        if len(old) > 2:
            options += [(batch, *[size] * (len(old) - 2), old[-1])] * 2
        if guess.dims is None:
            options += [(), (size,), (batch,), (batch, size), (batch, size), (batch, 3, size), (batch, 32, 32, size)]
        return pick(options or [old])

    def _constant_shapes(self, attempt: Attempt) -> list[tuple[int, ...]]:
        """The target of a Reshape that failed is a likely shape, as is the shape of a constant operand."""
        node = attempt.error.node if isinstance(attempt.error, RunError) else None
        operands = [self.graph.nodes.get(ref) for ref in node.inputs] if node else []
        shapes = []
        for tensor in (operand.attrs["value"] for operand in operands if operand and operand.op == "Const"):
            if tensor.dtype.is_integer and len(tensor.shape) == 1 and tensor.size <= 6:
                sizes = tuple(2 if size < 0 else size for size in tensor.array.tolist())
                shapes += [sizes, (*sizes[:1], math.prod(sizes[1:]))]
            else:
                shapes.append(tensor.shape)
        return shapes

    def _revalued(self, guess: Guess, guesses: Guesses, sizes: list[int]) -> Guess:
        pick, free = self.random.choice, guess.unconstrained()
        if guess.dtype is DType.string:
            return pick((free, attrs.evolve(free, bound=1), attrs.evolve(free, value=np.array(b"", object))))
        options = [attrs.evolve(free, bound=bound) for bound in (1, 2, pick(sizes), pick(sizes))]
        if not guess.dtype.is_integer:
            return pick([free, options[0], attrs.evolve(free, value=np.array(pick((0, 1))))])
        lists = [other.shape for other in guesses.values()]
        if len(guess.shape) == 1 and guess.shape[0] <= 1000:
            count = guess.shape[0]
            lists += [tuple(range(count)), tuple(range(count))[::-1], (-1, *[1] * (count - 1))]
        fitting = [numbers for numbers in lists if _takes_a_vector(guess, len(numbers))]
        options += [attrs.evolve(free, shape=(len(numbers),), value=np.array(numbers)) for numbers in fitting]
        return pick([*options, *(attrs.evolve(free, value=np.array(number)) for number in (1, pick(sizes)))])


def _takes_a_vector(guess: Guess, length: int) -> bool:
    return guess.dims in (None, (None,), (length,))
