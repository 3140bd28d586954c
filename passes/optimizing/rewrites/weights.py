"""Folding constant scales and shifts, batch norms among them, into the weights of convolutions and matmuls.

These rules change rounding. They decline where NaN, an infinity or the sign of a zero could come out otherwise.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import (
    AFFINE,
    BIAS_ADDITIONS,
    CONVOLUTIONS,
    DIVISIONS,
    FUSED_BATCH_NORMS,
    RESHAPES,
    TRANSPOSED_CONVOLUTIONS,
)
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import rank_of, result_dtype, with_input
from graphdef.passes.rewriting import Const, Op, Rewriter, rule

# No node with this attribute is folded.
KEEP_ROUNDING_ATTR = "_graphdef_keep_rounding"

_LINEAR = {*CONVOLUTIONS, "MatMul", "BatchMatMulV2"}
_MOST_MOVERS = 3
_BATCH_NORMS = {*FUSED_BATCH_NORMS, "BatchNormWithGlobalNormalization"}
_AFFINE = AFFINE | BIAS_ADDITIONS | _BATCH_NORMS
_MOVERS = {*RESHAPES, "BatchToSpaceND"}
_MOST_STEPS = 8
_MOST_BIAS_RANK = 5
# Where a shift cancels against another, or against the input, it may take about this many roundings with it.
_MOST_CANCELLED = 1024


class _Channels(NamedTuple):
    """Which axis of a tensor has the channels, and how many."""

    rank: int
    is_first: bool
    size: int


class _Affine(NamedTuple):
    """x * scale + shift, with one number of each for every channel. `shift` is None if nothing is added."""

    scale: Array
    shift: Array | None


@rule(Op(_AFFINE, ..., name="last"), exact=False)
def fold_into_preceding_weights(build: Rewriter, last: Node) -> Ref | None:
    if result_dtype(build) not in (DType.float32, DType.float64):
        return None
    steps, source = _affine_run(build, last)
    if not steps or (len(steps) == 1 and last.op in BIAS_ADDITIONS):
        return None
    linear, movers = _only_producer(build, source), list[Node]()
    while linear is not None and linear.op in _MOVERS and len(movers) < _MOST_MOVERS:
        movers.insert(0, linear)
        linear = _only_producer(build, linear.inputs[0])
    if linear is None or not (linear.op in _LINEAR or linear.op in TRANSPOSED_CONVOLUTIONS):
        return None
    weights = _weights(build, linear)
    channels = None if weights is None else _output_channels(build, linear, weights)
    for mover in movers:
        channels = channels and _channels_after(build, mover, channels)
    affine = None if channels is None else _composed(build, steps, channels)
    if weights is None or channels is None or affine is None:
        return None
    # A sum of products that is zero is 0.0, whatever the sign of the weights. Only a shift hides that.
    if ((affine.scale < 0) & (True if affine.shift is None else affine.shift == 0)).any():
        return None
    scale = affine.scale.reshape(weights.shape[2:]) if linear.op == "DepthwiseConv2dNative" else affine.scale
    if linear.op in TRANSPOSED_CONVOLUTIONS:
        scale = scale[:, None]
    result = _scaled_linear(build, linear, linear.inputs[0], weights, scale)
    if result == linear.name:
        return _shifted(build, source, affine.shift, channels)
    for mover in movers:
        result = result and with_input(build, mover, 0, result)
    return _shifted(build, result, affine.shift, channels)


@rule(Op(_LINEAR, Op(_AFFINE, ..., name="last", single_use=True), Const("stored"), name="linear"), exact=False)
def fold_into_following_weights(build: Rewriter, linear: Node, last: Node, stored: Array) -> Ref | None:
    """A shift cannot pass a convolution that pads, as the padding would be shifted too."""
    attrs, weights = build.attrs(linear), _weights(build, linear)
    if weights is None or result_dtype(build) not in (DType.float32, DType.float64):
        return None
    steps, x = _affine_run(build, last)
    channels = _channels(build, linear, weights.shape[-2])
    if not steps or channels is None or attrs.get("transpose_a") or attrs.get("adj_x"):
        return None
    dims = build.shape(x)
    # Otherwise the steps broadcast `x`, or the convolution works on groups of channels.
    if dims is None or len(dims) != channels.rank or dims[1 if channels.is_first else -1] != channels.size:
        return None
    affine = _composed(build, steps, channels)
    if affine is None:
        return None
    shift = None
    if affine.shift is not None:
        # Centring large inputs, such as timestamps, is exact. After the products it would leave mostly their rounding.
        if np.abs(affine.shift).max() > _MOST_CANCELLED:
            return None
        is_padded = attrs.get("padding", b"VALID") != b"VALID"
        if is_padded and (attrs["padding"] != b"SAME" or set(weights.shape[:-2]) != {1}):
            return None
        summed = weights.ndim - (2 if linear.op == "DepthwiseConv2dNative" else 1)
        with np.errstate(all="ignore"):
            shift = (weights * affine.shift[:, None]).sum(tuple(range(summed))).reshape(-1)
    return _shifted(build, _scaled_linear(build, linear, x, weights, affine.scale[:, None]), shift, channels)


def _only_producer(build: Rewriter, ref: Ref) -> Node | None:
    return build.producer(ref) if build.is_single_use(ref) else None


def _affine_run(build: Rewriter, last: Node) -> tuple[list[tuple[Node, int]], Ref]:
    """The nodes up to `last` that have just one input that is no constant, each with its index; and what they read."""
    steps: list[tuple[Node, int]] = []
    node: Node | None = last
    ref = last.name
    while node is not None and node.op in _AFFINE and node.name == ref and len(steps) < _MOST_STEPS:
        variable = [index for index, x in enumerate(node.inputs) if build.value(x) is None]
        if len(variable) != 1 or KEEP_ROUNDING_ATTR in node.attrs or (steps and not build.is_single_use(ref)):
            break
        steps.append((node, variable[0]))
        ref = node.inputs[variable[0]]
        node = build.producer(ref)
    return steps[::-1], ref


def _weights(build: Rewriter, linear: Node) -> Array | None:
    """Its constant weights, with input and then output channels as the last two axes. Transposed, it is the reverse."""
    weights, attrs = build.value(linear.inputs[1]), build.attrs(linear)
    if weights is None or weights.ndim != (_convolution_rank(linear.op) or 2) or not weights.size:
        return None
    return weights.T if attrs.get("transpose_b") or attrs.get("adj_y") else weights


def _convolution_rank(op: str) -> int | None:
    return (5 if "3D" in op else 4) if op in CONVOLUTIONS or op in TRANSPOSED_CONVOLUTIONS else None


def _output_channels(build: Rewriter, linear: Node, weights: Array) -> _Channels | None:
    inner, outer = weights.shape[-2:]
    if linear.op not in TRANSPOSED_CONVOLUTIONS:
        return _channels(build, linear, outer * inner if linear.op == "DepthwiseConv2dNative" else outer)
    # With groups, the result has more channels than the filter shows.
    channels, dims = _channels(build, linear, inner), build.shape(linear.name)
    return channels if channels and dims and dims[1 if channels.is_first else -1] == inner else None


def _channels(build: Rewriter, linear: Node, count: int) -> _Channels | None:
    rank = 2 if linear.op == "MatMul" else rank_of(build, linear.name) if linear.op == "BatchMatMulV2" else None
    rank = _convolution_rank(linear.op) or rank
    if rank is None or rank > _MOST_BIAS_RANK:
        return None
    return _Channels(rank, build.attrs(linear).get("data_format", b"")[:2] == b"NC", count)


def _channels_after(build: Rewriter, mover: Node, channels: _Channels) -> _Channels | None:
    """The channels of what a reshape or the like gives, if it keeps them as the last axis, or as the second."""
    dims = build.shape(mover.name)
    if dims is None or not 2 <= len(dims) <= _MOST_BIAS_RANK or dims[1 if channels.is_first else -1] != channels.size:
        return None
    if channels.is_first:
        is_kept = mover.op == "Squeeze" and {axis % channels.rank for axis in build.attrs(mover)["squeeze_dims"]} == {2}
        return channels._replace(rank=len(dims)) if is_kept else None
    if mover.op == "BatchToSpaceND" and build.shape(mover.inputs[1]) not in [(n,) for n in range(len(dims) - 1)]:
        return None
    return channels._replace(rank=len(dims))


def _composed(build: Rewriter, steps: list[tuple[Node, int]], channels: _Channels) -> _Affine | None:
    scale, shift = np.ones(channels.size), None
    with np.errstate(all="ignore"):
        for node, index in steps:
            step = _as_affine(build, node, index, channels)
            if step is None:
                return None
            scale, shift = scale * step.scale, None if shift is None else shift * step.scale
            if step.shift is not None:
                if shift is not None and not _may_be_added(shift, step.shift, result_dtype(build)):
                    return None
                shift = step.shift if shift is None else shift + step.shift
    is_tame = np.isfinite(scale).all() and scale.all() and (shift is None or np.isfinite(shift).all())
    return _Affine(scale, shift) if is_tame else None


def _may_be_added(first: Array, second: Array, dtype: DType) -> bool:
    """Not where the order is the point: (x + big) - big rounds `x`, and (1 - x) + tiny guards against 0."""
    total = first + second
    cancels = (np.abs(first) > _MOST_CANCELLED * np.maximum(np.abs(total), 1)).any()
    is_lost = second.all() and (total.astype(dtype.numpy) == first.astype(dtype.numpy)).all()
    return not (cancels or is_lost)


def _as_affine(build: Rewriter, node: Node, index: int, channels: _Channels) -> _Affine | None:
    attrs, ones = build.attrs(node), np.ones(channels.size)
    values = [value.astype(np.float64) for value in map(build.value, node.inputs) if value is not None]
    if node.op in BIAS_ADDITIONS or node.op in _BATCH_NORMS:
        data_format = attrs.get("data_format", b"NHWC")
        is_aligned = (data_format[:2] == b"NC") == channels.is_first or channels.rank == 2
        if index or not is_aligned or any(value.shape != ones.shape for value in values):
            return None
        if node.op in BIAS_ADDITIONS:
            return _Affine(ones, values[0])
        return None if attrs.get("is_training") or len(data_format) != channels.rank else _norm(node.op, attrs, values)
    operand = _per_channel(values[0], channels)
    if operand is None:
        return None
    if node.op == "Sub":
        return _Affine(-ones, operand) if index else _Affine(ones, -operand)
    if node.op in DIVISIONS:
        return None if index else _Affine(1 / operand, None)
    return _Affine(operand, None) if node.op == "Mul" else _Affine(ones, operand)


def _norm(op: str, attrs: Attrs, values: list[Array]) -> _Affine:
    if op in FUSED_BATCH_NORMS:
        gamma, beta, mean, variance = values
        scale = gamma / np.sqrt(variance + attrs["epsilon"])
    else:
        mean, variance, beta, gamma = values
        scale = (gamma if attrs["scale_after_normalization"] else 1) / np.sqrt(variance + attrs["variance_epsilon"])
    return _Affine(scale, beta - mean * scale)


def _per_channel(operand: Array, channels: _Channels) -> Array | None:
    """One number for each channel, if broadcasting the operand does no more than that."""
    if operand.ndim > channels.rank:
        return None
    dims = (1,) * (channels.rank - operand.ndim) + operand.shape
    along = dims[1 if channels.is_first else -1]
    if operand.size != along or along not in (1, channels.size):
        return None
    return np.broadcast_to(operand.reshape(-1), channels.size)


def _scaled_linear(build: Rewriter, linear: Node, x: Ref, weights: Array, scale: Array) -> Ref | None:
    """None if a weight would overflow, or become a zero that turns an infinite input into NaN."""
    if (scale == 1).all():
        return linear.name if x == linear.inputs[0] else with_input(build, linear, 0, x)
    troubles: list[str] = []
    with np.errstate(all="call", call=lambda trouble, flag: troubles.append(trouble)):
        scaled = weights * scale.astype(weights.dtype)
    # Trained weights that are all but zero underflow easily, and mostly to numbers that are still not zero.
    if troubles and ({*troubles} != {"underflow"} or np.count_nonzero(scaled) != np.count_nonzero(weights)):
        return None
    plain = {flag: False for flag in ("transpose_b", "adj_y") if flag in build.attrs(linear)}
    return build.like(linear, x, build.const(scaled, name="weights"), *linear.inputs[2:], name=linear.op, **plain)


def _shifted(build: Rewriter, x: Ref | None, shift: Array | None, channels: _Channels) -> Ref | None:
    if x is None or shift is None:
        return x
    with np.errstate(all="ignore"):
        bias = shift.astype(result_dtype(build).numpy)
    if not np.isfinite(bias).all():
        return None
    return build.op("BiasAdd", x, build.const(bias, name="bias"), data_format="NCHW" if channels.is_first else "NHWC")


RULES = (fold_into_preceding_weights, fold_into_following_weights)
