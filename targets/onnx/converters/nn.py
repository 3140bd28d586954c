"""Biases, activations, softmax and losses."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    apply,
    arange,
    clip,
    equal,
    expand,
    reduce,
    shape_of,
    size,
    squeeze,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._formulas import exp, expm1, log, log1p
from graphdef.targets.onnx.layouts import in_one_layout
from graphdef.targets.onnx.registry import converter

_SELU_SCALE = 1.0507009873554805
_SELU_SCALED_ALPHA = 1.7580993408473768

converter("ReluGrad")(lambda build, dy, x: dy * (x > 0).cast(dy.dtype))
converter("Relu6Grad")(lambda build, dy, x: dy * ((x > 0) & (x < 6)).cast(dy.dtype))
converter("EluGrad")(lambda build, dy, y: where(y < 0, (y + 1) * dy, dy))
converter("SeluGrad")(lambda build, dy, y: dy * where(y >= 0, _SELU_SCALE, y + _SELU_SCALED_ALPHA))
converter("SoftplusGrad")(lambda build, dy, x: dy / (exp(-x) + 1))
converter("SoftsignGrad")(lambda build, dy, x: dy / ((abs(x) + 1) * (abs(x) + 1)))
converter("L2Loss")(lambda build, x: reduce("ReduceSum", x * x * 0.5, None))


@converter(traits.BIAS_ADDITIONS)
def bias_add(build: OnnxBuilder, x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    if data_format == "NCHW":
        bias = unsqueeze(bias, *range(1, x.rank - 1))
    (x, bias), perm = in_one_layout([x, bias])
    return x + bias if perm is None else (x + bias).transpose(perm)


@converter("BiasAddGrad")
def bias_add_gradient(build: OnnxBuilder, gradient: Value, *, data_format: str) -> Value:
    channels = 1 if data_format == "NCHW" else gradient.rank - 1
    return reduce("ReduceSum", gradient, [axis for axis in range(gradient.rank) if axis != channels])


@converter("Relu")
def relu(build: OnnxBuilder, x: Value) -> Value:
    return apply("Max", x, 0) if x.dtype.is_integer else build.op("Relu", x)


@converter("Relu6")
def relu6(build: OnnxBuilder, x: Value) -> Value:
    return clip(x, 0, 6) if x.dtype.is_integer else build.op("Clip", x, 0, 6)


@converter("LeakyRelu")
def leaky_relu(build: OnnxBuilder, x: Value, *, alpha: float) -> Value:
    return where(x > 0, x, x * alpha) if x.dtype is DType.float64 else build.op("LeakyRelu", x, alpha=alpha)


@converter("LeakyReluGrad")
def leaky_relu_gradient(build: OnnxBuilder, gradient: Value, x: Value, *, alpha: float) -> Value:
    return where(x > 0, gradient, gradient * alpha)


@converter("Elu")
def elu(build: OnnxBuilder, x: Value) -> Value:
    return where(x < 0, expm1(x), x) if x.dtype is DType.float64 else build.op("Elu", x)


@converter("Selu")
def selu(build: OnnxBuilder, x: Value) -> Value:
    if x.dtype is DType.float64:
        return where(x < 0, _SELU_SCALED_ALPHA * expm1(x), _SELU_SCALE * x)
    return build.op("Selu", x)


@converter("Softplus")
def softplus(build: OnnxBuilder, x: Value) -> Value:
    return apply("Relu", x) + log1p(exp(-abs(x))) if x.dtype is DType.float64 else build.op("Softplus", x)


@converter("Softsign")
def softsign(build: OnnxBuilder, x: Value) -> Value:
    return x / (abs(x) + 1) if x.dtype is DType.float64 else build.op("Softsign", x)


@converter("Softmax", "LogSoftmax")
def softmax(build: OnnxBuilder, logits: Value, *, op: str) -> Value:
    if op == "Softmax" or logits.dtype is DType.float32:
        return build.op(op, logits, axis=-1)
    # In double precision, ONNX Runtime's own operator loses NaNs and large differences.
    shifted = logits - reduce("ReduceMax", logits, [-1], keep=True)
    return shifted - log(reduce("ReduceSum", exp(shifted), [-1], keep=True))


@converter("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(build: OnnxBuilder, logits: Value, labels: Value) -> list[Value]:
    logits = expand(logits, shape_of(logits + labels)).with_shape((None, None))
    return [
        reduce("ReduceSum", labels * -softmax(build, logits, op="LogSoftmax"), [1]),
        apply("Softmax", logits) - labels,
    ]


@converter("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(build: OnnxBuilder, logits: Value, labels: Value) -> list[Value]:
    column = unsqueeze(labels.cast(DType.int64), 1)
    loss = 0 - squeeze(build.op("GatherElements", softmax(build, logits, op="LogSoftmax"), column, axis=1), 1)
    return [loss, apply("Softmax", logits) - equal(column, arange(build, size(logits, 1))).cast(logits.dtype)]
