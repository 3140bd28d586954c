"""Neural network ops that TensorFlow runs on the CPU only through oneDNN.

Record them on their own: TF_ENABLE_ONEDNN_OPTS=1 python tools/record_cases.py nn_with_onednn
"""

import itertools
import os

from cases._signals import Signals
from recording import op

make = Signals(9)
ACTIVATIONS = [[], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"]]


def cases():
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "1":
        raise SystemExit("Set TF_ENABLE_ONEDNN_OPTS=1 to record nn_with_onednn.")
    for family in (products, convolutions, batch_norm, channels_first):
        yield from family()


def products():
    yield op("_FusedMatMul", make(2, 4), make(4, 3), [make(1, 3)], fused_ops=["BiasAdd"])
    for step in "GeluExact", "GeluApproximate", "Add":
        args = [make(3), make(2, 3)] if step == "Add" else [make(3)]
        yield op("_FusedMatMul", make(2, 4), make(4, 3), args, fused_ops=["BiasAdd", step])


def convolutions():
    x, filters = make(1, 4, 4, 2), make(2, 2, 2, 3)
    volume, volume_filters = make(1, 3, 3, 3, 2), make(2, 2, 2, 2, 3)
    for activation, added in itertools.product(ACTIVATIONS, [[], ["Add"]]):
        attrs = {"fused_ops": ["BiasAdd", *added, *activation], "padding": "SAME", "leakyrelu_alpha": 0.3}
        args = [make(3), *[make(1, 3, 3, 3, 3) for _ in added]]
        yield op("_FusedConv3D", volume, volume_filters, args, strides=[1] * 5, **attrs)
        args = [make(3), *[make(1, 4, 4, 3) for _ in added]]
        yield op("_FusedConv2D", x, filters, args, [], strides=[1] * 4, num_args=len(args), **attrs)
    attrs = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    for activation in *ACTIVATIONS[:4], ["_FusedHardSwish"]:
        yield op("_FusedDepthwiseConv2dNative", x, filters, [make(6)], fused_ops=["BiasAdd", *activation], **attrs)
    yield op("_FusedConv2D", x, filters, [make(1, 1, 1, 3)], [], fused_ops=["BiasAdd"], num_args=1, **attrs)
    for step in "_MklSwish", "_FusedHardSwish", "Mish":
        yield op("_FusedConv2D", x, filters, [make(3)], [], fused_ops=["BiasAdd", step], num_args=1, **attrs)
    attrs = {"strides": [1] * 5, "padding": "VALID", "padding_list": [0, 0, 1, 0, 0, 2, 1, 1, 0, 0]}
    yield op("_FusedConv3D", volume, volume_filters, [make(3)], fused_ops=["BiasAdd"], **attrs)


def batch_norm():
    for is_training in True, False:
        inputs = make(2, 2, 2, 4), make(4), make(4), make(4), make.unit(4), []
        attrs = {"activation_mode": "Relu", "is_training": is_training, "epsilon": 0.01}
        yield op("_FusedBatchNormEx", *inputs, **attrs, ports=range(3 if is_training else 1))


def channels_first():
    x, filters, flow = make(2, 2, 6, 5), make(2, 3, 2, 4), make(2, 4, 3, 5)
    attrs = {"strides": [1, 1, 2, 1], "padding": "SAME", "data_format": "NCHW"}
    for dilations in [1, 1, 1, 1], [1, 1, 1, 2]:
        yield op("Conv2D", x, filters, **attrs, dilations=dilations)
        yield op("Conv2DBackpropInput", list(x.shape), filters, flow, **attrs, dilations=dilations)
        yield op("Conv2DBackpropFilter", x, list(filters.shape), flow, **attrs, dilations=dilations)
        yield op("DepthwiseConv2dNative", x, filters, **attrs, dilations=dilations)
    for name in "MaxPool", "AvgPool":
        yield op(name, x, ksize=[1, 1, 3, 2], **attrs)
    attrs = {"strides": [1, 1, 1, 2, 1], "padding": "SAME", "data_format": "NCDHW"}
    yield op("Conv3D", make(1, 2, 4, 4, 3), make(2, 2, 2, 2, 3), **attrs, dilations=[1, 1, 2, 1, 1])
    for name in "MaxPool3D", "AvgPool3D":
        yield op(name, make(1, 2, 4, 4, 3), ksize=[1, 1, 2, 3, 2], **attrs)
