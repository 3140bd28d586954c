"""Biases, activations, softmax and losses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._elementwise import BinaryFunction, check_broadcast, working_copy
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

_SELU_SCALE = 1.0507009873554805
_SELU_SCALED_ALPHA = 1.7580993408473768


@kernel("BiasAdd", "BiasAddV1")
def bias_add(x: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    axis = _channel_axis(x, data_format)
    require_shape(bias, (x.shape[axis],), "the bias")
    result: Array = x + (bias if axis == x.ndim - 1 else bias.reshape(-1, *[1] * (x.ndim - 2)))
    return result


@kernel("BiasAddGrad")
def bias_add_gradient(gradient: Array, *, data_format: str) -> Array:
    channels = _channel_axis(gradient, data_format)
    total: Array = working_copy(gradient).sum(axis=tuple(axis for axis in range(gradient.ndim) if axis != channels))
    return total.astype(gradient.dtype, copy=False)


def _channel_axis(x: Array, data_format: str) -> int:
    if x.ndim < 2:
        raise GraphError(f"the input must have rank 2 or more, but has shape {list(x.shape)}")
    return 1 if data_format == "NCHW" else x.ndim - 1


@kernel("Relu")
def relu(x: Array) -> Any:
    return np.maximum(x, x.dtype.type(0))


@kernel("Relu6")
def relu6(x: Array) -> Any:
    return np.minimum(relu(x), x.dtype.type(6))


@kernel("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float) -> Array:
    return np.where(x > 0, x, x * x.dtype.type(alpha))


@kernel("Elu")
def elu(x: Array) -> Array:
    wide = working_copy(x)
    return np.where(wide < 0, np.expm1(wide), wide).astype(x.dtype, copy=False)


@kernel("Selu")
def selu(x: Array) -> Array:
    wide = working_copy(x)
    return np.where(wide < 0, _SELU_SCALED_ALPHA * np.expm1(wide), _SELU_SCALE * wide).astype(x.dtype, copy=False)


@kernel("Softplus")
def softplus(x: Array) -> Any:
    wide = working_copy(x)
    return (np.maximum(wide, 0) + np.log1p(np.exp(-np.abs(wide)))).astype(x.dtype, copy=False)


@kernel("Softsign")
def softsign(x: Array) -> Any:
    return x / (np.abs(x) + x.dtype.type(1))


def _activation_gradient(op: str) -> Callable[[BinaryFunction], BinaryFunction]:
    """Register a formula of the gradient and of the activation's input or output, which must have one shape."""

    def register(formula: BinaryFunction) -> BinaryFunction:
        @kernel(op)
        def checked(gradient: Array, x: Array) -> Array:
            require_shape(gradient, x.shape, "the gradient")
            return formula(working_copy(gradient), working_copy(x)).astype(x.dtype, copy=False)

        return formula

    return register


@_activation_gradient("ReluGrad")
def relu_gradient(gradient: Array, x: Array) -> Any:
    return gradient * (x > 0)


@_activation_gradient("Relu6Grad")
def relu6_gradient(gradient: Array, x: Array) -> Any:
    return gradient * ((x > 0) & (x < 6))


@kernel("LeakyReluGrad")
def leaky_relu_gradient(gradient: Array, x: Array, *, alpha: float) -> Array:
    require_shape(gradient, x.shape, "the gradient")
    return np.where(x > 0, gradient, gradient * x.dtype.type(alpha))


@_activation_gradient("EluGrad")
def elu_gradient(gradient: Array, y: Array) -> Array:
    return np.where(y < 0, (y + 1) * gradient, gradient)


@_activation_gradient("SeluGrad")
def selu_gradient(gradient: Array, y: Array) -> Array:
    return gradient * np.where(y >= 0, _SELU_SCALE, y + _SELU_SCALED_ALPHA)


@_activation_gradient("SoftplusGrad")
def softplus_gradient(gradient: Array, x: Array) -> Any:
    return gradient / (np.exp(-x) + 1)


@_activation_gradient("SoftsignGrad")
def softsign_gradient(gradient: Array, x: Array) -> Any:
    return gradient / np.square(np.abs(x) + 1)


@kernel("Softmax")
def softmax(logits: Array) -> Array:
    powers: Array = np.exp(_shifted(logits))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers.astype(logits.dtype, copy=False)


@kernel("LogSoftmax")
def log_softmax(logits: Array) -> Array:
    shifted = _shifted(logits)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted.astype(logits.dtype, copy=False)


def _shifted(logits: Array) -> Array:
    """Each row less its maximum, so that no exponential overflows."""
    require(logits.ndim, "the logits must have rank 1 or more")
    wide = working_copy(logits)
    shifted: Array = wide - wide.max(axis=-1, keepdims=True, initial=-np.inf)
    return shifted


@kernel("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    check_broadcast(logits, labels)
    wide, wanted = np.broadcast_arrays(working_copy(logits), working_copy(labels))
    require_rank(wide, 2, "the logits, broadcast against the labels,")
    loss = (wanted * -log_softmax(wide)).sum(axis=1)
    return loss.astype(logits.dtype, copy=False), (softmax(wide) - wanted).astype(logits.dtype, copy=False)


@kernel("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    require_rank(logits, 2, "the logits")
    require_shape(labels, logits.shape[:1], "the labels")
    classes = logits.shape[1]
    require(classes, "there must be at least one class")
    outside = (labels < 0) | (labels >= classes)
    if outside.any():
        raise GraphError(f"the label {labels[outside][0]} is not in [0, {classes})")
    wide, chosen = working_copy(logits), (np.arange(len(labels)), labels)
    gradient = softmax(wide)
    gradient[chosen] -= 1
    return (0 - log_softmax(wide)[chosen]).astype(logits.dtype, copy=False), gradient.astype(logits.dtype, copy=False)


@kernel("L2Loss")
def l2_loss(x: Array) -> Any:
    return (np.square(working_copy(x)) * 0.5).sum().astype(x.dtype)
