"""Pooling and morphological dilation."""

import itertools

import numpy as np
from cases._signals import FLOATS, Signals, output_sizes, unshaped
from recording import op

make = Signals(2)
GEOMETRIES = list(itertools.product([((2, 3), (1, 2)), ((3, 3), (2, 2)), ((1, 1), (3, 3))], ["SAME", "VALID"]))
PAIRS = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}


def cases():
    for family in (two_dimensions, three_dimensions, edges, dilation):
        yield from family()


def two_dimensions():
    for ((window, steps), padding), dtype in zip(GEOMETRIES, itertools.cycle(FLOATS)):
        ksize, strides = [1, *window, 1], [1, *steps, 1]
        attrs = {"ksize": ksize, "strides": strides, "padding": padding}
        x = make(2, 6, 5, 2, dtype=dtype)
        flow = make(2, *output_sizes([6, 5], window, steps, padding), 2, dtype=dtype)
        yield op("MaxPool", x, **attrs)
        yield op("MaxPool", make(1, 6, 5, 2, dtype=make.pick("uint8", "int8", "int64", "uint16")), **attrs)
        yield op("AvgPool", x, **attrs)
        yield op("AvgPoolGrad", list(x.shape), flow, **attrs)
        yield op("MaxPoolV2", x, ksize, strides, padding=padding)
        yield op("MaxPoolGrad", x, flow, flow, **attrs)
        yield op("MaxPoolGradV2", x, flow, flow, ksize, strides, padding=padding)
        for with_batch in False, True:
            yield op("MaxPoolWithArgmax", x, **attrs, include_batch_in_index=with_batch)
            argmax = make.rng.integers(0, 60, flow.shape) + 60 * with_batch * np.arange(2).reshape(2, 1, 1, 1)
            yield op("MaxPoolGradWithArgmax", x, flow, argmax, **attrs, include_batch_in_index=with_batch)
    x = make(1, 4, 4, 2)
    pooled = x.reshape(1, 2, 2, 2, 2, 2).max(axis=(2, 4))
    yield op("MaxPoolGradGrad", x, pooled, make(1, 4, 4, 2), **PAIRS)
    yield op("MaxPoolGradGrad", x, pooled + 1, make(1, 4, 4, 2), **PAIRS)
    yield op("MaxPoolGradGradV2", x, pooled, make(1, 4, 4, 2), [1, 2, 2, 1], [1, 2, 2, 1], padding="VALID")
    for pads in [1, 0, 0, 1], [1, 1, 1, 1], [2, 0, 0, 0]:
        attrs = {**PAIRS, "padding": "EXPLICIT", "explicit_paddings": [0, 0, *pads, 0, 0]}
        flow = make(1, (4 + sum(pads[:2])) // 2, (4 + sum(pads[2:])) // 2, 2)
        yield op("MaxPool", x, **attrs)
        yield op("MaxPoolGrad", x, flow, flow, **attrs)


def three_dimensions():
    for (window, steps), padding in GEOMETRIES:
        attrs = {"ksize": [1, 2, *window, 1], "strides": [1, 1, *steps, 1], "padding": padding}
        x = make(1, 3, 6, 5, 2)
        flow = make(1, *output_sizes([3, 6, 5], [2, *window], [1, *steps], padding), 2)
        yield op("MaxPool3D", x, **attrs)
        yield op("AvgPool3D", x, **attrs)
        yield op("AvgPool3DGrad", list(x.shape), flow, **attrs)
        yield op("MaxPool3DGrad", x.round(), flow.round(), flow, **attrs)
    attrs = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 2, 2, 1], "padding": "VALID"}
    for x in make(1, 2, 4, 4, 2), make(1, 2, 4, 4, 2).round():
        pooled = x.reshape(1, 1, 2, 2, 2, 2, 2, 2).max(axis=(2, 4, 6))
        yield op("MaxPool3DGrad", x, pooled, make(*pooled.shape), **attrs)
        yield op("MaxPool3DGradGrad", x, pooled, make(*x.shape), **attrs)


def edges():
    for name in "MaxPool", "AvgPool", "MaxPoolWithArgmax":
        yield op(name, make.special(1, 6, 6, 1), **PAIRS)
        yield op(name, make.special(1, 4, 4, 16), **PAIRS)
        yield op(name, np.full((1, 2, 2, 1), -np.inf, np.float32), **PAIRS)
        for shape in (0, 4, 4, 2), (1, 0, 4, 2), (1, 4, 4, 0), (4, 4, 2):
            yield op(name, make(*shape), **PAIRS)
        for ksize in [1, 9, 9, 1], [1, 0, 1, 1], [1, 4, 4, 1]:
            yield op(name, make(1, 3, 3, 1), **{**PAIRS, "ksize": ksize})
            yield unshaped(op(name, make(1, 3, 3, 1), **{**PAIRS, "ksize": ksize, "padding": "VALID"}))
    yield op("MaxPool", make(1, 2, 2, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="SAME")
    yield op("MaxPoolGrad", make.special(1, 6, 6, 2), make(1, 3, 3, 2), make(1, 3, 3, 2), **PAIRS)
    yield op("MaxPoolGrad", make(1, 4, 4, 1), make(1, 2, 2, 1), make(1, 3, 2, 1), **PAIRS)
    yield op("MaxPoolV2", make(1, 4, 4, 1), [2, 2], [1, 1, 1, 1], padding="SAME")


def dilation():
    for ((window, steps), padding), dtype in zip(
        GEOMETRIES, ["float32", "int32", "uint8", "float16", "float64", "int8"], strict=True
    ):
        attrs = {"strides": [1, *steps, 1], "rates": [1, 2, 1, 1], "padding": padding}
        x, filters = make(2, 6, 5, 2, dtype=dtype), make(*window, 2, dtype=dtype)
        flow = make(2, *output_sizes([6, 5], [2 * window[0] - 1, window[1]], steps, padding), 2, dtype=dtype)
        yield op("Dilation2D", x, filters, **attrs)
        yield op("Dilation2DBackpropInput", x, filters, flow, **attrs)
        yield op("Dilation2DBackpropFilter", x, filters, flow, **attrs)
    attrs = {"strides": [1] * 4, "rates": [1] * 4, "padding": "SAME"}
    yield op("Dilation2D", make.special(1, 5, 5, 2), make(2, 2, 2), **attrs)
    yield op("Dilation2D", make(1, 5, 5, 2), make(2, 2, 3), **attrs)
