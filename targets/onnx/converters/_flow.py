"""ONNX's If and Loop, on tensors and sequences."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.passes.shapes.sizes import join, static
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import Length, equal, insist, length, tensor, where
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.refusals import require

Branch = Callable[[], Sequence[Value]]


class Carried(abc.ABC):
    """The content of a variant, which leaves a branch or goes round a loop as some tensors and sequences."""

    @abc.abstractmethod
    def joined(self, other: Any) -> Self:
        """One that says only what holds for both."""

    @abc.abstractmethod
    def says_as_much_as(self, other: Any) -> bool: ...

    @abc.abstractmethod
    def parts(self, form: Self) -> list[Value]:
        """The tensors from which `form` can rebuild this."""

    @abc.abstractmethod
    def rebuilt(self, parts: Iterator[Value]) -> Value: ...


def joined_form(a: Value, b: Value) -> Carried | None:
    if a.content is None and b.content is None:
        require(a.dtype is b.dtype, "its branches or its steps give different types")
        return None
    is_carried = isinstance(a.content, Carried) and type(a.content) is type(b.content)
    require(is_carried, "ONNX cannot choose between these handles or variants")
    form: Carried = a.content.joined(b.content)
    return form


def parts_of(values: Sequence[Value], forms: Sequence[Carried | None]) -> list[Value]:
    return [part for x, form in zip(values, forms, strict=True) for part in (x.content.parts(form) if form else [x])]


def from_parts(parts: Sequence[Value], forms: Sequence[Carried | None]) -> list[Value]:
    remaining = iter(parts)
    return [form.rebuilt(remaining) if form else next(remaining) for form in forms]


def choose(condition: Value, then: Branch, otherwise: Branch) -> list[Value]:
    """The results of one of two branches. The other does not run."""
    if condition.value is not None:
        return list((then if condition.value.item() else otherwise)())
    build, blocks, results = condition.build, {}, {}
    for name, branch in ("then_branch", then), ("else_branch", otherwise):
        with build.block() as blocks[name]:
            results[name] = list(branch())
    forms = [joined_form(a, b) for a, b in zip(*results.values(), strict=True)]
    for name, block in blocks.items():
        with build.block(block):
            results[name] = parts_of(results[name], forms) or [build.const(0)]  # ONNX's If needs a result.
            block.outputs = list(map(build.port_of, results[name]))
    slots = [a.slot._replace(shape=static(join(a.shape, b.shape))) for a, b in zip(*results.values(), strict=True)]
    return from_parts(build.add("If", [condition], dict(blocks), slots), forms)


def choose_by(number: Value, candidates: Iterable[int], branch: Callable[[int], Sequence[Value]]) -> list[Value]:
    """A branch for each value that a number may have, where an operator takes that as an attribute."""
    possible, errors = [], [GraphError("no value of an axis or a size fits it")]
    for candidate in candidates:
        try:
            with number.build.block():
                branch(candidate)
            possible.append(candidate)
        except GraphError as error:
            errors.append(error)
    if not possible:
        raise errors[-1]

    def among(first: int, *rest: int) -> list[Value]:
        if rest:
            return choose(equal(number, first), lambda: branch(first), lambda: among(*rest))
        insist(equal(number, first))
        return list(branch(first))

    return among(*possible)


def along(axis: Value, x: Value, convert: Callable[[int], Value | Sequence[Value]]) -> list[Value]:
    """What `convert` makes of an axis of `x`, which need not be constant."""

    def branch(number: int) -> list[Value]:
        result = convert(number)
        return [result] if isinstance(result, Value) else list(result)

    if axis.value is not None:
        return branch(length(axis))
    return choose_by(where(length(axis) < 0, length(axis) + x.rank, length(axis)), range(x.rank), branch)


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
