"""Arranging the arrays of neural network ops: channels last, in C order, and seen as windows."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.interp.kernels._common import zeros
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.windows import Sliding, Span, is_channels_first

Index: TypeAlias = tuple[Any, ...]


def require_shape(x: Array, shape: Sequence[int], what: str) -> None:
    if x.shape != tuple(shape):
        raise GraphError(f"{what} must have shape {list(shape)}, but has {list(x.shape)}")


def channels_last(x: Array, data_format: str, rank: int, what: str = "the input") -> Array:
    """A view with the channels last, of a tensor that must have that rank."""
    if x.ndim != rank:
        raise GraphError(f"{what} must have rank {rank}, but has shape {list(x.shape)}")
    return x.transpose(0, *range(2, rank), 1) if is_channels_first(data_format) else x


def in_format(x: Array, data_format: str) -> Array:
    """The inverse of `channels_last`."""
    return x.transpose(0, -1, *range(1, x.ndim - 1)) if is_channels_first(data_format) else x


def output_shape(batch: int, spans: Sequence[Span], channels: int) -> tuple[int, ...]:
    return (batch, *[span.count for span in spans], channels)


def without_leading_slack(x: Array, window: Sequence[int], slide: Sliding) -> Array:
    """Where the windows stop short of the end of an axis, drop about half of the slack from its start.

    TensorFlow's CPU kernels do that in its quantised and fused-padding convolutions, and in three dimensions.
    """
    if slide.padding != "SAME" and x.ndim == 5:
        return x
    spans = slide.spans(x.shape[1:-1], tuple(window))
    return x[:, *[slice(max(span.slack - (slide.padding == "VALID"), 0) // 2, None) for span in spans]]


def windows(x: Array, spans: Sequence[Span]) -> Array:
    """The zero-padded windows of `x`, as a view with the axes [batch, *position, *place in the window, channel]."""
    shape = (len(x), *[span.count for span in spans], *[span.window for span in spans], x.shape[-1])
    if 0 in shape:
        return zeros(shape, x.dtype)
    if any(span.before or span.after for span in spans):
        padded = zeros((len(x), *[span.before + span.size + span.after for span in spans], x.shape[-1]), x.dtype)
        padded[:, *[slice(span.before, span.before + span.size) for span in spans]] = x
    else:
        padded = np.ascontiguousarray(x)
    batch_step, *steps, channel_step = padded.strides
    # A step that is never taken may be too large for NumPy.
    moves = [step * span.stride * (span.count > 1) for step, span in zip(steps, spans, strict=True)]
    gaps = [step * span.dilation * (span.window > 1) for step, span in zip(steps, spans, strict=True)]
    return np.ndarray(shape, x.dtype, padded, 0, (batch_step, *moves, *gaps, channel_step))


def taps(spans: Sequence[Span]) -> Iterator[tuple[tuple[int, ...], Index, Index]]:
    """Each place in the window, in order, with the part of the output and the part of the input that it joins."""
    for combination in itertools.product(*[span.taps() for span in spans]):
        place, outputs, inputs = zip(*combination, strict=True)
        yield place, (slice(None), *outputs), (slice(None), *inputs)
