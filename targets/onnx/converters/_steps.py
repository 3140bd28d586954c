"""One step of a While, traced, from which a Loop or a recurrent layer is made."""

import functools
from collections.abc import Callable

import attrs

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Dims
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    larger,
    length,
    smaller,
    tensor,
)
from graphdef.targets.onnx.converters._flow import Carried, from_parts, joined_form, parts_of
from graphdef.targets.onnx.operations import OperationBlock, Result, Slot, either_way, made_by, number_in
from graphdef.targets.onnx.refusals import require


@attrs.frozen
class TracedLoop:
    """`block` takes the state from `before` to `after`, and `goes_on` is the test on that.

    `start` is the state before the first step, and `may_start` the test on that.
    """

    build: OnnxBuilder
    block: OperationBlock
    start: list[Value]
    may_start: Value
    forms: list[Carried | None]
    before: list[Value]
    after: list[Value]
    goes_on: Value

    @classmethod
    def of(
        cls,
        build: OnnxBuilder,
        start: list[Value],
        shapes: list[Dims | None],
        step: Callable[[list[Value]], list[Value]],
        holds: Callable[[list[Value]], Value],
    ) -> "TracedLoop":
        """`shapes` hold in every step. A step that does not keep what was known of a list is traced again."""
        forms, may_start = list(map(joined_form, start, start)), holds(start)
        while True:
            slots = [
                part.slot._replace(shape=None if form else shape)
                for x, form, shape in zip(start, forms, shapes, strict=True)
                for part in parts_of([x], [form])
            ]
            with build.block() as block:
                inputs = list(map(build.stand_in, [Slot(DType.int64, ()), Slot(DType.bool, ()), *slots]))
                block.inputs, before = [x.port for x in inputs], from_parts(inputs[2:], forms)
                after = step(before)
                wider = list(map(joined_form, before, after))
                if all(new is None or new.says_as_much_as(old) for old, new in zip(forms, wider, strict=True)):
                    return cls(build, block, start, may_start, forms, before, after, holds(after))
            forms = wider

    def is_outside(self, port: Result) -> bool:
        return port not in self.block.inputs and port.operation not in self.block.operations

    def is_counter(self, index: int) -> bool:
        before, after = self.before[index], self.after[index]
        steps = [number_in(other) for own, other in either_way(after.port, "Add") if own == before.port]
        return before.dtype in (DType.int32, DType.int64) and before.shape == after.shape == () and steps == [1]

    def count(self) -> Length | None:
        """The number of steps, if the test only compares counters with limits that do not change."""
        starts = {self.after[index].port: x for index, x in enumerate(self.start) if self.is_counter(index)}
        counts, pending = [], [self.goes_on.port]
        while pending:
            test = pending.pop()
            if both := made_by(test, "And"):
                pending += both
            elif (pair := made_by(test, "Less")) and pair[0] in starts and self.is_outside(pair[1]):
                limit, first = length(Value(self.build, pair[1], ())), length(starts[pair[0]])
                counts.append(limit if isinstance(first, int) and not first else limit - first)
            elif number_in(test) != 1:
                return None
        return larger(functools.reduce(smaller, counts), 0) if counts else None

    def results(self) -> list[Value]:
        """Add a Loop, and give the last state."""
        build, count = self.build, self.count()
        with build.block(self.block):
            state = list(map(build.port_of, parts_of(self.after, self.forms)))
            self.block.outputs = [build.port_of(self.goes_on) if count is None else self.block.inputs[1], *state]
        require(state, "it changes nothing, so it either never starts or never ends")
        limits = [None, self.may_start] if count is None else [tensor(build, count), build.const(True)]
        slots = [port.slot for port in self.block.inputs[2:]]
        return from_parts(
            build.add("Loop", [*limits, *parts_of(self.start, self.forms)], {"body": self.block}, slots), self.forms
        )
