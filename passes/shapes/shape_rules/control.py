"""Ops that order, check, print and route. The engine itself follows Merge, as that closes cycles."""

import functools
from collections.abc import Sequence

from graphdef.ir.ops import traits
from graphdef.ir.ops.signatures import EFFECTS_OP
from graphdef.ir.ops.traits import MERGES, NEXT_ITERATIONS
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, shape_like
from graphdef.passes.shapes.shape_rules.functional import truth


@shape_rule("NoOp", "ControlTrigger", "Assert", "Abort", "PrintV2", "_Retval", "_DeviceRetval", EFFECTS_OP)
def no_output(*inputs: Fact | list[Fact]) -> list[Result]:
    return []


@shape_rule(traits.ENTERS, traits.EXITS, *NEXT_ITERATIONS, "Print")
def forward(x: Fact, printed: Sequence[Fact] = ()) -> Result:
    return x


@shape_rule("LoopCond")
def loop_condition(condition: Fact) -> Result:
    # Only False is passed on: a True in the first iteration would make all that follows the loop look dead.
    return condition if truth(condition) is False else shape_like(condition)


@shape_rule(traits.SWITCHES, "_SwitchN")
def switch(x: Fact, choice: Fact, *, num_outs: int = 2) -> list[Fact]:
    return [x] * num_outs


@shape_rule(*MERGES)
def any_input(inputs: list[Fact]) -> list[Result]:
    return [functools.reduce(Fact.join, inputs), ()]


@shape_rule("RefSelect")
def ref_select(index: Fact, inputs: list[Fact]) -> Result:
    return any_input(inputs)[0]


@shape_rule("FakeParam", "_Arg", "_DeviceArg")
def anything() -> Result:
    """A FakeParam stands in for an output that a branch does not compute, and need not have its declared shape."""
    return None


@shape_rule("DeviceIndex")
def device_index() -> Result:
    return ()
