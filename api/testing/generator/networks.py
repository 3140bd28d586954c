"""Small neural networks. Unlike the other generated graphs, they have tensors large enough for tuned kernels."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.traits import FUSED_ACTIVATIONS
from graphdef.ir.refs import Ref
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Wish
from graphdef.testing.generator.examples import Example, Input

_CHANNELS = (1, 3, 4, 8, 17, 32, 64)
_ACTIVATIONS = (*sorted(FUSED_ACTIVATIONS), "Softplus", "Erf", "Softmax", "LogSoftmax")
# For most of these, a multiple times the reciprocal is often just short of a whole number.
_DIVISORS = (41, 47, 55, 61, 82, 97, 3, 4)
_DRAWS = 20


def generate_network(choose: Choices, ops: frozenset[str] | None = None) -> Example | None:
    """A few layers on a batch of images. None if no network of only these ops turns up."""
    for _ in range(_DRAWS):
        example = _Network(choose).write()
        if ops is None or all(node.op in ops for node in example.graph.node_list):
            return example
    return None


class _Network:
    """Each layer takes a tensor with the axes [batch, height, width, channel], and gives another."""

    def __init__(self, choose: Choices) -> None:
        self.choose, self.build = choose, Builder()
        self.rng = np.random.default_rng(choose.below(2**32))
        self.dtype = DType.float64 if choose.chance(0.1) else DType.float32
        self.has_free_batch = choose.chance(0.15)
        self.values: dict[Ref, Array] = {}

    def write(self) -> Example:
        choose = self.choose
        shape = (choose.pick((1, 1, 2, 3)), choose.between(1, 24), choose.between(1, 24), choose.pick(_CHANNELS))
        source = self.build.placeholder("x", self.dtype, (None, *shape[1:]) if self.has_free_batch else shape)
        self.values[source] = self.rng.standard_normal(shape).astype(self.dtype.numpy)
        layers: list[Callable[[Ref], Ref]] = [self.convolution, self.convolution, self.depthwise, self.pool]
        layers += [self.dense, self.attention, self.layer_norm, self.batch_norm, self.activation, self.gelu]
        layers += [self.branches, self.squeeze_and_excite, self.gates]
        # Behind a layer that rounds, a Floor would make a jump of that rounding.
        tensors = [source, self.whole_quotient(source)] if choose.chance(0.12) else [source]
        for _ in range(choose.between(1, 4) + 1 - len(tensors)):
            result = choose.pick(layers)(tensors[-1])
            if self.values[result].shape == self.values[tensors[-1]].shape and choose.chance(0.3):
                result = self.op("AddV2", result, tensors[-1])
            tensors.append(self.activation(result) if choose.chance(0.4) else result)
        outputs = [*choose.subset(tensors[1:-1], 0.2), tensors[-1]]
        inputs = {source: Input(Wish(self.dtype, shape), self.values[source], (0,) if self.has_free_batch else ())}
        return Example(without_dead_nodes(self.build.graph([source], outputs)), inputs, True, frozenset())

    def op(self, op: str, *inputs: Any, **attrs: Any) -> Ref:
        ref = self.build.op(op, *inputs, **attrs)
        nodes, node = self.build.nodes, self.build.nodes[ref]
        values = [self.values[x] if x in self.values else nodes[x].attrs["value"].array for x in node.inputs]
        self.values.update(zip(self.build.outputs(ref), evaluate(node, values), strict=True))
        return ref

    def weights(self, *shape: int) -> Array:
        scale = 1 / math.sqrt(math.prod(shape[:-1]))
        return (scale * self.rng.standard_normal(shape)).astype(self.dtype.numpy)

    def channels(self, x: Ref) -> int:
        return int(self.values[x].shape[-1])

    def biased(self, x: Ref) -> Ref:
        return self.op("BiasAdd", x, self.weights(self.channels(x))) if self.choose.chance(0.7) else x

    def slide(self, op: str, x: Ref, *filters: Array, window: tuple[int, int], dilation: int = 1) -> Ref:
        choose, stride = self.choose, 1 if dilation > 1 else self.choose.pick((1, 1, 2, 3))
        sizes = self.values[x].shape[1:3]
        fits = all((taps - 1) * dilation < size for taps, size in zip(window, sizes, strict=True))
        padding = choose.pick(("SAME", "VALID")) if fits else "SAME"
        if filters and fits and choose.chance(0.2):
            x = self.op("Pad", x, np.array([[0, 0], [choose.below(3), 1], [0, choose.below(3)], [0, 0]], np.int32))
        is_first = choose.chance(0.15)

        def per_axis(height: int, width: int) -> list[int]:
            return [1, 1, height, width] if is_first else [1, height, width, 1]

        attrs = {"dilations": per_axis(dilation, dilation)} if filters else {"ksize": per_axis(*window)}
        x = self.op("Transpose", x, [0, 3, 1, 2]) if is_first else x
        form = "NCHW" if is_first else "NHWC"
        y = self.op(op, x, *filters, strides=per_axis(stride, stride), padding=padding, data_format=form, **attrs)
        return self.op("Transpose", y, [0, 2, 3, 1]) if is_first else y

    def window(self) -> tuple[int, int]:
        return self.choose.pick(((1, 1), (3, 3), (3, 3), (2, 2), (1, 3), (5, 5), (4, 1)))

    def convolution(self, x: Ref) -> Ref:
        choose, window = self.choose, self.window()
        groups = 2 if self.channels(x) % 2 == 0 and choose.chance(0.2) else 1
        filters = self.weights(*window, self.channels(x) // groups, groups * choose.pick(_CHANNELS))
        return self.biased(self.slide("Conv2D", x, filters, window=window, dilation=choose.pick((1, 1, 1, 2))))

    def depthwise(self, x: Ref) -> Ref:
        window, dilation = self.window(), self.choose.pick((1, 1, 1, 2))
        filters = self.weights(*window, self.channels(x), self.choose.pick((1, 1, 1, 2)))
        return self.biased(self.slide("DepthwiseConv2dNative", x, filters, window=window, dilation=dilation))

    def pool(self, x: Ref) -> Ref:
        return self.slide(self.choose.pick(("MaxPool", "AvgPool")), x, window=self.window())

    def dense(self, x: Ref) -> Ref:
        weights, shape = self.weights(self.channels(x), self.choose.pick(_CHANNELS)), self.values[x].shape
        if self.choose.chance():
            return self.biased(self.op("BatchMatMulV2", x, weights))
        is_turned = self.choose.chance()
        rows = self.op("Reshape", x, [-1, shape[-1]])
        product = self.op("MatMul", rows, weights.T if is_turned else weights, transpose_b=is_turned)
        if not self.has_free_batch:
            return self.biased(self.op("Reshape", product, [*shape[:-1], -1]))
        leading = self.op("StridedSlice", self.op("Shape", x), [0], [3], [1])
        sizes = self.op("ConcatV2", [leading, self.build.const([weights.shape[1]], DType.int32)], 0)
        return self.biased(self.op("Reshape", product, sizes))

    def attention(self, x: Ref) -> Ref:
        keys = self.op("BatchMatMulV2", x, self.weights(self.channels(x), self.channels(x)))
        scores = self.op("Einsum", [x, keys], equation="btnh,bsnh->bnts")
        shares = self.op("Softmax", self.op("Mul", scores, 1 / self.channels(x)))
        return self.op("Einsum", [shares, x], equation="bnts,bsnh->btnh")

    def layer_norm(self, x: Ref) -> Ref:
        axes = self.choose.pick(([-1], [3], [1, 2], [1, 2, 3]))
        mean = self.op("Mean", x, axes, keep_dims=True)
        centred = self.op("Sub", x, mean)
        squares = self.op("Square", centred) if self.choose.chance() else self.op("SquaredDifference", x, mean)
        factor = self.op("Rsqrt", self.op("AddV2", self.op("Mean", squares, axes, keep_dims=True), 0.01))
        return self.biased(self.op("Mul", centred, self.op("Mul", factor, self.weights(self.channels(x)))))

    def batch_norm(self, x: Ref) -> Ref:
        if self.dtype is not DType.float32:
            return self.biased(self.op("Mul", x, self.weights(self.channels(x))))
        scale, offset, mean, deviation = (self.weights(self.channels(x)) for _ in range(4))
        return self.op("FusedBatchNormV3", x, scale, offset, mean, deviation**2 + 0.5, is_training=False)

    def activation(self, x: Ref) -> Ref:
        if self.choose.chance(0.1):
            return self.op("Mul", x, self.op("Sigmoid", x))
        return self.op(self.choose.pick(("Relu", "Relu6") if self.choose.chance() else _ACTIVATIONS), x)

    def gelu(self, x: Ref) -> Ref:
        if self.choose.chance():
            doubled = self.op("Erfc", self.op("Mul", self.op("Neg", x), math.sqrt(0.5)))
        else:
            doubled = self.op("AddV2", self.op("Erf", self.op("RealDiv", x, math.sqrt(2))), 1)
        return self.op("Mul", self.op("Mul", x, 0.5), doubled)

    def whole_quotient(self, x: Ref) -> Ref:
        """Arithmetic on whole numbers around a product, which is exact, and a Floor that shows any error."""
        choose, divisor, window = self.choose, self.choose.pick(_DIVISORS), self.window()
        x = self.op("Floor", self.op("Relu6", x))
        filters = self.rng.integers(-1, 2, (*window, self.channels(x), choose.pick(_CHANNELS))).astype(self.dtype.numpy)
        kind = choose.below(4)
        if kind == 0:
            return self.op("Floor", self.slide("AvgPool", x, window=window))
        if kind == 1:
            return self.op("Floor", self.op("RealDiv", self.op("BatchMatMulV2", x, filters[0, 0] * divisor), divisor))
        product = self.slide("Conv2D", x, filters * divisor, window=window)
        return self.op("Floor", self.op("RealDiv", self.op("Relu", product) if kind == 2 else product, divisor))

    def branches(self, x: Ref) -> Ref:
        return self.op("ConcatV2", [self.activation(self.dense(x)), x], -1)

    def squeeze_and_excite(self, x: Ref) -> Ref:
        summary = self.op(self.choose.pick(("Mean", "Max")), x, [1, 2], keep_dims=True)
        return self.op("Mul", x, self.op("Sigmoid", summary))

    def gates(self, x: Ref) -> Ref:
        mixed = self.op("BatchMatMulV2", x, self.weights(self.channels(x), 3 * self.choose.pick(_CHANNELS)))
        first, second, third = self.build.outputs(self.op("Split", -1, mixed, num_split=3))
        gated = self.op("Mul", self.op("Sigmoid", first), self.op("Tanh", second))
        return self.op("AddV2", gated, self.op("Sigmoid", third))
