"""Convolutions, their gradients, and patches."""

import itertools

import numpy as np
from cases._signals import FLOATS, Signals, ancient, output_sizes, unshaped
from recording import op

make = Signals(1)
PLAIN = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def cases():
    for family in (two_dimensions, three_dimensions, general, edges, errors, patches):
        yield from family()


def two_dimensions():
    geometries = itertools.product([(1, 1), (2, 2), (3, 1)], ["SAME", "VALID", "EXPLICIT"], [(1, 1), (2, 1)])
    for (strides, padding, dilations), dtype in zip(geometries, itertools.cycle([*FLOATS, "float32"])):
        attrs = {"strides": [1, *strides, 1], "padding": padding, "dilations": [1, *dilations, 1]}
        sizes = [6, 5]
        if padding == "EXPLICIT":
            attrs["explicit_paddings"], sizes = [0, 0, 1, 2, 0, 3, 0, 0], [9, 8]
        out = output_sizes(sizes, [dilations[0] + 1, 3], strides, padding)
        x, filters, flow = (make(*shape, dtype=dtype) for shape in ((2, 6, 5, 2), (2, 3, 2, 2), (2, *out, 2)))
        yield op("Conv2D", x, filters, **attrs)
        yield op("Conv2D", make(1, 6, 5, 4), make(2, 3, make.pick(1, 2), 8), **attrs)
        if dilations != (1, 1):
            continue  # TensorFlow has none of the rest on the CPU.
        yield op("Conv2DBackpropInput", list(x.shape), filters, flow, **attrs)
        yield op("Conv2DBackpropFilter", x, list(filters.shape), flow, **attrs)
        if strides[0] == strides[1]:
            flow = make(2, *out, 4, dtype=dtype)
            yield op("DepthwiseConv2dNative", x, filters, **attrs)
            yield op("DepthwiseConv2dNativeBackpropInput", list(x.shape), filters, flow, **attrs)
            yield op("DepthwiseConv2dNativeBackpropFilter", x, list(filters.shape), flow, **attrs)
    yield op("Conv2DBackpropInput", [4, 4], make(2, 2, 2, 3), make(1, 3, 3, 3), **PLAIN)
    yield op("Conv2D", make(1, 4, 4, 2, dtype="int32"), make(2, 2, 2, 3, dtype="int32"), **PLAIN)
    yield op("Conv2DBackpropInput", [4, 4], make(2, 2, 2, 3, dtype="int32"), make(1, 3, 3, 3, dtype="int32"), **PLAIN)


def three_dimensions():
    for strides, padding in itertools.product([(1, 1, 1), (2, 1, 3), (4, 3, 5)], ["SAME", "VALID"]):
        attrs = {"strides": [1, *strides, 1], "padding": padding}
        x, filters = make(1, 4, 3, 5, 2), make(2, 3, 2, 2, 3)
        flow = make(1, *output_sizes([4, 3, 5], [2, 3, 2], strides, padding), 3)
        yield op("Conv3D", x, filters, **attrs)
        yield ancient(op("Conv3DBackpropInput", x, filters, flow, **attrs))
        yield ancient(op("Conv3DBackpropFilter", x, filters, flow, **attrs))
        yield op("Conv3DBackpropInputV2", np.array(x.shape, np.int64), filters, flow, **attrs)
        yield op("Conv3DBackpropFilterV2", x, list(filters.shape), flow, **attrs)


def general():
    for axes, batch, padding in itertools.product([1, 2, 3], [(2,), (2, 1)], ["SAME", "VALID"]):
        x, filters = make(*batch, *[4] * axes, 2), make(*[2] * axes, 2, 3)
        yield op("Conv", x, filters, strides=[1, *[2] * axes, 1], padding=padding, batch_dims=len(batch))
    yield op("Conv", make(1, 4, 4, 4), make(2, 2, 2, 4), **PLAIN, groups=3)
    yield op("Conv", make(1, 4, 4, 2), make(2, 2, 2, 4), **PLAIN, dilations=[1, 2, 1, 1])
    yield op("Conv", make(4, 2), make(2, 2), strides=[1, 1], padding="SAME")


def edges():
    shapes = [
        ((0, 4, 4, 2), (2, 2, 2, 3)),
        ((1, 0, 4, 2), (1, 1, 2, 3)),
        ((1, 4, 4, 0), (2, 2, 0, 3)),
        ((1, 4, 4, 2), (2, 2, 2, 0)),
        ((1, 4, 4, 2), (0, 2, 2, 3)),
        ((1, 2, 2, 2), (3, 3, 2, 1)),
        ((1, 2, 2, 2), (5, 5, 2, 1)),
    ]
    for (shape, filter_shape), name in itertools.product(shapes, ["Conv2D", "DepthwiseConv2dNative"]):
        for padding in "SAME", "VALID":
            yield unshaped(op(name, make(*shape), make(*filter_shape), strides=[1, 1, 1, 1], padding=padding))
    for name in "Conv2D", "DepthwiseConv2dNative":
        yield op(name, make.special(1, 5, 5, 2), make(2, 2, 2, 2), strides=[1, 1, 1, 1], padding="SAME")
        yield op(name, make(1, 3, 3, 1), np.full((3, 3, 1, 1), np.inf, np.float32), strides=[1] * 4, padding="SAME")
    yield op("Conv2DBackpropFilter", make(0, 4, 4, 2), [2, 2, 2, 3], make(0, 3, 3, 3), **PLAIN)
    yield op("Conv2DBackpropInput", [0, 4, 4, 2], make(2, 2, 2, 3), make(0, 3, 3, 3), **PLAIN)


def errors():
    x, filters = make(1, 4, 4, 2), make(2, 2, 2, 3)
    for wrong in (
        {"strides": [1, 1, 1]},
        {"strides": [1, 0, 1, 1]},
        {"dilations": [1, 0, 1, 1]},
        {"explicit_paddings": [0] * 8},
        {"padding": "EXPLICIT"},
        {"padding": "EXPLICIT", "explicit_paddings": [1, 0, 0, 0, 0, 0, 0, 0]},
        {"padding": "EXPLICIT", "explicit_paddings": [0, 0, -1, 0, 0, 0, 0, 0]},
    ):
        yield op("Conv2D", x, filters, **{**PLAIN, **wrong})
    yield op("Conv2D", make(1, 4, 4, 4), filters, **PLAIN)
    yield op("Conv2D", x[0], filters, **PLAIN)
    yield op("Conv2DBackpropInput", [1, 5, 5, 2], filters, make(1, 3, 3, 3), **PLAIN)
    yield op("Conv2DBackpropInput", [1, -4, 4, 2], filters, make(1, 3, 3, 3), **PLAIN)
    yield op("Conv2DBackpropFilter", x, [2, 2, 2, 4], make(1, 3, 3, 3), **PLAIN)


def patches():
    for dtype, padding in itertools.product(["uint8", "int64", "bfloat16", "float64"], ["SAME", "VALID"]):
        attrs = {"ksizes": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "rates": [1, 2, 1, 1], "padding": padding}
        yield op("ExtractImagePatches", make(2, 5, 4, 2, dtype=dtype), **attrs)
        attrs = {"ksizes": [1, 2, 1, 3, 1], "strides": [1, 2, 3, 1, 1], "padding": padding}
        yield op("ExtractVolumePatches", make(1, 3, 6, 4, 2, dtype=dtype), **attrs)
    yield op("ExtractImagePatches", make(0, 5, 4, 2), ksizes=[1, 2, 2, 1], rates=[1] * 4, **PLAIN)
    yield op(
        "ExtractImagePatches", make(1, 6, 6, 1), ksizes=[1] * 4, strides=[1, 3, 3, 1], rates=[1] * 4, padding="SAME"
    )
