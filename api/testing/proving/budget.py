"""How much a proof may cost, and giving up on one."""

import math
import time

import attrs


class NoProofError(Exception):
    """The graphs cannot be proved equal. The message is the reason, as a clause."""


@attrs.define
class Budget:
    """Without a `deadline`, the outcome is the same on every machine.

    `steps` bounds our own work, and with it our memory. `effort` is Z3's resource limit for one query, or 0 for none.
    It does not cover building circuits, so `multiplied_bits` bounds the total width of the floats that are multiplied
    or divided in all queries. `runs` is how many inputs may be tried where there is no proof.
    """

    deadline: float = math.inf
    steps: int = 5_000_000
    queries: int = 100_000
    effort: int = 0
    multiplied_bits: float = math.inf
    runs: int = 100

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise NoProofError("the graphs or their tensors are too large to follow element by element")
        self.seconds_left()

    def seconds_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise NoProofError("the time ran out")
        return left
