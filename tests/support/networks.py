"""Random networks of the layers that oneDNN runs, with sizes around the widths of its vectors."""

import contextlib
import math

import numpy as np

import graphdef as gd

CHANNELS = (1, 2, 3, 4, 7, 8, 16, 17, 24, 32, 40, 64)


class Network:
    """Each layer takes the name of a tensor and gives another, or raises if its random settings do not fit."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.build, self.feeds, self.values = gd.Builder(), {}, {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def numbers(self, *shape, scale=1.0):
        return np.asarray(self.random.normal(0, scale, shape), np.float32)

    def fed(self, value):
        name = self.build.placeholder(f"x{len(self.feeds)}", "float32", [None] * value.ndim)
        self.feeds[name] = self.values[name] = value
        return name

    def weights(self, *shape, scale=1.0):
        value = self.numbers(*shape, scale=scale)
        return self.fed(value) if self.random.random() < 0.15 else value

    def op(self, op, *inputs, **attrs):
        name = self.build.op(op, *inputs, **attrs)
        value = gd.run(self.build.graph(list(self.feeds), [name]), self.feeds, backend="reference")[name]
        if not 0 < value.size < 200_000:
            raise gd.GraphError("the result is empty or large")
        self.values[name] = value
        return name

    def shape(self, x):
        return self.values[x].shape

    def image(self, x):
        """Its format, channels, number of spatial axes, and a function that spreads spatial settings over all axes."""
        shape = self.shape(x)
        if len(shape) < 4:
            raise gd.GraphError("it is no image")
        spatial = "DHW"[5 - len(shape) :]
        if self.random.random() < 0.15:
            return f"NC{spatial}", shape[1], len(spatial), lambda sizes, rest=1: [rest, rest, *sizes]
        return f"N{spatial}C", shape[-1], len(spatial), lambda sizes, rest=1: [rest, *sizes, rest]

    def sizes(self, count, *choices):
        return [self.pick(*choices) for _ in range(count)] if self.pick(0, 1) else [self.pick(*choices)] * count

    def convolution(self, x):
        data_format, channels, rank, spread = self.image(x)
        window = self.sizes(rank, 1, 1, 2, 3, 3, 5, 7)
        attrs = {"data_format": data_format, "padding": self.pick("SAME", "SAME", "VALID")}
        attrs["strides"] = spread(self.sizes(rank, 1, 1, 1, 2, 3))
        attrs["dilations"] = spread(self.sizes(rank, 1, 1, 1, 1, 2, 3))
        if rank == 2 and self.random.random() < 0.2:
            pads = spread([self.sizes(2, 0, 1, 2, 3) for _ in window], [0, 0])
            attrs |= {"padding": "EXPLICIT", "explicit_paddings": np.ravel(pads).tolist()}
        if rank == 2 and self.random.random() < 0.35:
            filters = self.weights(*window, channels, self.pick(1, 1, 1, 2), scale=math.prod(window) ** -0.5)
            return self.finished(self.op("DepthwiseConv2dNative", x, filters, **attrs), data_format)
        groups = self.pick(1, 1, 1, 2) if channels % 2 == 0 else 1
        shape = (*window, channels // groups, groups * self.pick(*CHANNELS))
        filters = self.weights(*shape, scale=math.prod(shape[:-1]) ** -0.5)
        return self.finished(self.op(f"Conv{rank}D", x, filters, **attrs), data_format)

    def transposed_convolution(self, x):
        batch, *sizes, channels = self.shape(x)
        strides, shape = self.sizes(2, 1, 2, 3), (*self.sizes(2, 1, 2, 3, 4), self.pick(*CHANNELS), channels)
        wanted = [batch, *(size * stride for size, stride in zip(sizes, strides, strict=False)), shape[2]]
        filters = self.weights(*shape, scale=(4 * channels) ** -0.5)
        return self.finished(
            self.op("Conv2DBackpropInput", wanted, filters, x, strides=[1, *strides, 1], padding="SAME")
        )

    def finished(self, y, data_format="NHWC"):
        """With some of the steps that can be fused."""
        is_first = data_format.startswith("NC")
        if self.pick(0, 1, 1):
            bias = self.weights(self.shape(y)[1 if is_first else -1])
            y = self.op("BiasAdd", y, bias, data_format="NCHW" if is_first else "NHWC")
        if self.pick(0, 0, 1):
            y = self.op("AddV2", y, self.twin(y))
        return self.activation(y) if self.pick(0, 1, 1) else y

    def twin(self, x):
        others = [name for name in self.values if self.shape(name) == self.shape(x)]
        return self.pick(*others, self.weights(*self.shape(x)))

    def pool(self, x):
        data_format, _, rank, spread = self.image(x)
        if rank == 2 and self.pick(0, 0, 1):
            x = self.op("Pad", x, spread([self.sizes(2, 0, 1, 2) for _ in range(2)], [0, 0]))
        attrs = {"ksize": spread(self.sizes(rank, 1, 2, 3, 5)), "strides": spread(self.sizes(rank, 1, 2, 3))}
        op = self.pick("MaxPool", "AvgPool") + ("3D" if rank == 3 else "")
        return self.op(op, x, padding=self.pick("SAME", "VALID"), data_format=data_format, **attrs)

    def excitation(self, x):
        mean = self.op("Mean", x, self.pick([1, 2], [1, 2], [3, 2]), keep_dims=True)
        return self.op("Mul", x, self.op("Sigmoid", mean))

    def batch_norm(self, x):
        data_format, channels, _, _ = self.image(x)
        statistics = *(self.weights(channels) for _ in range(3)), abs(self.numbers(channels)) + 0.5
        y = self.op("FusedBatchNormV3", x, *statistics, is_training=False, data_format=data_format)
        return self.activation(y) if self.pick(0, 1) else y

    def scale_and_shift(self, x):
        channels = self.shape(x)[-1]
        y = self.op("AddV2", self.op("Mul", x, self.weights(channels)), self.weights(channels))
        return self.activation(y)

    def activation(self, x):
        op = self.pick("Relu", "Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid", "Neg", None, None)
        return self.op(op, x) if op else self.pick(self.gelu, self.tanh_gelu, self.swish, self.hard_swish)(x)

    def gelu(self, x):
        return self.erfc_gelu(x) if self.pick(0, 1) else self.erf_gelu(x)

    def erfc_gelu(self, x):
        return self.op("Mul", self.op("Mul", 0.5, x), self.op("Erfc", self.op("Mul", self.op("Neg", x), 0.5**0.5)))

    def erf_gelu(self, x):
        erf = self.op("Erf", self.op("RealDiv", x, 2**0.5))
        return self.op("Mul", x, self.op("Mul", self.op("AddV2", 1.0, erf), 0.5))

    def tanh_gelu(self, x):
        inner = self.op("AddV2", x, self.op("Mul", 0.044715, self.op("Pow", x, 3.0)))
        tanh = self.op("Tanh", self.op("Mul", inner, (2 / math.pi) ** 0.5))
        return self.op("Mul", self.op("Mul", x, 0.5), self.op("AddV2", tanh, 1.0))

    def swish(self, x):
        return self.op("Mul", self.op("Sigmoid", x), x)

    def hard_swish(self, x):
        return self.op("Mul", x, self.op("RealDiv", self.op("Relu6", self.op("AddV2", x, 3.0)), 6.0))

    def layer_norm(self, x):
        mean = self.op("Mean", x, [-1], keep_dims=True)
        variance = self.op("Mean", self.op("SquaredDifference", x, mean), [-1], keep_dims=True)
        scale = self.op("Mul", self.op("Rsqrt", self.op("AddV2", variance, 0.01)), self.numbers(self.shape(x)[-1]))
        offset = self.op("Sub", self.numbers(self.shape(x)[-1]), self.op("Mul", mean, scale))
        return self.op("AddV2", self.op("Mul", x, scale), offset)

    def arithmetic(self, x):
        shape = [size if self.pick(0, 1) else 1 for size in self.shape(x)][self.pick(0, 0, 1, -1) :]
        operands = x, self.pick(self.twin(x), self.weights(*shape))
        return self.op(self.pick("AddV2", "Mul", "Sub"), *operands[:: self.pick(1, -1)])

    def dense(self, x):
        inner, outer, flipped = self.shape(x)[-1], self.pick(*CHANNELS, 300), self.pick(False, True)
        weights = self.weights(*(inner, outer)[:: -1 if flipped else 1], scale=inner**-0.5)
        if len(self.shape(x)) == 2:
            return self.finished(self.op("MatMul", x, weights, transpose_b=flipped))
        return self.finished(self.op("BatchMatMulV2", x, weights, adj_y=flipped))

    def attention(self, x):
        if len(self.shape(x)) == 4 and self.pick(0, 1):
            scores = self.op("Softmax", self.op("Einsum", [x, self.op("Tanh", x)], equation="btnh,bsnh->bnts"))
            return self.op("Einsum", [scores, x], equation="bnts,bsnh->btnh")
        flipped = self.pick(False, True)
        scores = self.op("BatchMatMulV2", self.op("Tanh", x), x, adj_x=flipped, adj_y=not flipped)
        return self.op(self.pick("Softmax", "LogSoftmax"), self.op("Mul", scores, 0.125))

    def rearranged(self, x):
        shape = self.shape(x)
        if self.pick(0, 1):
            return self.op("Transpose", x, self.random.permutation(len(shape)).tolist())
        batch = self.op("StridedSlice", self.op("Shape", x), [0], [1], [1], shrink_axis_mask=1)
        rest = self.pick([-1], [-1, shape[-1]], [1, -1, shape[-1]])
        return self.op("Reshape", x, self.op("Pack", [batch, *rest]))

    def joined(self, x):
        return self.op("ConcatV2", [x, self.twin(x), x][: self.pick(2, 3)], self.pick(-1, -1, 0, 1))

    def foreign(self, x):
        return self.op("Sin", x)


def random_network(seed, batch=None):
    """A graph and its feeds."""
    net = Network(seed)
    sizes = net.sizes(2, 1, 3, 7, 8, 14, 19, 30) if net.pick(0, 1, 1, 1, 1, 1) else net.sizes(3, 2, 5, 8)
    tensors = [net.fed(net.numbers(batch or net.pick(1, 1, 2, 3), *sizes, net.pick(*CHANNELS)))]
    layers = [net.convolution] * 6 + [net.pool, net.arithmetic, net.dense] * 2
    layers += [net.transposed_convolution, net.excitation, net.batch_norm, net.activation, net.layer_norm]
    layers += [net.attention, net.rearranged, net.joined, net.foreign, net.scale_and_shift]
    for _ in range(7):
        with contextlib.suppress(gd.GraphError):
            tensors.append(net.pick(*layers)(net.pick(*tensors[-1:] * 3, net.pick(*tensors))))
    outputs = dict.fromkeys([tensors[-1], net.pick(*tensors)])
    return gd.passes.prune(net.build.graph(list(net.feeds), list(outputs))), net.feeds
