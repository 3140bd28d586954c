"""A small language of what oneDNN can compute, on float32 tensors of known shapes. It needs no library."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from attrs import define, field

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops.windows import Span

Sizes: TypeAlias = tuple[int, ...]

MAX_RANK = 12
# Parts of oneDNN count bytes in 32 bits.
MOST_ELEMENTS = (1 << 29) - 1
# The product of three such numbers is still finite.
_LARGEST_TAME = 1e12


class Declined(Exception):
    """oneDNN cannot do something, or would do it differently from the reference."""


def decline_unless(condition: object, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def is_tame(x: Array) -> bool:
    """Whether there is no NaN, and nothing near infinity. oneDNN's ReLU, pooling and softmax lose those."""
    return bool(x.size) and bool(x.min() > -_LARGEST_TAME and x.max() < _LARGEST_TAME)


class Algorithm(IntEnum):
    """oneDNN's own numbers."""

    DIRECT_CONVOLUTION = 0x1
    DIRECT_DECONVOLUTION = 0xA
    RELU = 0x20
    TANH = 0x21
    ELU = 0x22
    LINEAR = 0x26
    LOGISTIC = 0x29
    GELU_TANH = 0x2B
    SWISH = 0x2C
    CLIP = 0x2E
    GELU_ERF = 0x31
    HARD_SWISH = 0x34
    MAX_POOL = 0x1FF
    AVERAGE_POOL = 0x3FF
    ADD = 0x1FFF0
    MULTIPLY = 0x1FFF1
    DIVIDE = 0x1FFF4
    SUBTRACT = 0x1FFF5
    SOFTMAX = 0x30000


class Activation(NamedTuple):
    algorithm: Algorithm
    alpha: float = 0.0
    beta: float = 0.0


RELU = Activation(Algorithm.RELU)
RELU6 = Activation(Algorithm.CLIP, 0.0, 6.0)


@define(eq=False)
class NativeTensor:
    """A tensor. Its axes are in the order that the graph gives them, however it lies in memory."""

    shape: Sizes
    constant: Array | None = None

    def __attrs_post_init__(self) -> None:
        decline_unless(len(self.shape) <= MAX_RANK and 0 < self.size <= MOST_ELEMENTS, "it is empty or too large")

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@define(eq=False)
class Operation:
    """`activations` are applied to the result, in order. A profile gives its time to `node`."""

    inputs: list[NativeTensor]
    output: NativeTensor
    activations: list[Activation] = field(factory=list, kw_only=True)
    node: Node | None = field(default=None, kw_only=True)

    @property
    def operands(self) -> list[NativeTensor]:
        return self.inputs

    @property
    def work(self) -> int:
        """Roughly, its number of multiplications."""
        return self.output.size


@define(eq=False)
class Product(Operation):
    """Adds a `bias` along `channel_axis` and then an `addend` of its own shape, before the activations."""

    channel_axis: int
    bias: NativeTensor | None = field(default=None, kw_only=True)
    addend: NativeTensor | None = field(default=None, kw_only=True)

    @property
    def operands(self) -> list[NativeTensor]:
        return [*self.inputs, *filter(None, (self.bias, self.addend))]


@define(eq=False)
class Convolution(Product):
    """The filter has the axes [group, output channel, input channel, *window], or only the last of those."""

    spans: Sequence[Span]
    is_transposed: bool = False

    @property
    def is_grouped(self) -> bool:
        return len(self.inputs[1].shape) > len(self.output.shape)

    @property
    def is_depthwise(self) -> bool:
        return self.is_grouped and self.inputs[1].shape[1:3] == (1, 1)

    @property
    def work(self) -> int:
        return self.inputs[1].size * self.output.shape[0] * math.prod(span.count for span in self.spans)


@define(eq=False)
class MatMul(Product):
    """The operands have one rank, and their batch axes broadcast."""

    @property
    def work(self) -> int:
        return self.output.size * self.inputs[0].shape[-1]


@define(eq=False)
class Pool(Operation):
    """Padding takes no part in a maximum or in an average."""

    algorithm: Algorithm
    channel_axis: int
    spans: Sequence[Span]

    @property
    def work(self) -> int:
        return self.output.size * math.prod(span.window for span in self.spans)


@define(eq=False)
class Softmax(Operation):
    """Along the last axis of a matrix."""


@define(eq=False)
class BatchNorm(Operation):
    """Of x, scale, offset, mean and variance."""

    channel_axis: int
    epsilon: float


@define(eq=False)
class LayerNorm(Operation):
    """Of x, scale and offset, over the last axis."""

    epsilon: float


@define(eq=False)
class Unary(Operation):
    """Nothing but one activation."""


@define(eq=False)
class Binary(Operation):
    """The first operand has the result's shape, and the second its rank."""

    algorithm: Algorithm


@define(eq=False)
class Concat(Operation):
    axis: int


@define(eq=False)
class Pad(Operation):
    pads: Sequence[tuple[int, int]]


@define(eq=False)
class Reshape(Operation):
    pass


@define(eq=False)
class Lstm(Operation):
    """Of a sequence, `h`, `c`, the two kernels and the bias. It gives every `h`, and the last `c` as `state`."""

    state: NativeTensor


@define(eq=False)
class Transpose(Operation):
    order: Sizes


def merged_axes(shape: Sizes, other: Sizes) -> tuple[Sizes, Sizes]:
    """Two shapes of one rank, with neighbouring axes merged wherever the second broadcasts along both or neither."""
    axes = [(size, other_size) for size, other_size in zip(shape, other, strict=True) if size > 1] or [(1, 1)]
    groups = [list(group) for _, group in itertools.groupby(axes, key=lambda sizes: sizes[1] == 1)]
    first, second = zip(*[map(math.prod, zip(*group, strict=True)) for group in groups], strict=True)
    return first, second


def is_per_channel(shape: Sizes, other: Sizes, channels: int, stride: int) -> bool:
    """Whether `other` broadcasts to `shape` as one number for each of `channels` that lie `stride` elements apart."""
    sizes, others = merged_axes(shape, other)
    varying = [axis for axis, size in enumerate(others) if size > 1]
    return len(varying) == 1 and (others[varying[0]], math.prod(sizes[varying[0] + 1 :])) == (channels, stride)
