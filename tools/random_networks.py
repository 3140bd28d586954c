"""Small image networks with odd sizes, shared tensors and several outputs, on which to try a target."""

import contextlib

import numpy as np

import graphdef as gd

UNARY = (
    "Relu Relu6 Elu Selu Sigmoid Tanh Abs Neg Square Softplus Softsign Erf Erfc Sin Cos Atan Identity LeakyRelu Softmax"
)
BINARY = "Add AddV2 Sub Mul Maximum Minimum SquaredDifference"


class Network:
    def __init__(self, seed):
        self.random, self.build = np.random.default_rng(seed), gd.Builder()
        self.op = self.build.op
        self.batch = self.pick(1, 2, None)
        self.tensors = [self.input() for _ in range(self.pick(1, 1, 1, 2))]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def weights(self, *shape):
        values = self.random.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))
        return (np.full(shape, 0.5) if self.random.random() < 0.1 else values).astype(np.float32)

    def shape(self, x):
        return gd.infer_shapes(self.build.graph())[x].shape

    def input(self):
        side = self.between(4, 11)
        image = (side, self.pick(side, self.between(3, 11)), self.pick(1, 3, 4, 8, side))
        x = self.build.placeholder("x", "float32", (self.batch, *self.pick(image, image, image, image, (24,), (4, 6))))
        return self.op("Transpose", x, [0, 2, 3, 1]) if len(self.shape(x)) == 4 and self.random.random() < 0.1 else x

    def window(self, explicit=True):
        stride = self.pick(1, 1, 2, 3)
        attrs = {"strides": [1, stride, stride, 1], "padding": self.pick("SAME", "SAME", "VALID")}
        if explicit and self.random.random() < 0.15:
            attrs |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *self.random.integers(0, 2, 4).tolist(), 0, 0]}
        return attrs

    def kernel(self):
        size = self.between(1, 4)
        return size, self.pick(size, size, self.between(1, 3))

    def alike(self, x):
        facts = gd.infer_shapes(self.build.graph())
        return self.pick(*(other for other in self.tensors if facts[other].shape == facts[x].shape))

    def any_unary(self, x, dims):
        return self.op(self.pick(*UNARY.split()), x)

    def any_positive(self, x, dims):
        positive = self.op("AddV2", self.op("Abs", x), 0.5)
        if self.pick(0, 1):
            return self.op("RealDiv", self.pick(2.0, x), positive)
        return self.op(self.pick("Sqrt", "Rsqrt", "Log", "Reciprocal"), positive)

    def any_constant(self, x, dims):
        shape = self.pick((), (1,), dims[-1:], dims[-1:], (1,) * (len(dims) - 1) + dims[-1:], dims[1:])
        operands = [x, self.build.const(self.weights(*shape))][:: self.pick(1, -1)]
        return self.op(self.pick(*BINARY.split()), *operands)

    def any_bias(self, x, dims):
        return self.op("BiasAdd", x, self.weights(dims[-1]))

    def any_pair(self, x, dims):
        return self.op(
            self.pick("Add", "AddV2", "AddV2", "Sub", "Mul", "AddN"), *[x, self.alike(x)][:: self.pick(1, -1)]
        )

    def any_clip(self, x, dims):
        return self.op("ClipByValue", x, -0.3, 0.7)

    def any_concat(self, x, dims):
        parts = [x, self.alike(x), self.op("Tanh", x)][self.pick(0, 1) :]
        return self.op("ConcatV2", parts, self.pick(-1, -1, self.between(0 if self.batch else 1, len(dims) - 1)))

    def any_split(self, x, dims):
        return self.pick(*self.build.outputs(self.op("Split", self.between(1, len(dims) - 1), x, num_split=2)))

    def any_slice(self, x, dims):
        starts = [0, *(self.between(0, size // 2) for size in dims[1:])]
        if self.pick(0, 1):
            return self.op("Slice", x, starts, [-1, *(self.pick(-1, (size + 1) // 2) for size in dims[1:])])
        return self.op("StridedSlice", x, starts, [-1] * len(dims), [1] * len(dims), end_mask=self.pick(1, 9, 15))

    def any_pad(self, x, dims):
        margins = self.random.integers(0, 3, (len(dims), self.pick(1, 2))).repeat(2, 1)[:, 1:3][:, [0, -1]]
        margins[[0, self.pick(0, -1, -1)]] = 0
        return self.pick(lambda: self.op("Pad", x, margins), lambda: self.op("MirrorPad", x, margins, mode="REFLECT"))()

    def any_reshape(self, x, dims):
        size = int(np.prod(dims[1:]))
        shapes = [size], [size], [size // dims[-1], dims[-1]], [2, size // 4, 2], [1, 1, size], [*dims[:0:-1]]
        return self.op("Reshape", x, [-1, *self.pick(*shapes, [1, size // 2, 2], [size, 1, 1])])

    def any_transpose(self, x, dims):
        return self.op("Transpose", x, [0, 3, 1, 2] if len(dims) == 4 else [0, *range(len(dims) - 1, 0, -1)])

    def any_dense(self, x, dims):
        flipped, units = self.pick(False, False, True), self.between(2, 8)
        matrix = self.weights(dims[-1], units)
        op, flag = ("MatMul", "transpose_b") if len(dims) == 2 else ("BatchMatMulV2", "adj_y")
        return self.op(op, x, matrix.T if flipped else matrix, **{flag: flipped})

    def any_centring(self, x, dims):
        return self.op("Sub", x, self.op("Mean", x, -1, keep_dims=True))

    def image_conv(self, x, dims):
        depth, attrs = self.pick(dims[3], dims[3], dims[3], max(dims[3] // 2, 1)), self.window()
        if attrs["strides"][1] == 1 and self.pick(0, 0, 1):
            attrs["dilations"] = [1, 2, self.pick(1, 2, 3), 1]
        if self.pick(0, 0, 1):
            return self.op(
                "DepthwiseConv2dNative", x, self.weights(*self.kernel(), dims[3], self.pick(1, 1, 2)), **attrs
            )
        return self.op("Conv2D", x, self.weights(*self.kernel(), depth, self.pick(dims[3], 2, 4, 8)), **attrs)

    def image_block(self, x, dims):
        y = self.op("Conv2D", x, self.weights(*self.kernel(), dims[3], dims[3]), strides=[1] * 4, padding="SAME")
        self.tensors.append(y)
        y = self.pick(self.any_bias, self.image_norm, self.any_constant, self.any_unary)(y, dims)
        self.tensors.append(y)
        return self.any_unary(self.any_pair(y, dims), dims)

    def image_transposed(self, x, dims):
        kernel, attrs = self.kernel(), self.window(explicit=False)
        stride = attrs["strides"][1]
        extra = [max(size - stride, 0) * (attrs["padding"] == "VALID") for size in kernel]
        sizes = [size * stride + more for size, more in zip(dims[1:3], extra, strict=True)]
        batch = [self.batch] if self.batch else self.op("Slice", self.op("Shape", x), [0], [1])
        shape = [self.batch, *sizes, 3] if self.batch else self.op("ConcatV2", [batch, [*sizes, 3]], 0)
        return self.op("Conv2DBackpropInput", shape, self.weights(*kernel, 3, dims[3]), x, **attrs)

    def image_pool(self, x, dims):
        op = self.pick("MaxPool", "AvgPool")
        return self.op(op, x, ksize=[1, *(size + 1 for size in self.kernel()), 1], **self.window(op == "MaxPool"))

    def image_norm(self, x, dims):
        statistics = [self.weights(dims[3]) for _ in range(3)] + [np.abs(self.weights(dims[3])) + 0.1]
        return self.op("FusedBatchNorm", x, *statistics, is_training=False, epsilon=0.01)

    def image_local_norm(self, x, dims):
        return self.op("LRN", x, depth_radius=self.between(1, 2), alpha=0.3, beta=0.7, bias=2.0)

    def image_reduce(self, x, dims):
        return self.op(self.pick("Mean", "Sum", "Max"), x, [1, 2], keep_dims=self.pick(True, False))

    def image_gate(self, x, dims):
        gate = self.op("Sigmoid", self.op("Mean", x, [1, 2], keep_dims=True))
        return self.op(self.pick("Mul", "Mul", "AddV2", "Sub"), *[x, gate][:: self.pick(1, -1)])

    def image_resize(self, x, dims):
        sizes = self.pick([dims[1] * 2, dims[2] * 2], [self.between(1, 12), self.between(1, 12)])
        mode = self.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        return self.op(self.pick("ResizeBilinear", "ResizeNearestNeighbor"), x, sizes, **mode)

    def image_shuffle(self, x, dims):
        return self.op(self.pick("DepthToSpace", "SpaceToDepth"), x, block_size=2)

    def grow(self):
        """Add a layer, unless the one that is drawn does not fit."""
        x = self.pick(self.tensors[-1], self.tensors[-1], self.tensors[-1], self.pick(*self.tensors))
        dims, count = self.shape(x), len(self.tensors)
        kinds = ("any_", "image_") if len(dims) == 4 else "any_"
        layer = self.pick(
            *(name for name in [*dir(self), *["image_conv", "image_block"] * 2] if name.startswith(kinds))
        )
        with contextlib.suppress(gd.GraphError):
            y = getattr(self, layer)(x, dims)
            graph = gd.passes.prune(self.build.graph(outputs=[y]))
            shapes = {name: [size or 2 for size in self.shape(name)] for name in graph.inputs}
            result = gd.run(
                graph, {name: np.ones(shape, np.float32) for name, shape in shapes.items()}, backend="reference"
            )[y]
            if (
                0 < result.size < 10_000
                and self.shape(y)[1:] == result.shape[1:]
                and len(result) % (self.batch or 2) == 0
            ):
                self.tensors.append(y)
                return
        del self.tensors[count:]


def random_network(seed):
    network = Network(seed)
    for _ in range(network.between(2, 8)):
        network.grow()
    if len(network.shape(network.tensors[-1])) == 2 and network.pick(0, 0, 1):
        network.tensors.append(
            network.op("ArgMax", network.any_dense(network.tensors[-1], network.shape(network.tensors[-1])), -1)
        )
    outputs = [network.tensors[-1], *[network.pick(*network.tensors[1:] or network.tensors)] * network.pick(0, 0, 1)]
    return gd.passes.prune(network.build.graph(outputs=outputs))
