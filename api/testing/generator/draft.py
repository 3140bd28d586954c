"""A graph, a function body or a branch while it is being made."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import Ref, make_ref, producer
from graphdef.ir.tensor import to_array
from graphdef.testing.feeds.values import Flavour, draw_array
from graphdef.testing.generator.choices import Choices

Sizes: TypeAlias = tuple[int, ...]
Kinds: TypeAlias = Sequence[DType]

# Repeats are weights.
FLOATS = (*[DType.float32] * 6, DType.float64, DType.float16)
INDICES = (DType.int32, DType.int32, DType.int32, DType.int64)
SIGNED = (*FLOATS, *INDICES[1:])
INTEGERS = (*INDICES, *INDICES, DType.uint8, DType.int8, DType.int16)
REALS = (*FLOATS * 3, *INTEGERS)
NUMBERS = (*REALS, DType.complex64)
BOOLS = (DType.bool,)
ANYTHING = (*NUMBERS, DType.bool, DType.string)

_MOST_ELEMENTS = 1500
_MOST_AXES = 5


class Unsuitable(Exception):
    """A move does not fit the tensors or the ops at hand. Another one is tried."""


@attrs.frozen(eq=False)
class Drawn:
    """A tensor, and what it holds for the first feeds. `is_constant` says that it depends on no input."""

    ref: Ref
    array: Array
    dtype: DType
    is_constant: bool = False

    @property
    def shape(self) -> Sizes:
        return self.array.shape

    @property
    def rank(self) -> int:
        return self.array.ndim

    def renamed(self, ref: Ref) -> Drawn:
        return Drawn(ref, self.array, self.dtype)


@attrs.frozen
class AddedNode:
    """A stateless node that was added, with its tensors."""

    node: Node
    inputs: list[Drawn]
    outputs: list[Drawn]


@attrs.define
class Shared:
    """What all the scopes of one graph have in common. An input's axis is unknown if its size is in `loose`."""

    choose: Choices
    rng: np.random.Generator
    ops: Collection[str] | None
    loose: frozenset[int]
    grow: Callable[[Draft], list[Drawn]]
    function_count: int = 0


class Draft:
    """One scope. `source` gives a tensor from outside: an input, an argument, or one that a branch captures."""

    def __init__(
        self, shared: Shared, build: Builder, source: Callable[[Wish], Drawn], depth: int = 0, anchor: str = ""
    ) -> None:
        self.shared, self.choose, self.build, self.source = shared, shared.choose, build, source
        self.depth, self.anchor = depth, anchor
        self.values: list[Drawn] = []
        self.steps: list[AddedNode] = []
        self.effects: list[str] = []
        self.init: list[str] = []

    @property
    def is_main(self) -> bool:
        return self.depth == 0

    def allows(self, op: str) -> bool:
        return self.shared.ops is None or op in self.shared.ops

    def pick_op(self, ops: str) -> str:
        """One of these ops, which are separated by spaces."""
        allowed = _words(ops) if self.shared.ops is None else [op for op in _words(ops) if self.allows(op)]
        require(allowed)
        return self.choose.pick(allowed)

    def size(self) -> int:
        return self.choose.pick((2, 3, 2, 3, 1, 4))

    def fixed_size(self) -> int:
        """A size that stays the same for all feeds, as weights need."""
        return self.choose.pick([size for size in (2, 3, 2, 3, 4, 1) if size not in self.shared.loose])

    def sizes(self, rank: int) -> Sizes:
        return (self.size(),) * rank if self.choose.chance(0.2) else tuple(self.size() for _ in range(rank))

    def axis(self, rank: int) -> int:
        require(rank)
        return self.spelt(self.choose.below(rank), rank)

    def spelt(self, axis: int, rank: int) -> int:
        """The axis, sometimes counted from the end."""
        return axis - rank if self.choose.chance(0.4) else axis

    def array(self, dtype: DType, shape: Sizes, flavour: Flavour = Flavour.PLAIN) -> Array:
        return draw_array(self.shared.rng, dtype, shape, flavour)

    def operand(self, kinds: Kinds = ANYTHING, least_rank: int = 0, most_rank: int = 4) -> Drawn:
        """A tensor that is there already, more likely a recent one, or else a new one."""
        if self.choose.chance(0.6 if self.is_main else 0.9):
            found = [v for v in self.values[-8:] if v.dtype in kinds and least_rank <= v.rank <= most_rank]
            if found:
                return found[-1] if self.choose.chance() else self.choose.pick(found)
        rank = max(least_rank, min(self.choose.pick((1, 2, 2, 1, 2, 3, 3, 0, 4)), most_rank))
        return self.fresh(self.choose.pick(kinds), self.sizes(rank))

    def shaped(self, dtype: DType, shape: Sizes) -> Drawn:
        """A tensor of just this type and shape."""
        found = [value for value in self.values if value.dtype is dtype and value.shape == shape]
        return self.choose.pick(found) if found and self.choose.chance(0.4) else self.fresh(dtype, shape)

    def fresh(self, dtype: DType, shape: Sizes, bound: int | None = None) -> Drawn:
        """A tensor from outside. With `bound`, it holds indices under that."""
        return self.source(Wish(dtype, tuple(shape), bound))

    def indices(self, shape: Sizes, bound: int, kinds: Kinds = INDICES) -> Drawn:
        require(bound)
        dtype = self.choose.pick(kinds)
        if self.choose.chance(0.3):
            return self.fresh(dtype, shape, bound)
        if shape == (bound,) and self.choose.chance(0.6):
            return self.const(self.choose.shuffled(range(bound)) if self.choose.chance() else range(bound), dtype)
        return self.const(self.shared.rng.integers(bound, size=shape), dtype)

    def ints(self, numbers: Any) -> Drawn:
        """Axes or sizes, in either of the types that ops take for them."""
        return self.const(np.array(numbers, np.int64), DType.int64 if self.choose.chance(0.12) else DType.int32)

    def const(self, value: Any, dtype: DType = DType.int32) -> Drawn:
        array = to_array(value, dtype)
        ref = self.build.const(array, dtype, control_inputs=[self.anchor] if self.anchor else ())
        self.steps.append(AddedNode(self.build.nodes[ref], [], [Drawn(ref, array, dtype, True)]))
        return self.steps[-1].outputs[0]

    def op(self, op: str, /, *inputs: Any, **attrs: Any) -> Drawn:
        return self.multi(op, *inputs, **attrs)[0]

    def multi(self, op: str, /, *inputs: Any, **attrs: Any) -> list[Drawn]:
        """Add a stateless node and compute it. An input is a `Drawn` tensor, a list of them, or int32 numbers."""
        given = [item if _holds_values(item) else self.const(np.array(item, np.int64)) for item in inputs]
        flat = [value for item in given for value in (item if isinstance(item, list) else [item])]
        if "control_inputs" not in attrs and self.values and self.choose.chance(0.03):
            attrs["control_inputs"] = [producer(self.choose.pick(self.values).ref)]
        return self.compute(self.build.nodes[self.emit(op, *given, **attrs)], flat)

    def compute(self, node: Node, inputs: list[Drawn]) -> list[Drawn]:
        arrays = evaluate(node, [value.array for value in inputs])
        require(all(array.size <= _MOST_ELEMENTS and array.ndim <= _MOST_AXES for array in arrays))
        is_constant = all(value.is_constant for value in inputs)
        outputs = [
            Drawn(make_ref(node.name, port), array, DType.of(array.dtype), is_constant)
            for port, array in enumerate(arrays)
        ]
        self.steps.append(AddedNode(node, inputs, outputs))
        return outputs

    def emit(self, op: str, /, *inputs: Any, **attrs: Any) -> Ref:
        """Add a node without computing it. As in real files, an attribute that has its default may be left out."""
        signature = op_signature(op)
        require(signature is None or self.allows(op))
        if signature and attrs and self.choose.chance():
            defaults = signature.defaults
            attrs = {key: value for key, value in attrs.items() if key not in defaults or defaults[key] != value}
        return self.build.op(op, *map(_refs, inputs), **attrs)

    def grow(self, moves: int) -> list[Drawn]:
        """Make some moves, and give the results of them all."""
        return [value for _ in range(moves) for value in self.shared.grow(self)]

    def attempt(self, move: Callable[[Draft], Drawn | Iterable[Drawn]]) -> list[Drawn]:
        """The results of a move, or nothing if it does not fit. What it leaves behind is pruned at the end."""
        marks = len(self.steps), len(self.effects), len(self.init)
        try:
            made = move(self)
        except (Unsuitable, GraphError):
            del self.steps[marks[0] :], self.effects[marks[1] :], self.init[marks[2] :]
            return []
        results = [made] if isinstance(made, Drawn) else list(made)
        inner = [value for step in self.steps[marks[0] :] if step.inputs for value in step.outputs]
        self.values += [value for value in inner if value not in results and self.choose.chance(0.25)]
        self.values += results
        return results


@attrs.frozen
class Wish:
    """A tensor that a move needs from outside its scope."""

    dtype: DType
    shape: Sizes
    bound: int | None = None


def require(condition: object) -> None:
    if not condition:
        raise Unsuitable


@functools.cache
def _words(text: str) -> list[str]:
    return text.split()


def _holds_values(item: Any) -> bool:
    return isinstance(item, Drawn) or (isinstance(item, list) and bool(item) and isinstance(item[0], Drawn))


def _refs(item: Any) -> Any:
    return item.ref if isinstance(item, Drawn) else list(map(_refs, item)) if isinstance(item, list) else item
