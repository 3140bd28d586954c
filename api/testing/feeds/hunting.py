"""Inputs for reaching what ordinary ones do not: a rare branch, one entry of a table, the slope of a sigmoid."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product, zip_longest
from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.testing.feeds.inputs import Guess, Guesses, draw_feeds

Made: TypeAlias = dict[str, Array]
Margins: TypeAlias = Callable[[Made], Mapping[Hashable, float]]
"""For some feeds, how far each predicate that has kept to one side is from turning."""

_SCALES = (1e2, 1e-2, 1e4, 1e3, 1e-4, 1e5, 10, 1e6, 1e-6, 1e7, 1e9)
_MOST_KEYS_AT_ONCE = 1024
_STEPS_TO_A_ROOT = 6
_MOST_PREDICATES = 16


class Hunt:
    """`working` are feeds on which the graph runs. Each attempt departs from those, or from others that got further."""

    def __init__(self, guesses: Guesses, working: Mapping[str, Array], rng: np.random.Generator) -> None:
        self._guesses, self._working, self._rng = guesses, dict(working), rng
        self._numeric = [name for name, each in guesses.items() if each.dtype.is_floating or each.dtype.is_integer]
        self._encoders = [name for name, each in guesses.items() if each.encoder]

    def go_on_from(self, feeds: Mapping[str, Array]) -> None:
        self._working = dict(feeds)

    def attempts(self, keys: Sequence[Any], constants: Iterable[Array], margins: Margins) -> Iterator[Made]:
        """Each way of searching takes its turn."""
        ways = self._with_keys(keys), self._with_constants(constants), self._at_turns(margins), self._scaled()
        return filter(None, chain.from_iterable(zip_longest(*ways)))

    def _with_keys(self, keys: Sequence[Any]) -> Iterator[Made]:
        return filter(None, chain.from_iterable(zip_longest(*(self._keys_in(name, keys) for name in self._guesses))))

    def _keys_in(self, name: str, keys: Sequence[Any]) -> Iterator[Made]:
        guess = self._guesses[name]
        fitting = [key for key in keys if isinstance(key, bytes) == (guess.dtype is DType.string)]
        if guess.encoder:
            yield from (self._encoded(name, [key]) for key in keys for _ in range(1 if isinstance(key, bytes) else 2))
        if not fitting or guess.encoder or guess.dtype is DType.bool:
            return
        guesses = self._guesses
        size = max(math.prod(guess.shape), 1)
        if guess.shape and guess.is_resizable and size < len(fitting):
            batch = guess.shape[0] * math.ceil(min(len(fitting), _MOST_KEYS_AT_ONCE) / size)
            guesses = {
                other: each.resized((batch, *each.shape[1:])) if each.shape[:1] == guess.shape[:1] else each
                for other, each in guesses.items()
            }
        shape = guesses[name].shape
        size = max(math.prod(shape), 1)
        for start in range(0, len(fitting), size):
            some = np.resize(
                np.array(fitting[start : start + size], object if guess.dtype is DType.string else None), shape
            )
            base = self._working if guesses is self._guesses else draw_feeds(guesses, self._rng)
            yield {**base, name: _cast(some, guess)}

    def _with_constants(self, constants: Iterable[Array]) -> Iterator[Made]:
        for constant in constants:
            is_text = constant.dtype == object
            for name in self._encoders if constant.size else ():
                items = constant.ravel().tolist()
                yield self._encoded(name, items if is_text else [item + step for item in items for step in (-1, 0, 1)])
            names = [name for name, each in self._guesses.items() if each.dtype is DType.string and not each.encoder]
            for name in names if is_text else self._numeric:
                if constant.size > 1 and constant.shape == self._guesses[name].shape:
                    yield self._filled(name, constant)
                for item in dict.fromkeys(constant.flat[:8].tolist()):
                    yield from [self._filled(name, np.array(item, object))] if is_text else self._around(name, item)

    def _around(self, name: str, number: float) -> Iterator[Made]:
        step = 1 if self._guesses[name].dtype.is_integer else max(abs(number), 1) / 16
        for each in (number, number + step, number - step) if math.isfinite(number) else ():
            yield self._filled(name, each)

    def _at_turns(self, margins: Margins) -> Iterator[Made]:
        """What turns one predicate is kept for the next, since a branch may ask for several things at once."""
        done: set[Hashable] = set()
        while len(done) < _MOST_PREDICATES:
            predicate = next((each for each in margins(self._working) if each not in done), None)
            if predicate is None:
                return
            done.add(predicate)
            for name in self._numeric:
                root = self._root(name, predicate, margins)
                if root is not None:
                    self._working = self._filled(name, root)
                    yield from self._around(name, root)
                    yield from (self._filled(name, root * factor) for factor in (1 + 1e-6, 1 - 1e-6, 2, 0.5))
                    break

    def _root(self, name: str, predicate: Hashable, margins: Margins) -> float | None:
        """The number with which to fill an input so that the margin is 0, by the secant method."""
        guess, points = self._guesses[name], [1.0, 9.0]
        found = [margins(self._filled(name, point)).get(predicate, math.nan) for point in points]
        for _ in range(_STEPS_TO_A_ROOT):
            if found[-1] == found[-2] or not math.isfinite(found[-1] - found[-2]):
                break
            point = points[-1] - found[-1] * (points[-1] - points[-2]) / (found[-1] - found[-2])
            if not abs(point) < 1e18:
                return None
            points.append(round(point) if guess.dtype.is_integer else point)
            found.append(margins(self._filled(name, points[-1])).get(predicate, math.nan))
        return points[-1] if len(points) > 2 else None

    def _scaled(self) -> Iterator[Made]:
        for name, scale in product(self._encoders, _SCALES):
            yield self._encoded(name, (scale * self._rng.standard_normal(8)).tolist())
        groups = [self._numeric, *([name] for name in self._numeric if len(self._numeric) > 1)]
        for names, scale, sign in product(groups if self._numeric else (), _SCALES, (0, 1, -1)):
            feeds = dict(self._working)
            for name in names:
                guess = self._guesses[name]
                if guess.dtype.is_floating or (len(names) == 1 and scale > 1):
                    numbers = self._rng.standard_normal(self._shape(name))
                    feeds[name] = _cast(scale * (sign * (np.abs(numbers) + 1) if sign else numbers), guess)
            yield feeds

    def _filled(self, name: str, value: Any) -> Made:
        return {**self._working, name: _cast(np.broadcast_to(value, self._shape(name)), self._guesses[name])}

    def _encoded(self, name: str, hints: Sequence[Any]) -> Made:
        return {**self._working, name: self._guesses[name].encoded(self._rng, hints)}

    def _shape(self, name: str) -> tuple[int, ...]:
        return self._working[name].shape if name in self._working else self._guesses[name].shape


def _cast(values: Any, guess: Guess) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(guess.dtype.numpy)
