"""The one source of every decision."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Choices:
    """`below(n)` gives a whole number under n. Zero always stands for the simplest choice, which helps shrinking."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below

    @classmethod
    def seeded(cls, seed: str) -> "Choices":
        fraction = random.Random(seed).random
        return cls(lambda count: int(fraction() * count))

    def between(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return low + self.below(high - low + 1)

    def chance(self, probability: float = 0.5) -> bool:
        return self.below(100) >= 100 * (1 - probability)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]

    def subset(self, items: Iterable[T], probability: float = 0.5) -> list[T]:
        return [item for item in items if self.chance(probability)]
