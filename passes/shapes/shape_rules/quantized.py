"""Ops on quantised tensors, which give the range of their result after it."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, with_rank
from graphdef.passes.shapes.shape_rules.array import concat
from graphdef.passes.shapes.shape_rules.binary import broadcasting
from graphdef.passes.shapes.shape_rules.conv import convolution
from graphdef.passes.shapes.shape_rules.matmul import matmul
from graphdef.passes.shapes.shape_rules.nn import bias_add
from graphdef.passes.shapes.shape_rules.pool import pool
from graphdef.passes.shapes.shape_rules.resize import resize
from graphdef.passes.shapes.shape_rules.shape import reshape


def _with_range(result: Result) -> list[Result]:
    return [result, (), ()]


@shape_rule("QuantizedConv2D")
def quantized_convolution(
    x: Fact, filters: Fact, *ranges: Fact, strides: tuple[int, ...], padding: str, dilations: tuple[int, ...]
) -> list[Result]:
    return _with_range(
        convolution(x, filters, op="Conv2D", strides=strides, padding=padding, data_format="NHWC", dilations=dilations)
    )


@shape_rule("QuantizedMatMul")
def quantized_matmul(a: Fact, b: Fact, *ranges: Fact, transpose_a: bool, transpose_b: bool) -> list[Result]:
    return _with_range(matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b))


@shape_rule("QuantizedAdd", "QuantizedMul")
def quantized_arithmetic(x: Fact, y: Fact, *ranges: Fact) -> list[Result]:
    return _with_range(broadcasting(x, y))


@shape_rule("QuantizedBiasAdd")
def quantized_bias_add(x: Fact, bias: Fact, *ranges: Fact) -> list[Result]:
    return _with_range(bias_add(x, bias))


@shape_rule("QuantizedMaxPool", "QuantizedAvgPool")
def quantized_pool(
    x: Fact, *ranges: Fact, op: str, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str
) -> list[Result]:
    return _with_range(pool(x, op=op, ksize=ksize, strides=strides, padding=padding))


@shape_rule("QuantizedReshape")
def quantized_reshape(x: Fact, shape: Fact, *ranges: Fact) -> list[Result]:
    return _with_range(reshape(x, shape))


@shape_rule("QuantizedConcat")
def quantized_concat(axis: Fact, values: list[Fact], *ranges: list[Fact]) -> list[Result]:
    return _with_range(concat(axis, values))


@shape_rule("QuantizedInstanceNorm")
def quantized_instance_norm(x: Fact, *ranges: Fact) -> list[Result]:
    return _with_range(with_rank(x, 4))


@shape_rule("QuantizedResizeBilinear")
def quantized_resize(images: Fact, size: Fact, *ranges: Fact) -> list[Result]:
    return _with_range(resize(images, size))
