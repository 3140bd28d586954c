"""ONNX's If and Loop, on tensors and sequences."""

from collections.abc import Callable, Sequence

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.sizes import join, static
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import Length, tensor
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.refusals import require

Branch = Callable[[], Sequence[Value]]


def choose(condition: Value, then: Branch, otherwise: Branch) -> list[Value]:
    """The results of one of two branches. The other does not run."""
    if condition.value is not None:
        return list((then if condition.value.item() else otherwise)())
    build, blocks, results = condition.build, {}, []
    for name, branch in ("then_branch", then), ("else_branch", otherwise):
        with build.block() as blocks[name]:
            results.append(list(branch()))
            blocks[name].outputs = list(map(build.port_of, results[-1]))
    require([y.dtype for y in results[0]] == [y.dtype for y in results[1]], "its branches give different types")
    slots = [a.slot._replace(shape=static(join(a.shape, b.shape))) for a, b in zip(*results, strict=True)]
    return build.add("If", [condition], dict(blocks), slots)


def repeat(
    build: OnnxBuilder,
    count: Length | None,
    state: Sequence[Value],
    step: Callable[..., Sequence[Value]],
    *,
    slots: Sequence[Slot] | None = None,
    condition: Value | None = None,
) -> list[Value]:
    """Run `step(index, *state)` at most `count` times. Gives the last state, then each further result stacked.

    With a `condition` for the first step, each step gives that for the next before its state. `slots` say what holds
    for the state in every step; without them, it keeps its shapes.
    """
    slots = [x.slot for x in state] if slots is None else slots
    with build.block() as body:
        index, goes_on, *inputs = map(build.stand_in, [Slot(DType.int64, ()), Slot(DType.bool, ()), *slots])
        results = list(step(index, *inputs))
        results = [goes_on, *results] if condition is None else results
        body.inputs, body.outputs = [x.port for x in (index, goes_on, *inputs)], list(map(build.port_of, results))
    require([y.dtype for y in results[1:][: len(state)]] == [x.dtype for x in state], "a step changes a type")
    stacks = [Slot(y.dtype, None if y.shape is None else (None, *y.shape)) for y in results[1 + len(state) :]]
    limits = [None if count is None else tensor(build, count), build.const(True) if condition is None else condition]
    return build.add("Loop", [*limits, *state], {"body": body}, [*slots, *stacks])
