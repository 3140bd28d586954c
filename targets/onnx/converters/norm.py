"""Batch normalisation and local response normalisation."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    apply,
    count_of,
    larger,
    pad,
    part,
    product,
    reduce,
    size,
    tensor,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._formulas import sqrt
from graphdef.targets.onnx.layouts import channels_first, in_format
from graphdef.targets.onnx.registry import converter


def _other_axes(x: Value) -> list[int]:
    return [0, *range(2, x.rank)]


def _per_channel(values: Value, x: Value) -> Value:
    return unsqueeze(values, *range(1, x.rank - 1))


def _count(x: Value) -> Value:
    return tensor(x.build, product(size(x, axis) for axis in _other_axes(x)), x.dtype)


def _sums(x: Value) -> Value:
    return reduce("ReduceSum", x, _other_axes(x))


def _normalized(x: Value, *parameters: Value, epsilon: float) -> Value:
    """ONNX Runtime scales the mean before it subtracts it, which is safe with the weights of a trained model only."""
    scale, offset, mean, variance = (_per_channel(each, x) for each in parameters)
    if (
        all(each.value is not None and np.isfinite(each.value).all() for each in parameters)
        and (variance.constant("the variance") + epsilon > 0).all()
    ):
        return x.build.op("BatchNormalization", x, *parameters, epsilon=epsilon)
    return (x - mean) * (scale / sqrt(variance + epsilon)) + offset


@converter(traits.FUSED_BATCH_NORMS)
def fused_batch_norm(
    build: OnnxBuilder,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    op: str,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> list[Value]:
    x = channels_first(x, data_format)
    used = running = [mean, variance]
    if is_training:
        count, factor = _count(x), exponential_avg_factor
        centred = x - _per_channel(_sums(x) / count, x)
        used = [_sums(x) / count, _sums(centred * centred) / count]
        unbiased = [used[0], used[1] * (count / larger(count - 1, 1))]
        pairs = zip(running, unbiased, strict=True)
        running = unbiased if factor == 1 else [(1 - factor) * old + factor * new for old, new in pairs]
    y = _normalized(x, scale, offset, *used, epsilon=epsilon)
    statistics = [where(tensor(build, count_of(x)) > 0, each, np.nan) for each in (*running, *used)]
    return [in_format(y, data_format), *statistics, *[build.const(0.0)] * op.endswith("V3")]


@converter("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def fused_batch_norm_gradient(
    build: OnnxBuilder,
    gradient: Value,
    x: Value,
    scale: Value,
    mean: Value,
    variance: Value,
    reserved: Value | None = None,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> list[Value]:
    x, flow = channels_first(x, data_format), channels_first(gradient, data_format)
    centred, inverse = x - _per_channel(mean, x), 1 / sqrt(variance + epsilon)
    total, correlation = _sums(flow), _sums(flow * centred)
    if is_training:
        flow = flow - (_per_channel(total, x) + centred * _per_channel(inverse * inverse * correlation, x)) / _count(x)
    unused = build.const([], DType.float32)
    return [
        in_format(flow * _per_channel(scale * inverse, x), data_format),
        correlation * inverse,
        total,
        unused,
        unused,
    ]


@converter("BatchNormWithGlobalNormalization")
def global_batch_norm(
    build: OnnxBuilder,
    x: Value,
    mean: Value,
    variance: Value,
    beta: Value,
    gamma: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    scale = gamma if scale_after_normalization else apply("Pow", gamma, 0)
    x = channels_first(x, rank=4)
    return in_format(_normalized(x, scale, beta, mean, variance, epsilon=variance_epsilon))


def _neighbour_sums(x: Value, radius: int) -> Value:
    """For each channel, the sum of those at most `radius` from it."""
    channels = size(x, 3)
    radius = min(radius, channels) if isinstance(channels, int) else radius
    padded = pad(x, [(0, 0)] * 3 + [(radius, radius)])
    parts = [part(padded, 3, start, start + channels) for start in range(2 * radius + 1)]
    return x.build.op("Sum", *parts)


@converter("LRN")
def local_response_norm(
    build: OnnxBuilder, x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Value:
    if alpha <= 0 or beta <= 0:  # ONNX Runtime refuses those.
        return x * apply("Pow", bias + alpha * _neighbour_sums(x * x, depth_radius), -beta)
    width = 2 * depth_radius + 1
    return in_format(build.op("LRN", channels_first(x, rank=4), size=width, bias=bias, alpha=alpha * width, beta=beta))


@converter("LRNGrad")
def local_response_norm_gradient(
    build: OnnxBuilder,
    gradient: Value,
    x: Value,
    y: Value,
    *,
    depth_radius: int,
    bias: float,
    alpha: float,
    beta: float,
) -> Value:
    norm = bias + alpha * _neighbour_sums(x * x, depth_radius)
    return gradient * apply("Pow", norm, -beta) - 2 * alpha * beta * x * _neighbour_sums(
        gradient * y / norm, depth_radius
    )
