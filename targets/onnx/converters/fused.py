"""The ops that TensorFlow's own optimisers make of several."""

from collections.abc import Iterable, Sequence
from typing import Any

from graphdef.ir.ops.traits import FUSED_ACTIVATIONS
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import flatten
from graphdef.targets.onnx.layouts import in_one_layout
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import as_other_op, converter


def _followed_by(x: Value, operands: Iterable[Value], attrs: dict[str, Any]) -> Value:
    """Each of the `fused_ops` takes its operands in turn."""
    rest, data_format = list(operands), attrs.get("data_format", "NHWC")
    for step in attrs["fused_ops"]:
        count = {"BiasAdd": 1, "Add": 1, "Mul": 1, "FusedBatchNorm": 4}.get(step, 0)
        require(count or step in FUSED_ACTIVATIONS, f"the fused op {step!r:.40} is not supported")
        require(count <= len(rest), "it has too few args for its fused_ops")
        taken, rest = rest[:count], rest[count:]
        if step == "BiasAdd":
            x = as_other_op(step, x, flatten(taken[0]), data_format=data_format)
        elif step == "FusedBatchNorm":
            x = as_other_op(step, x, *taken, data_format=data_format, epsilon=attrs["epsilon"], is_training=False)[0]
        else:
            inputs, perm = in_one_layout([x, *taken])
            x = as_other_op(step, *inputs, alpha=attrs["leakyrelu_alpha"])
            x = x if perm is None else x.transpose(perm)
    return x


@converter("_FusedMatMul")
def fused_matmul(build: OnnxBuilder, a: Value, b: Value, args: list[Value], **attrs: Any) -> Value:
    return _followed_by(as_other_op("MatMul", a, b, **attrs), args, attrs)


@converter("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
def fused_convolution(
    build: OnnxBuilder,
    x: Value,
    filters: Value,
    args: list[Value],
    host: Sequence[Value] = (),
    *,
    op: str,
    **attrs: Any,
) -> Value:
    is_plain = not x.dtype.is_integer and not host and attrs.get("filter_format", "HWIO") == "HWIO"
    require(is_plain and not attrs.get("padding_list"), "only its plain form for floats is supported")
    return _followed_by(as_other_op(op.removeprefix("_Fused"), x, filters, **attrs), args, attrs)


@converter("FusedPadConv2D")
def pad_and_convolve(
    build: OnnxBuilder, x: Value, pads: Value, filters: Value, *, mode: str, strides: tuple[int, ...], padding: str
) -> Value:
    require(max(strides) <= 2, "with a stride above 2, it places its windows in a way of its own")
    padded = as_other_op("MirrorPad", x, pads, mode=mode)
    y: Value = as_other_op("Conv2D", padded, filters, strides=strides, padding=padding)
    return y


@converter("FusedResizeAndPadConv2D")
def resize_pad_and_convolve(
    build: OnnxBuilder, x: Value, size: Value, *others: Value, resize_align_corners: bool, **attrs: Any
) -> Value:
    resized = as_other_op("ResizeBilinear", x, size, align_corners=resize_align_corners).cast(x.dtype)
    y: Value = as_other_op("FusedPadConv2D", resized, *others, **attrs)
    return y
