"""The fused ops that Grappler and older tools leave in graphs."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result
from graphdef.passes.shapes.shape_rules.array import pad
from graphdef.passes.shapes.shape_rules.conv import convolution
from graphdef.passes.shapes.shape_rules.matmul import matmul
from graphdef.passes.shapes.shape_rules.norm import fused_batch_norm
from graphdef.passes.shapes.shape_rules.resize import resize
from graphdef.passes.shapes.sizes import unknown_sizes


@shape_rule("_FusedMatMul")
def fused_matmul(a: Fact, b: Fact, args: list[Fact], *, transpose_a: bool, transpose_b: bool) -> Result:
    return matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


@shape_rule("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
def fused_convolution(
    x: Fact,
    filters: Fact,
    *args: list[Fact],
    op: str,
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    dilations: tuple[int, ...],
    explicit_paddings: tuple[int, ...] = (),
    padding_list: tuple[int, ...] = (),
    filter_format: str = "HWIO",
) -> Result:
    if filter_format != "HWIO" or data_format == "NCHW_VECT_C":
        return unknown_sizes(x.rank)
    return convolution(
        x,
        filters,
        op=op.removeprefix("_Fused"),
        strides=strides,
        padding="EXPLICIT" if padding_list else padding,
        data_format=data_format,
        dilations=dilations,
        explicit_paddings=padding_list or explicit_paddings,
    )


@shape_rule("_FusedBatchNormEx")
def batch_norm_with_activation(
    x: Fact,
    scale: Fact,
    offset: Fact,
    mean: Fact,
    variance: Fact,
    sides: list[Fact],
    *,
    data_format: str,
    is_training: bool,
) -> list[Result]:
    return fused_batch_norm(
        x, scale, offset, mean, variance, op="FusedBatchNormV3", data_format=data_format, is_training=is_training
    )


@shape_rule("FusedPadConv2D")
def pad_and_convolve(x: Fact, paddings: Fact, filters: Fact, *, strides: tuple[int, ...], padding: str) -> Result:
    padded = Fact(x.dtype, pad(x, paddings, op="MirrorPad"))
    return convolution(
        padded, filters, op="Conv2D", strides=strides, padding=padding, data_format="NHWC", dilations=(1,) * 4
    )


@shape_rule("FusedResizeAndPadConv2D")
def resize_pad_and_convolve(
    x: Fact, size: Fact, paddings: Fact, filters: Fact, *, strides: tuple[int, ...], padding: str
) -> Result:
    return pad_and_convolve(Fact(x.dtype, resize(x, size)), paddings, filters, strides=strides, padding=padding)
