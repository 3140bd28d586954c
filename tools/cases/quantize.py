"""Quantised tensors, and floats that are rounded as if they were."""

import itertools

import numpy as np
from cases._signals import Signals, ancient
from recording import Fed, op

from graphdef.ir import DType

make = Signals(7)
TYPES = ("quint8", "qint8", "quint16", "qint16", "qint32")
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")


def codes(*shape, dtype="quint8"):
    limits = np.iinfo(DType.of(dtype).numpy)
    return Fed(make.rng.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True), dtype)


def ends():
    """A range that holds zero, with ends that are not round."""
    return np.float32(-make.rng.uniform(0, 3) * make.pick(0, 1, 1)), np.float32(make.rng.uniform(0.1, 9))


def cases():
    for family in (conversions, requantisation, products, sums, others, fake, round_trips):
        yield from family()


def conversions():
    for dtype, mode in itertools.product(TYPES, MODES):
        for low, high in ends(), (-1.0, 1.0), (0.5, 1.5), (0.0, 0.0):
            attrs = {"mode": mode, "narrow_range": make.pick(True, False)}
            yield op("QuantizeV2", make(24), low, high, T=dtype, **attrs)
            yield op("Dequantize", codes(12, dtype=dtype), low, high, **attrs)
        if mode == "MIN_FIRST":
            continue
        lows, highs = -make.unit(3), make.unit(3)
        yield op("QuantizeV2", make(2, 3, 2), lows, highs, T=dtype, mode=mode, axis=1)
        yield op("Dequantize", codes(2, 3, 2, dtype=dtype), lows, highs, mode=mode, axis=1)
    halves = np.arange(-4, 4, 0.5, np.float32)
    for mode, round_mode in itertools.product(MODES, ["HALF_TO_EVEN", "HALF_AWAY_FROM_ZERO"]):
        yield op("QuantizeV2", halves, -128.0, 127.0, T="qint8", mode=mode, round_mode=round_mode)
    yield op("QuantizeV2", make(), 0.0, 0.001, T="quint8", ensure_minimum_range=0.5)
    yield op("QuantizeV2", make(3), 1.0, -1.0, T="quint8")
    yield op("QuantizeV2", make(3), make.unit(1) - 1, make.unit(1), T="quint8")
    yield op("QuantizeV2", make(3), -make.unit(2), make.unit(2), T="quint8", axis=0)
    yield op("Dequantize", codes(5), *ends(), dtype="bfloat16")
    yield op("Dequantize", codes(5), *ends(), dtype="bfloat16", mode="SCALED")


def requantisation():
    for _ in range(8):
        wide, (low, high) = codes(24, dtype="qint32"), ends()
        yield op("RequantizationRange", wide, low, high)
        yield op("Requantize", wide, low, high, *ends(), out_type="quint8")
        yield op("QuantizeDownAndShrinkRange", wide, low, high, out_type="quint8")
    yield op("RequantizationRange", Fed([5, 900], "qint32"), -1e6, 1e6)
    for low, high in (0.0, 0.0), (1.0, 2.0), (-1.0, -2.0):
        yield op("Requantize", codes(4, dtype="qint32"), -3.0, 3.0, low, high, out_type="quint8")


def products():
    for window, stride, padding in itertools.product([1, 2, 3], [1, 2, 4], ["SAME", "VALID"]):
        attrs = {"strides": [1, stride, stride, 1], "padding": padding}
        yield op("QuantizedConv2D", codes(1, 8, 5, 2), codes(window, window, 2, 2), *ends(), *ends(), **attrs)
    yield op(
        "QuantizedConv2D", codes(1, 3, 3, 1), codes(3, 3, 1, 1), 0.5, 2.0, *ends(), strides=[1] * 4, padding="SAME"
    )
    for flip_a, flip_b in itertools.product([True, False], repeat=2):
        yield op("QuantizedMatMul", codes(3, 3), codes(3, 3), *ends(), *ends(), transpose_a=flip_a, transpose_b=flip_b)
    yield op("QuantizedMatMul", codes(2, 3), codes(2, 3), *ends(), *ends())
    yield op("QuantizedMatMul", codes(2, 2), codes(2, 2), 1.0, 1.0, *ends())


def sums():
    shapes = [((9,), (9,)), ((), (5,)), ((5,), (1,)), ((1,), (1,)), ((2, 3, 4), (4,)), ((4,), (3, 4)), ((2,), (3,))]
    for (left, right), name in itertools.product(shapes * 2, ["QuantizedAdd", "QuantizedMul"]):
        yield op(name, codes(*left), codes(*right), *ends(), *ends())
    for dtype, shape in itertools.product(TYPES[:2], [(3, 4), (1, 2, 2, 4), (4,), (2, 3)]):
        yield op(
            "QuantizedBiasAdd", codes(*shape, dtype=dtype), codes(4, dtype=dtype), *ends(), *ends(), out_type="qint32"
        )


def others():
    for dtype, name in itertools.product(["quint8", "qint32"] * 2, ["QuantizedRelu", "QuantizedRelu6"]):
        yield op(name, codes(16, dtype=dtype), *ends(), out_type=dtype)
    for padding, name in itertools.product(["SAME", "VALID"], ["QuantizedMaxPool", "QuantizedAvgPool"]):
        yield op(name, codes(2, 5, 4, 2), *ends(), ksize=[1, 3, 2, 1], strides=[1, 2, 1, 1], padding=padding)
    yield op("QuantizedReshape", codes(2, 3), [-1, 2], *ends())
    yield op("QuantizedReshape", codes(2, 3), [4], *ends())
    for dtype, axis in itertools.product(["quint8", "qint32"], [0, 1, 2]):
        lows, highs = zip(ends(), ends(), strict=True)
        yield op("QuantizedConcat", axis, [codes(2, 4, dtype=dtype) for _ in range(2)], list(lows), list(highs))


def fake():
    ranges = [ends(), (0.25, 1.5), (-1.5, -0.25), (0.0, 0.0), (1.0, -1.0)]
    for (low, high), bits in itertools.product(ranges, [2, 8, 16, 17]):
        attrs = {"num_bits": bits, "narrow_range": make.pick(True, False)}
        x, flow, lows, highs = make(4, 2), make(4, 2), np.float32([low, -1]), np.float32([high, 0.3])
        yield op("FakeQuantWithMinMaxArgs", x, min=low, max=high, **attrs)
        yield op("FakeQuantWithMinMaxArgsGradient", flow, x, min=low, max=high, **attrs)
        yield op("FakeQuantWithMinMaxVars", x, low, high, **attrs)
        yield op("FakeQuantWithMinMaxVarsGradient", flow, x, low, high, **attrs)
        yield op("FakeQuantWithMinMaxVarsPerChannel", x, lows, highs, **attrs)
        yield op("FakeQuantWithMinMaxVarsPerChannelGradient", flow, x, lows, highs, **attrs)
    yield op("FakeQuantWithMinMaxArgs", np.float32([np.nan, np.inf, -np.inf] * 8))
    yield op("FakeQuantWithMinMaxVarsPerChannel", make(2, 3), make(2), make(2))


def round_trips():
    for signed, given, dtype in itertools.product([True, False], [True, False], ["float32", "float64"]):
        attrs = {"signed_input": signed, "range_given": given}
        x, bits, narrow = make(4, 3, dtype=dtype), make.pick(3, 8), make.pick(True, False)
        low, high = (np.array(end).astype(x.dtype) for end in ends())
        lows, highs = -make.unit(3, dtype=dtype), make.unit(3, dtype=dtype)
        yield ancient(op("QuantizeAndDequantize", x, **attrs, num_bits=bits, input_min=-1.0, input_max=1.5))
        yield op("QuantizeAndDequantizeV2", x, low, high, **attrs, num_bits=bits, round_mode="HALF_UP")
        yield op("QuantizeAndDequantizeV3", x, low, high, bits, **attrs, narrow_range=narrow)
        yield op("QuantizeAndDequantizeV4", x, lows, highs, signed_input=signed, narrow_range=narrow, axis=1)
        yield op("QuantizeAndDequantizeV4Grad", x, x, lows, highs, axis=1)
    yield op("QuantizeAndDequantizeV4Grad", make(5), make(5), -1.0, 1.0)
    for x in np.zeros(3, np.float32), make(0), make():
        yield op("QuantizeAndDequantizeV2", x, 0.0, 0.0)
    yield op("QuantizeAndDequantizeV2", make(2, 3), 0.0, 0.0, axis=1)
    yield op("QuantizeAndDequantizeV2", make(3), 1.0, -1.0, range_given=True)
    yield op("QuantizeAndDequantizeV3", make(3), -1.0, 1.0, 0)
