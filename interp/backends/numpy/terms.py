"""What is known about a value while its plan is traced, and about the node that is being lowered."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from attrs import Factory, define, frozen

from graphdef.interp.backends.numpy.code import Code, Instruction, constant
from graphdef.interp.steps import Step
from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import Array


@define(eq=False)
class Term:
    """A value. It is in `array`, which is a constant or a view of a buffer, or in `register`, or in both.

    `sample` has the shape that it had in the traced run. If it is only in a register, that shape is a guess, which
    `guess` names; a term that `varies` allows none. `loading` is the instruction that checks the guess and fills the
    buffer. `level` counts the loops within which it changes.
    """

    sample: Any
    array: Array | None = None
    register: int | None = None
    is_constant: bool = False
    level: int = 0
    guess: Hashable = None
    varies: bool = False
    loading: Instruction | None = None
    site: TracedNode | None = None
    readers: int = 0

    @classmethod
    def of(cls, value: Any) -> Term:
        return cls(value, constant(value) if type(value) is np.ndarray else None, is_constant=True)

    @property
    def is_number(self) -> bool:
        """Whether a buffer can hold it. 16-bit floats are left to the reference, which computes in float32."""
        sample = self.sample
        if type(sample) is not np.ndarray or self.varies or not (sample.size or self.is_constant):
            return False
        return sample.dtype.kind in "biu" or sample.dtype.char in "fd"


@frozen(eq=False)
class TracedNode:
    """A node that is being lowered. It has run on inputs of these shapes, so they are valid.

    `shape` and `dtype` are those of its first output. `shared` is for what the readers of its outputs have in common.
    """

    code: Code
    step: Step
    attrs: Attrs
    inputs: Sequence[Term]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    shared: dict[str, Any] = Factory(dict)

    @property
    def op(self) -> str:
        return self.step.node.op

    @property
    def arrays(self) -> list[Array]:
        return [term.array for term in self.inputs if term.array is not None]

    def text(self, name: str, default: str = "") -> str:
        return str(self.attrs[name].decode(errors="replace")) if name in self.attrs else default

    def new(self, shape: Sequence[int] | None = None) -> Array:
        return self.code.new(self.shape if shape is None else shape, self.dtype)

    def number(self, value: float) -> Array:
        return constant(value, self.dtype)

    def are_constant(self, *arrays: Array) -> bool:
        return all(map(self.code.is_constant, arrays))
