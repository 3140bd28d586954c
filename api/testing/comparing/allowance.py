"""What one run of a check may spend."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from graphdef.interp.budgets import Meter, metered
from graphdef.interp.errors import RunLimitError
from graphdef.interp.kernels.control import silenced
from graphdef.ir.limits import past_limit


class OutOfWorkError(RunLimitError):
    """A run was cut short, which says nothing of what it would have given."""


class Allowance(Meter):
    """The limit `work`, and a bound on the number of steps that share it."""

    def __init__(self, most_steps: float) -> None:
        super().__init__()
        self.most_steps, self.steps, self.spent = most_steps, 0, 0

    def spend(self, work: int) -> None:
        self.steps += 1
        if work > self.left:
            raise OutOfWorkError(past_limit("one run needs more work", "work"))
        if self.steps > self.most_steps:
            raise OutOfWorkError("these inputs take far more steps than the first ones did")
        self.left -= work
        self.spent += work


@contextmanager
def checking_run(most_steps: float = math.inf) -> Iterator[Allowance]:
    """What runs within the block prints nothing, and ends."""
    allowance = Allowance(most_steps)
    with silenced(), metered(allowance):
        yield allowance
