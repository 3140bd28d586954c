"""Writing operations down, with their shapes checked and worked out."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from graphdef.interp.backends.onednn import operations as ops
from graphdef.interp.backends.onednn.operations import Activation, Algorithm, NativeTensor, Sizes, decline_unless
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.windows import Span

# oneDNN unrolls its code along a window.
_WIDEST_WINDOW = 256
_MOST_MERGED_AXES = 3


def constant(array: Array) -> NativeTensor:
    return NativeTensor(array.shape, array)


def spatial_sizes(x: NativeTensor, channel_axis: int) -> Sizes:
    return x.shape[2:] if channel_axis == 1 else x.shape[1:-1]


def _image(x: NativeTensor, sizes: Sequence[int], channels: int, channel_axis: int) -> NativeTensor:
    return NativeTensor((x.shape[0], channels, *sizes) if channel_axis == 1 else (x.shape[0], *sizes, channels))


def check_spans(spans: Sequence[Span]) -> None:
    """Keep to windows that all touch the input. oneDNN's kernels are not to be trusted with the others."""
    for span in spans:
        reach = (span.window - 1) * span.dilation + 1
        decline_unless(max(span.before, span.after) < reach, "a window lies in the padding")
        decline_unless(span.dilation == 1 or span.dilation < span.size, "a window steps over the input")
        decline_unless(span.window <= _WIDEST_WINDOW and span.stride <= span.size + reach, "a window is too large")
        # See `without_leading_slack`.
        decline_unless(len(spans) < 3 or span.slack < 2, "TensorFlow may shift these windows")


def _is_stem(x: NativeTensor, filters: NativeTensor, across: Span) -> bool:
    """Whether it is like the first convolution of a ResNet."""
    fits = (across.stride, across.dilation, across.size % 2) == (2, 1, 0) and across.window >= 5
    return fits and x.shape[3:] == filters.shape[2:-1] == (3,) and max(across.before, across.after) < across.window - 2


class Expressions:
    """Each method adds operations and gives their result, or raises Declined."""

    def __init__(self) -> None:
        self.operations: list[ops.Operation] = []

    def _add(self, operation: ops.Operation) -> NativeTensor:
        self.operations.append(operation)
        return operation.output

    def reshape(self, x: NativeTensor, shape: Sequence[int]) -> NativeTensor:
        decline_unless(math.prod(shape) == x.size, "the sizes differ")
        if tuple(shape) == x.shape:
            return x
        if x.constant is not None:
            return constant(x.constant.reshape(shape))
        return self._add(ops.Reshape([x], NativeTensor(tuple(shape))))

    def with_rank(self, x: NativeTensor, rank: int) -> NativeTensor:
        return self.reshape(x, (1,) * (rank - len(x.shape)) + x.shape)

    def transpose(self, x: NativeTensor, order: Sequence[int]) -> NativeTensor:
        axes = list(range(len(x.shape)))
        decline_unless(sorted(order) == axes, "it is no permutation")
        if list(order) == axes:
            return x
        if x.constant is not None:
            return constant(x.constant.transpose(order))
        return self._add(ops.Transpose([x], NativeTensor(tuple(x.shape[axis] for axis in order)), tuple(order)))

    def convolution(
        self, x: NativeTensor, filters: NativeTensor, spans: Sequence[Span], channel_axis: int
    ) -> NativeTensor:
        """The filter has the axes [*window, input channels of one group, output channels]."""
        check_spans(spans)
        if filters.constant is not None and channel_axis == 3 and _is_stem(x, filters, spans[-1]):
            return self._by_pairs(x, filters.constant, *spans)
        *window, group_channels, outputs = filters.shape
        groups, rest = divmod(x.shape[channel_axis], group_channels)
        decline_unless(not rest and outputs % groups == 0, "the channels do not form groups")
        rank = len(window)
        if groups > 1:
            filters = self.reshape(filters, (*window, group_channels, groups, outputs // groups))
        filters = self.transpose(filters, (*range(rank + 1, len(filters.shape)), rank, *range(rank)))
        output = _image(x, [span.count for span in spans], outputs, channel_axis)
        return self._add(ops.Convolution([x, filters], output, channel_axis, spans))

    def _by_pairs(self, x: NativeTensor, filters: Array, down: Span, across: Span) -> NativeTensor:
        """oneDNN's fastest kernels want more channels than a photograph has, so two pixels are taken for one."""
        size, before, lead = across.size // 2, (across.before + 1) // 2, across.before % 2
        wide = np.pad(filters, [(0, 0), (lead, (lead + across.window) % 2), (0, 0), (0, 0)])
        pairs = constant(wide.reshape(down.window, -1, 2 * x.shape[3], filters.shape[3]))
        after = across.count - 1 + pairs.shape[1] - before - size
        across = evolve(across, size=size, window=pairs.shape[1], stride=1, before=before, after=after)
        return self.convolution(self.reshape(x, (*x.shape[:2], size, pairs.shape[2])), pairs, (down, across), 3)

    def transposed_convolution(
        self, x: NativeTensor, filters: NativeTensor, spans: Sequence[Span], channel_axis: int
    ) -> NativeTensor:
        """The gradient of a convolution with these spans and this filter."""
        check_spans(spans)
        rank = len(spans)
        decline_unless(spatial_sizes(x, channel_axis) == tuple(span.count for span in spans), "the sizes differ")
        decline_unless(x.shape[channel_axis] == filters.shape[-1], "the channels differ")
        decline_unless(
            all(span.slack + span.before <= 0 and span.dilation == 1 for span in spans), "the windows leave gaps"
        )
        output = _image(x, [span.size for span in spans], filters.shape[-2], channel_axis)
        filters = self.transpose(filters, (rank, rank + 1, *range(rank)))
        return self._add(ops.Convolution([x, filters], output, channel_axis, spans, is_transposed=True))

    def matmul(self, a: NativeTensor, b: NativeTensor) -> NativeTensor:
        decline_unless(min(len(a.shape), len(b.shape)) >= 2 and a.shape[-1] == b.shape[-2], "the sizes differ")
        batch = _broadcast(a.shape[:-2], b.shape[:-2])
        shape = (*batch, a.shape[-2], b.shape[-1])
        if math.prod(b.shape[:-2]) == 1:
            a, b = self.reshape(a, (a.size // a.shape[-1], a.shape[-1])), self.reshape(b, b.shape[-2:])
            return self.reshape(self._add(ops.MatMul([a, b], NativeTensor((a.shape[0], b.shape[1])), 1)), shape)
        operands = [self.with_rank(operand, len(shape)) for operand in (a, b)]
        decline_unless(all(operand.shape[:-2] == batch for operand in operands), "oneDNN broadcasts batches slowly")
        return self._add(ops.MatMul(operands, NativeTensor(shape), len(shape) - 1))

    def pool(self, x: NativeTensor, algorithm: Algorithm, spans: Sequence[Span], channel_axis: int) -> NativeTensor:
        check_spans(spans)
        output = _image(x, [span.count for span in spans], x.shape[channel_axis], channel_axis)
        return self._add(ops.Pool([x], output, algorithm, channel_axis, spans))

    def softmax(self, x: NativeTensor) -> NativeTensor:
        rows = self._rows(x)
        return self.reshape(self._add(ops.Softmax([rows], NativeTensor(rows.shape))), x.shape)

    def layer_norm(self, x: NativeTensor, scale: NativeTensor, offset: NativeTensor, epsilon: float) -> NativeTensor:
        rows = self._rows(x)
        decline_unless(scale.shape == offset.shape == x.shape[-1:], "the sizes differ")
        decline_unless(epsilon > 0, "it may divide by zero")
        return self.reshape(self._add(ops.LayerNorm([rows, scale, offset], NativeTensor(rows.shape), epsilon)), x.shape)

    def batch_norm(
        self, x: NativeTensor, statistics: Sequence[NativeTensor], channel_axis: int, epsilon: float
    ) -> NativeTensor:
        variance = statistics[-1].constant
        decline_unless(all(each.shape == (x.shape[channel_axis],) for each in statistics), "the sizes differ")
        decline_unless(variance is not None and (variance + epsilon > 0).all(), "it may divide by zero")
        return self._add(ops.BatchNorm([x, *statistics], NativeTensor(x.shape), channel_axis, epsilon))

    def _rows(self, x: NativeTensor) -> NativeTensor:
        decline_unless(x.shape, "it is a scalar")
        return self.reshape(x, (x.size // x.shape[-1], x.shape[-1]))

    def activate(self, x: NativeTensor, activation: Activation) -> NativeTensor:
        decline_unless(x.shape and ops.is_tame(np.array(activation[1:])), "it is a scalar, or may overflow")
        return self._add(ops.Unary([x], NativeTensor(x.shape), activations=[activation]))

    def binary(self, algorithm: Algorithm, x: NativeTensor, y: NativeTensor) -> NativeTensor:
        shape = _broadcast(x.shape, y.shape)
        decline_unless(shape, "it is a scalar")
        x, y = self.with_rank(x, len(shape)), self.with_rank(y, len(shape))
        commutes = algorithm in (Algorithm.ADD, Algorithm.MULTIPLY)
        if commutes and (x.shape != shape or (x.constant is not None and y.shape == shape)):
            x, y = y, x
        decline_unless(x.shape == shape, "the first operand broadcasts")
        if y.constant is not None and y.size == 1 and algorithm is not Algorithm.DIVIDE:
            return self.activate(x, _linear(algorithm, y.constant.item()))
        decline_unless(len(ops.merged_axes(shape, y.shape)[0]) <= _MOST_MERGED_AXES, "oneDNN broadcasts this slowly")
        return self._add(ops.Binary([x, y], NativeTensor(shape), algorithm))

    def concat(self, parts: Sequence[NativeTensor], axis: int) -> NativeTensor:
        first = parts[0].shape
        others = {(len(part.shape), part.shape[:axis], part.shape[axis + 1 :]) for part in parts}
        decline_unless(0 <= axis < len(first) and len(others) == 1, "the sizes differ")
        shape = (*first[:axis], sum(part.shape[axis] for part in parts), *first[axis + 1 :])
        return self._add(ops.Concat(list(parts), NativeTensor(shape), axis))

    def pad(self, x: NativeTensor, pads: Sequence[tuple[int, int]]) -> NativeTensor:
        decline_unless(len(pads) == len(x.shape) > 0 and min(map(min, pads)) >= 0, "the pads do not fit")
        shape = tuple(size + sum(pair) for size, pair in zip(x.shape, pads, strict=True))
        return x if shape == x.shape else self._add(ops.Pad([x], NativeTensor(shape), pads))


def _linear(algorithm: Algorithm, number: float) -> Activation:
    if algorithm is Algorithm.MULTIPLY:
        return Activation(Algorithm.LINEAR, number, -0.0)  # Adding -0.0 keeps the sign of a zero.
    return Activation(Algorithm.LINEAR, 1.0, number if algorithm is Algorithm.ADD else -number)


def _broadcast(first: Sizes, second: Sizes) -> Sizes:
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        raise ops.Declined("the shapes do not broadcast") from None
