"""Batch normalisation and local response normalisation."""

import math
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._layout import channels_last, in_format, require_shape
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.windows import Span


@kernel("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def fused_batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    op: str,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> list[Array]:
    wide = _batch(x, data_format)
    require_per_channel(wide, scale=scale, offset=offset)
    if is_training and exponential_avg_factor == 1:
        require(mean.ndim == variance.ndim == 1, "the mean and the variance must have rank 1")
    else:
        require_per_channel(wide, mean=mean, variance=variance)
    used = running = [working_copy(mean), working_copy(variance)]
    if wide.size == 0:
        used = running = [np.full(scale.shape, np.nan, np.float32)] * 2
    elif is_training:
        used = _moments(wide)
        count = math.prod(wide.shape[:-1])
        unbiased = [used[0], used[1] * (count / max(count - 1, 1))]
        running = [_blend(old, new, exponential_avg_factor) for old, new in zip(running, unbiased, strict=True)]
    y = normalize(wide, working_copy(scale), working_copy(offset), used[0], used[1], epsilon)
    reserved = [np.zeros(())] if op.endswith("V3") else []
    statistics = [each.astype(scale.dtype, copy=False) for each in (*running, *used, *reserved)]
    return [in_format(y.astype(x.dtype, copy=False), data_format), *statistics]


@kernel("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def fused_batch_norm_gradient(
    gradient: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    reserved: Array | None = None,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> list[Array]:
    require_shape(gradient, x.shape, "y_backprop")
    wide, flow = _batch(x, data_format), _batch(gradient, data_format)
    require_per_channel(wide, scale=scale, reserve_space_1=mean, reserve_space_2=variance)
    centred, inverse_deviation = wide - mean, 1 / np.sqrt(variance + epsilon)
    offset_gradient, correlation = _channel_sums(flow), _channel_sums(flow * centred)
    if is_training:
        # The mean and the variance depend on the input too.
        count = math.prod(wide.shape[:-1])
        flow = flow - offset_gradient / count - centred * (np.square(inverse_deviation) * correlation / count)
    x_gradient = in_format((flow * (scale * inverse_deviation)).astype(x.dtype, copy=False), data_format)
    unused = np.zeros(0, np.float32)
    return [x_gradient, correlation * inverse_deviation, offset_gradient, unused, unused]


@kernel("BatchNormWithGlobalNormalization")
def global_batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    beta: Array,
    gamma: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Array:
    require_rank(x, 4, "the input")
    require_per_channel(x, m=mean, v=variance, beta=beta, gamma=gamma)
    scale = gamma if scale_after_normalization else np.ones_like(gamma)
    wide, scale, beta, mean, variance = map(working_copy, (x, scale, beta, mean, variance))
    return normalize(wide, scale, beta, mean, variance, variance_epsilon).astype(x.dtype, copy=False)


@kernel("BatchNormWithGlobalNormalizationGrad")
def global_batch_norm_gradient(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array,
    gradient: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> list[Array]:
    """For the input, the mean, the variance, beta and gamma."""
    require_rank(x, 4, "the input")
    require_shape(gradient, x.shape, "backprop")
    require_per_channel(x, m=mean, v=variance, gamma=gamma)
    wide, mean, variance, gamma, gradient = map(working_copy, (x, mean, variance, gamma, gradient))
    inverse = 1 / np.sqrt(variance + variance_epsilon)
    scale = inverse * gamma if scale_after_normalization else inverse
    total, moment = gradient.sum(axis=(0, 1, 2)), (gradient * (wide - mean)).sum(axis=(0, 1, 2))
    of_gamma = moment * inverse if scale_after_normalization else np.zeros_like(gamma)
    results = gradient * scale, -total * scale, -moment * scale * inverse**2 / 2, total, of_gamma
    return [result.astype(x.dtype, copy=False) for result in results]


def normalize(x: Array, scale: Array, offset: Array, mean: Array, variance: Array, epsilon: float) -> Array:
    """Batch normalisation with known statistics, for channels that come last."""
    y: Array = x - mean
    y *= scale / np.sqrt(variance + epsilon)
    y += offset
    return y


def _batch(x: Array, data_format: str) -> Array:
    require(x.ndim in (4, 5), "the input must have rank 4 or 5")
    return working_copy(channels_last(x, data_format, x.ndim))


def require_per_channel(x: Array, **vectors: Array) -> None:
    for name, values in vectors.items():
        require_shape(values, x.shape[-1:], name)


def _channel_sums(x: Array) -> Any:
    # NumPy adds up leading axes one row after another, which loses too much in float32.
    return x.sum(axis=tuple(range(x.ndim - 1)), dtype=np.float64).astype(x.dtype)


def _moments(x: Array) -> list[Array]:
    count = math.prod(x.shape[:-1])
    mean = _channel_sums(x) / count
    return [mean, _channel_sums(np.square(x - mean)) / count]


def _blend(old: Array, new: Array, factor: float) -> Array:
    return new if factor == 1 else (1 - factor) * old + factor * new


@kernel("LRN")
def local_response_norm(x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Any:
    require_rank(x, 4, "the input")
    wide = working_copy(x)
    norm = bias + alpha * _neighbour_sums(np.square(wide), depth_radius)
    return (wide * norm**-beta).astype(x.dtype, copy=False)


@kernel("LRNGrad")
def local_response_norm_gradient(
    gradient: Array, x: Array, y: Array, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Any:
    require_rank(x, 4, "the input")
    require_shape(gradient, x.shape, "input_grads")
    require_shape(y, x.shape, "output_image")
    flow, wide = working_copy(gradient), working_copy(x)
    norm = bias + alpha * _neighbour_sums(np.square(wide), depth_radius)
    through_norm = -2 * alpha * beta * wide * _neighbour_sums(flow * working_copy(y) / norm, depth_radius)
    return (flow * norm**-beta + through_norm).astype(x.dtype, copy=False)


def _neighbour_sums(x: Array, radius: int) -> Array:
    """For each channel, the sum of those at most `radius` from it."""
    require(radius >= 0, "depth_radius must not be negative")
    channels = x.shape[-1]
    sums = np.zeros_like(x)
    for _, outputs, inputs in Span(channels, 2 * radius + 1, 1, 1, radius, radius, channels).taps():
        sums[..., outputs] += x[..., inputs]
    return sums
