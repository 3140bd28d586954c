"""Biases, activations, softmax, losses and data formats."""

import itertools

import numpy as np
from cases._signals import FLOATS, SPECIAL, Signals, unshaped
from recording import op

make = Signals(3)


def cases():
    for family in (activations, biases, softmax, data_formats):
        yield from family()


def activations():
    for name in "Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign":
        integers = ["int8", "uint8", "int64"] if name.startswith("Relu") else []
        for dtype in *FLOATS, *integers:
            yield op(name, make(7, dtype=dtype))
            yield op(f"{name}Grad", make(7, dtype=dtype), make(7, dtype=dtype))
        for x in SPECIAL, SPECIAL.astype(np.float64), make(), make(0, 2):
            yield op(name, x)
            yield op(f"{name}Grad", np.ones_like(x), x)
            yield op(f"{name}Grad", x, -np.ones_like(x))
        yield op(f"{name}Grad", make(2, 3), make(3))
    for alpha in 0.0, -1.5, 3.0:
        yield op("LeakyRelu", SPECIAL, alpha=alpha)
        yield op("LeakyReluGrad", make(13), SPECIAL, alpha=alpha)


def biases():
    for shape, data_format in itertools.product(
        [(3,), (2, 3), (2, 3, 3), (1, 3, 2, 1, 3), (0, 3, 3)], ["NHWC", "NCHW"]
    ):
        yield unshaped(op("BiasAdd", make(*shape), make(3), data_format=data_format))
        yield unshaped(op("BiasAddGrad", make(*shape), data_format=data_format))
    for dtype in *FLOATS, "uint8", "int16", "complex64":
        yield op("BiasAdd", make(2, 3, dtype=dtype), make(3, dtype=dtype))
        yield op("BiasAddV1", make(2, 3, dtype=dtype), make(3, dtype=dtype))
        yield op("BiasAddGrad", make(40, 3, dtype=dtype))
    yield op("BiasAdd", make(2, 3), make(1))
    yield op("BiasAdd", make(2, 3), make(1, 3))


def softmax():
    extremes = np.array([[np.inf, 0], [-np.inf, 0], [-np.inf, -np.inf], [np.nan, 0], [1e30, -1e30]], np.float32)
    inputs = [*(make(2, 5, dtype=dtype) for dtype in FLOATS), extremes, make(), make(3), make(2, 0), make(0, 2)]
    for x in *inputs, make(2, 1, 3):
        yield op("Softmax", x)
        yield op("LogSoftmax", x)
        yield op("L2Loss", x)
        yield op("SoftmaxCrossEntropyWithLogits", x, make.unit(*x.shape, dtype=x.dtype))
        yield op("SparseSoftmaxCrossEntropyWithLogits", x, np.ones(x.shape[:1], make.pick(np.int32, np.int64)))
    for shape in (1, 5), (2, 1), (5,), (3, 5):
        yield op("SoftmaxCrossEntropyWithLogits", make(2, 5), make.unit(*shape))
        yield op("SoftmaxCrossEntropyWithLogits", make(*shape), make.unit(2, 5))
    yield op("SparseSoftmaxCrossEntropyWithLogits", make(2, 5), np.array([0, -1]))


def data_formats():
    for source, target in ("NHWC", "NCHW"), ("NCHW", "HWNC"), ("NHWC", "NWHC"), ("NDHWC", "NCDHW"), ("NHWC", "NCHH"):
        attrs = {"src_format": source, "dst_format": target}
        yield op("DataFormatDimMap", np.arange(-4, 4).reshape(2, 4), **attrs)
        yield op("DataFormatDimMap", np.int32(1), **attrs)
        for shape in (2,), (3,), (4,), (5,), (2, 2), (4, 2), (5, 2), (4, 3), ():
            yield op("DataFormatVecPermute", make(*shape, dtype="int32"), **attrs)
