"""The ops into which TensorFlow's optimisers fuse a chain of others. Each runs that chain, step by step."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphdef.interp.kernels import _special, nn
from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._elementwise import check_broadcast, working_copy
from graphdef.interp.kernels._layout import channels_last, in_format, without_leading_slack
from graphdef.interp.kernels.array import mirror_pad
from graphdef.interp.kernels.conv import convolution, convolve
from graphdef.interp.kernels.matmul import matmul
from graphdef.interp.kernels.norm import fused_batch_norm, normalize, require_per_channel
from graphdef.interp.kernels.resize import interpolate
from graphdef.interp.kernels.unary import sigmoid
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.windows import sliding

# How many of a fused op's `args` each step takes. Activations take none.
_OPERAND_COUNTS = {"BiasAdd": 1, "FusedBatchNorm": 4, "Add": 1, "Mul": 1}

_ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "Relu": nn.relu,
    "Relu6": nn.relu6,
    "Elu": nn.elu,
    "Softplus": nn.softplus,
    "Tanh": np.tanh,
    "Sigmoid": sigmoid,
    "GeluExact": lambda x: 0.5 * x * _special.erfc(x * -math.sqrt(0.5)),
    "GeluApproximate": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
    "_MklSwish": lambda x: x * sigmoid(x),
    "Mish": lambda x: x * np.tanh(nn.softplus(x)),
    "_FusedHardSwish": lambda x: x * nn.relu6(x + 3) / 6,
}


@kernel("_FusedMatMul")
def fused_matmul(
    a: Array,
    b: Array,
    args: list[Array],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: tuple[str, ...],
    epsilon: float,
    leakyrelu_alpha: float,
) -> Array:
    product = matmul(working_copy(a), working_copy(b), transpose_a=transpose_a, transpose_b=transpose_b)
    result = apply_fused_ops(product, args, fused_ops, epsilon=epsilon, leakyrelu_alpha=leakyrelu_alpha)
    return result.astype(a.dtype, copy=False)


@kernel("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
def fused_convolution(
    x: Array,
    filters: Array,
    args: list[Array],
    host_args: Sequence[Array] = (),
    *,
    op: str,
    strides: tuple[int, ...],
    padding: str,
    data_format: str,
    dilations: tuple[int, ...],
    fused_ops: tuple[str, ...],
    epsilon: float,
    leakyrelu_alpha: float,
    explicit_paddings: tuple[int, ...] = (),
    padding_list: tuple[int, ...] = (),
    filter_format: str = "HWIO",
) -> Array:
    require(x.dtype.kind != "i" and not host_args, "the 8-bit form of this op is for GPUs, and is not supported")
    require(filter_format == "HWIO", f"the filter format {filter_format} is not supported")
    if padding_list:
        require(padding == "VALID", "padding_list needs the padding VALID")
        padding, explicit_paddings = "EXPLICIT", padding_list
    result = convolution(
        working_copy(x),
        working_copy(filters),
        op=op,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
        explicit_paddings=explicit_paddings,
    )
    result = apply_fused_ops(result, args, fused_ops, data_format, epsilon=epsilon, leakyrelu_alpha=leakyrelu_alpha)
    return result.astype(x.dtype, copy=False)


def apply_fused_ops(
    x: Array,
    args: Sequence[Array],
    fused_ops: Sequence[str],
    data_format: str = "NHWC",
    *,
    epsilon: float,
    leakyrelu_alpha: float,
) -> Array:
    """The steps that follow a product or a convolution, in at least float32. Each takes its operands from `args`."""
    require(fused_ops, "fused_ops must not be empty")
    needed = sum(_OPERAND_COUNTS.get(step, 0) for step in fused_ops)
    require(len(args) == needed, f"its fused_ops take {needed} args, but it has {len(args)}")
    x, operands = working_copy(x), map(working_copy, args)
    for step in fused_ops:
        if step == "BiasAdd":
            bias = next(operands)
            # An AddV2 of a bias with extra axes of size 1 is fused as a BiasAdd too.
            bias = bias.ravel() if bias.size in bias.shape else bias
            x = in_format(nn.bias_add(channels_last(x, data_format, x.ndim), bias), data_format)
        elif step == "FusedBatchNorm":
            x = channels_last(x, data_format, x.ndim)
            statistics = {name: next(operands) for name in ("scale", "offset", "mean", "variance")}
            require_per_channel(x, **statistics)
            x = in_format(normalize(x, **statistics, epsilon=epsilon), data_format)
        elif step in ("Add", "Mul"):
            other = next(operands)
            check_broadcast(x, other)
            x = x + other if step == "Add" else x * other
        else:
            x = activate(x, step, leakyrelu_alpha)
    return x


def activate(x: Array, name: str, leakyrelu_alpha: float) -> Array:
    if name == "LeakyRelu":
        return nn.leaky_relu(x, alpha=leakyrelu_alpha)
    if name not in _ACTIVATIONS:
        raise GraphError(f"the fused op {name[:40]!r} is not supported")
    result: Array = _ACTIVATIONS[name](working_copy(x))
    return result


@kernel("_FusedBatchNormEx")
def batch_norm_with_activation(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    side_inputs: list[Array],
    *,
    epsilon: float,
    exponential_avg_factor: float,
    activation_mode: str,
    data_format: str,
    is_training: bool,
) -> list[Array]:
    require(activation_mode in ("Identity", "Relu"), "activation_mode must be Identity or Relu")
    require([side.shape for side in side_inputs] in ([], [x.shape]), "there may be one side input, shaped like x")
    y, *statistics = fused_batch_norm(
        working_copy(x),
        scale,
        offset,
        mean,
        variance,
        op="FusedBatchNormV3",
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    y = sum(map(working_copy, side_inputs), y)
    return [(nn.relu(y) if activation_mode == "Relu" else y).astype(x.dtype, copy=False), *statistics]


@kernel("FusedPadConv2D")
def pad_and_convolve(
    x: Array, pads: Array, filters: Array, *, mode: str, strides: tuple[int, ...], padding: str
) -> Array:
    require_rank(x, 4, "the input")
    require_rank(filters, 4, "the filter")
    require(x.size, "the input must not be empty")
    require(x.shape[3] == filters.shape[2], f"the input has {x.shape[3]} channels, but the filter {filters.shape[2]}")
    padded = mirror_pad(x, pads, mode=mode)
    require(not pads[::3].any(), "the batch and the channels cannot be padded")
    slide = sliding(4, strides, padding)
    return convolve(without_leading_slack(padded, filters.shape[:2], slide), filters, slide)


@kernel("FusedResizeAndPadConv2D")
def resize_pad_and_convolve(
    x: Array,
    size: Array,
    pads: Array,
    filters: Array,
    *,
    resize_align_corners: bool,
    mode: str,
    strides: tuple[int, ...],
    padding: str,
) -> Array:
    resized = interpolate(working_copy(x), size, resize_align_corners, False).astype(x.dtype, copy=False)
    return pad_and_convolve(resized, pads, filters, mode=mode, strides=strides, padding=padding)
