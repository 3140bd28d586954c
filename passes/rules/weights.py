"""Folding constant scales and shifts, batch norms among them, into the weights of convolutions and matmuls.

These rules change rounding. They decline where NaN, an infinity or the sign of a zero could come out otherwise.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.families import FUSED_BATCH_NORMS
from graphdef.passes.rewriting import Const, Op, Rewriter, rule
from graphdef.passes.rules._common import ADDS, rank_of, result_dtype, with_input

_CONVOLUTIONS = {"Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5}
_LINEAR = {*_CONVOLUTIONS, "MatMul", "BatchMatMulV2"}
_AFFINE = {*ADDS, "Sub", "Mul", "RealDiv", "BiasAdd", *FUSED_BATCH_NORMS}
_MOST_STEPS = 8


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
    linear = build.producer(source)
    if not steps or linear is None or linear.op not in _LINEAR or not build.is_single_use(source):
        return None
    if len(steps) == 1 and last.op == "BiasAdd":
        return None
    weights = _weights(build, linear)
    channels = None if weights is None else _channels(build, linear, _output_count(linear, weights))
    affine = None if channels is None else _composed(build, steps, channels)
    if weights is None or channels is None or affine is None:
        return None
    # A sum of products that is zero is 0.0, whatever the sign of the weights. Only a shift hides that.
    if ((affine.scale < 0) & (True if affine.shift is None else affine.shift == 0)).any():
        return None
    scale = affine.scale.reshape(weights.shape[2:]) if linear.op == "DepthwiseConv2dNative" else affine.scale
    return _rebuilt(build, linear, linear.inputs[0], weights, scale, affine.shift, channels)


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
        is_padded = attrs.get("padding", b"VALID") != b"VALID"
        if is_padded and (attrs["padding"] != b"SAME" or set(weights.shape[:-2]) != {1}):
            return None
        summed = weights.ndim - (2 if linear.op == "DepthwiseConv2dNative" else 1)
        with np.errstate(all="ignore"):
            shift = (weights * affine.shift[:, None]).sum(tuple(range(summed))).reshape(-1)
    return _rebuilt(build, linear, x, weights, affine.scale[:, None], shift, channels)


def _affine_run(build: Rewriter, last: Node) -> tuple[list[tuple[Node, int]], Ref]:
    """The nodes up to `last` that have just one input that is no constant, each with its index; and what they read."""
    steps: list[tuple[Node, int]] = []
    node: Node | None = last
    ref = last.name
    while node is not None and node.op in _AFFINE and node.name == ref and len(steps) < _MOST_STEPS:
        variable = [index for index, x in enumerate(node.inputs) if build.value(x) is None]
        if len(variable) != 1 or (steps and not build.is_single_use(ref)):
            break
        steps.append((node, variable[0]))
        ref = node.inputs[variable[0]]
        node = build.producer(ref)
    return steps[::-1], ref


def _weights(build: Rewriter, linear: Node) -> Array | None:
    """Its constant weights, with input channels and then output channels as the last two axes."""
    weights, attrs = build.value(linear.inputs[1]), build.attrs(linear)
    if weights is None or weights.ndim != _CONVOLUTIONS.get(linear.op, 2) or not weights.size:
        return None
    return weights.T if attrs.get("transpose_b") or attrs.get("adj_y") else weights


def _output_count(linear: Node, weights: Array) -> int:
    return int(weights.shape[-1] * (weights.shape[-2] if linear.op == "DepthwiseConv2dNative" else 1))


def _channels(build: Rewriter, linear: Node, count: int) -> _Channels | None:
    rank = 2 if linear.op == "MatMul" else rank_of(build, linear.name) if linear.op == "BatchMatMulV2" else None
    rank = _CONVOLUTIONS.get(linear.op, rank)
    return None if rank is None else _Channels(rank, build.attrs(linear).get("data_format", b"")[:2] == b"NC", count)


def _composed(build: Rewriter, steps: list[tuple[Node, int]], channels: _Channels) -> _Affine | None:
    scale, shift = np.ones(channels.size), None
    with np.errstate(all="ignore"):
        for node, index in steps:
            step = _as_affine(build, node, index, channels)
            if step is None:
                return None
            scale, shift = scale * step.scale, None if shift is None else shift * step.scale
            if step.shift is not None:
                shift = step.shift if shift is None else shift + step.shift
    is_tame = np.isfinite(scale).all() and scale.all() and (shift is None or np.isfinite(shift).all())
    return _Affine(scale, shift) if is_tame else None


def _as_affine(build: Rewriter, node: Node, index: int, channels: _Channels) -> _Affine | None:
    attrs, ones = build.attrs(node), np.ones(channels.size)
    values = [value.astype(np.float64) for value in map(build.value, node.inputs) if value is not None]
    if node.op == "BiasAdd" or node.op in FUSED_BATCH_NORMS:
        is_aligned = (attrs["data_format"][:2] == b"NC") == channels.is_first or channels.rank == 2
        if index or not is_aligned or any(value.shape != ones.shape for value in values):
            return None
        if node.op == "BiasAdd":
            return _Affine(ones, values[0])
        if attrs["is_training"] or len(attrs["data_format"]) != channels.rank:
            return None
        gamma, beta, mean, variance = values
        scale = gamma / np.sqrt(variance + attrs["epsilon"])
        return _Affine(scale, beta - mean * scale)
    operand = _per_channel(values[0], channels)
    if operand is None:
        return None
    if node.op == "Sub":
        return _Affine(-ones, operand) if index else _Affine(ones, -operand)
    if node.op == "RealDiv":
        return None if index else _Affine(1 / operand, None)
    return _Affine(operand, None) if node.op == "Mul" else _Affine(ones, operand)


def _per_channel(operand: Array, channels: _Channels) -> Array | None:
    """One number for each channel, if broadcasting the operand does no more than that."""
    if operand.ndim > channels.rank:
        return None
    dims = (1,) * (channels.rank - operand.ndim) + operand.shape
    along = dims[1 if channels.is_first else -1]
    if operand.size != along or along not in (1, channels.size):
        return None
    return np.broadcast_to(operand.reshape(-1), channels.size)


def _rebuilt(
    build: Rewriter, linear: Node, x: Ref, weights: Array, scale: Array, shift: Array | None, channels: _Channels
) -> Ref | None:
    with np.errstate(all="ignore"):
        bias = None if shift is None else shift.astype(weights.dtype)
    if bias is not None and not np.isfinite(bias).all():
        return None
    if (scale == 1).all():
        result = linear.name if x == linear.inputs[0] else with_input(build, linear, 0, x)
    elif (scaled := _scaled(weights, scale)) is None:
        return None
    else:
        plain = {flag: False for flag in ("transpose_b", "adj_y") if flag in build.attrs(linear)}
        result = build.like(linear, x, build.const(scaled, name="weights"), name=linear.op, **plain)
    if bias is None:
        return result
    data_format = "NCHW" if channels.is_first else "NHWC"
    return build.op("BiasAdd", result, build.const(bias, name="bias"), data_format=data_format)


def _scaled(weights: Array, scale: Array) -> Array | None:
    """None if a weight overflows or underflows. One that became zero would turn an infinite input into NaN."""
    try:
        with np.errstate(all="raise"):
            return weights * scale.astype(weights.dtype)
    except FloatingPointError:
        return None
