"""An ONNX graph while it is being made: operations that point at their inputs, in nested blocks."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import attrs

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.shape import Dims


class Slot(NamedTuple):
    """The type of an operation's result. For a sequence, `dtype` is that of its elements."""

    dtype: DType
    shape: Dims | None = None
    is_sequence: bool = False


class Result(NamedTuple):
    """One result of an operation."""

    operation: OnnxOperation
    number: int = 0

    @property
    def slot(self) -> Slot:
        return self.operation.results[self.number]


@attrs.define(eq=False)
class OnnxOperation:
    """A node. Inputs of a block have the op "Input", and constants have an `array`; neither stands in a block."""

    op: str
    inputs: list[Result | None]
    attributes: dict[str, Any]
    results: list[Slot]
    name: str
    domain: str = ""
    array: Array | None = None
    stands_for: tuple[str, Result] | None = None  # The function, and its argument, of which this ends a formula.
    is_check: bool = False  # It stays although nothing reads it, since it may end the run.

    @property
    def blocks(self) -> list[OperationBlock]:
        return [value for value in self.attributes.values() if isinstance(value, OperationBlock)]


@attrs.define(eq=False)
class OperationBlock:
    """The main graph, a branch, or the body of a loop. `known` finds an operation that was made before."""

    inputs: list[Result] = attrs.Factory(list)
    operations: list[OnnxOperation] = attrs.Factory(list)
    outputs: list[Result] = attrs.Factory(list)
    known: dict[Hashable, OnnxOperation] = attrs.Factory(dict)

    def walk(self) -> Iterator[OperationBlock]:
        """This block and all inside it."""
        yield self
        for operation in self.operations:
            for block in operation.blocks:
                yield from block.walk()


def drop_unused(block: OperationBlock, used: set[OnnxOperation] | None = None) -> None:
    """Remove the operations that no output and no check needs."""
    used = set() if used is None else used
    used.update(port.operation for port in block.outputs)
    kept = []
    for operation in reversed(block.operations):
        if operation.is_check or operation in used:
            kept.append(operation)
            used.update(port.operation for port in operation.inputs if port)
            for inner in operation.blocks:
                drop_unused(inner, used)
    block.operations = kept[::-1]


def made_by(port: Result | None, op: str) -> list[Result]:
    """The inputs of the operation behind a port if it is of that op, and else nothing."""
    return [each for each in port.operation.inputs if each] if port and port.operation.op == op else []


def number_in(port: Result) -> float | None:
    """The value of a constant that has one element."""
    array = port.operation.array
    return None if array is None or array.size != 1 or array.dtype == object else float(array.item())


def either_way(port: Result | None, op: str) -> list[tuple[Result, Result]]:
    """The two operands of a commutative operation, in both orders."""
    inputs = made_by(port, op)
    return [(inputs[0], inputs[1]), (inputs[1], inputs[0])] if len(inputs) == 2 else []
