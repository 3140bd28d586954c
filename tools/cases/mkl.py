"""TensorFlow's private ops for oneDNN.

Record them on their own: TF_ENABLE_ONEDNN_OPTS=1 python tools/record_cases.py mkl
"""

import itertools
import os

import attrs
from cases._signals import Signals
from recording import op

make = Signals(11)
ACTIVATIONS = ["Relu", "Relu6", "Elu", "LeakyRelu"]


def cases():
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "1":
        raise SystemExit("Set TF_ENABLE_ONEDNN_OPTS=1 to record mkl.")
    for family in (products, convolutions, fusions, pools, norms):
        yield from map(labelled, family())
    yield from made_by_the_remapper()


def labelled(case):
    node = case.graph.nodes["y"].with_attrs(_kernel="MklNameChangeOp")
    return attrs.evolve(case, graph=case.graph.with_nodes([node]))


def products():
    yield op("_MklMatMul", make(2, 4), make(4, 3))
    yield op("_MklMatMul", make(4, 2), make(3, 4), transpose_a=True, transpose_b=True)
    yield op("_MklMatMul", make(2, 4), make(3, 3))
    yield op("_MklBatchMatMul", make(2, 2, 4), make(2, 3, 4), adj_y=True)
    yield op("_MklBatchMatMul", make(2, 2, 4), make(1, 4, 3))
    yield op("_MklBatchMatMulV2", make(2, 1, 4, 2), make(3, 4, 3), adj_x=True)
    yield op("_MklEinsum", [make(2, 3, 4), make(2, 5, 4)], equation="bik,bjk->bji")
    yield op("_MklTranspose", make(2, 3, 4), [2, 0, 1])
    yield op("_MklConjugateTranspose", make(2, 3, 4), [1, 0, 2])
    yield op("_MklSoftmax", make(2, 3, 4))


def convolutions():
    x, filters = make(2, 5, 4, 2), make(2, 3, 2, 3)
    common = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    for name, channels in ("Conv2D", 3), ("DepthwiseConv2dNative", 6):
        name, flow = f"_MklNative{name}", make(2, 3, 2, channels)
        yield op(name, x, filters, **common)
        yield op(name, x, filters, strides=[1] * 4, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0])
        yield op(f"{name}BackpropInput", list(x.shape), filters, flow, **common)
        yield op(f"{name}BackpropFilter", x, list(filters.shape), flow, **common)
    x, filters, flow = make(1, 3, 4, 3, 2), make(2, 2, 2, 2, 3), make(1, 3, 2, 3, 3)
    common = {"strides": [1, 1, 2, 1, 1], "padding": "SAME"}
    yield op("_MklNativeConv3D", x, filters, **common)
    yield op("_MklNativeConv3DBackpropInputV2", list(x.shape), filters, flow, **common)
    yield op("_MklNativeConv3DBackpropFilterV2", x, list(filters.shape), flow, **common)


def fusions():
    x, filters = make(1, 3, 3, 2), make(2, 2, 2, 3)
    volume, volume_filters = make(1, 2, 2, 2, 2), make(2, 2, 2, 2, 3)
    for added, step in itertools.product([[], ["Add"]], ACTIVATIONS):
        common = {"fused_ops": ["BiasAdd", *added, step], "padding": "SAME", "leakyrelu_alpha": 0.3}
        args = [make(3), *[make(1, 3, 3, 3) for _ in added]]
        yield op("_MklNativeFusedConv2D", x, filters, args, [], strides=[1] * 4, num_args=len(args), **common)
        args = [make(3), *[make(1, 2, 2, 2, 3) for _ in added]]
        yield op("_MklNativeFusedConv3D", volume, volume_filters, args, strides=[1] * 5, **common)
    for step in "Relu", "Relu6", "Elu", "_FusedHardSwish":
        common = {"fused_ops": ["BiasAdd", step], "strides": [1] * 4, "padding": "VALID"}
        yield op("_MklNativeFusedDepthwiseConv2dNative", x, filters, [make(6)], **common)
    for step in *ACTIVATIONS, "Tanh", "Sigmoid", "GeluExact", "GeluApproximate", "Add":
        args = [make(3), make(2, 3)] if step == "Add" else [make(3)]
        yield op("_MklNativeFusedMatMul", make(2, 4), make(4, 3), args, fused_ops=["BiasAdd", step])


def pools():
    for suffix, x, size in ("", make(2, 5, 4, 2), [1, 2, 2, 1]), ("3D", make(1, 3, 4, 3, 2), [1, 2, 2, 2, 1]):
        common = {"ksize": size, "strides": size, "padding": "SAME"}
        flow = make(*[-(-length // stride) for length, stride in zip(x.shape, size, strict=True)])
        yield op(f"_MklNativeMaxPool{suffix}", x, **common, ports=[0])
        yield op(f"_MklNativeAvgPool{suffix}", x, **common)
        yield op(f"_MklNativeAvgPool{suffix}Grad", list(x.shape), flow, **common)


def norms():
    x, flow, scale, offset, mean, variance = make(2, 2, 2, 4), make(2, 2, 2, 4), make(4), make(4), make(4), make.unit(4)
    for version, is_training in itertools.product(["", "V2", "V3"], [True, False]):
        common = {"is_training": is_training, "epsilon": 0.01, "ports": range(3)}
        yield op(f"_MklNativeFusedBatchNorm{version}", x, scale, offset, mean, variance, **common)
        statistics = [x.mean((0, 1, 2)), x.var((0, 1, 2))] if is_training else [mean, variance]
        reserved = [make(0)] if version == "V3" else []
        yield op(f"_MklNativeFusedBatchNormGrad{version}", flow, x, scale, *statistics, *reserved, **common)
    common = {"activation_mode": "Relu", "is_training": False, "ports": [0]}
    yield op("_MklNativeFusedBatchNormEx", x, scale, offset, mean, variance, [], **common)


def made_by_the_remapper():
    for shape in (3, 4), (2, 3, 4), (1, 2, 3, 4):
        yield op("_MklLayerNorm", make(*shape), make(4), make(4), epsilon=0.01)
    yield op("_MklSwish", make(2, 5))
    yield op("_MklFusedMish", make(2, 5))
    a, b = make(2, 2, 3, 4), make(2, 2, 4, 3)
    yield op("_MklFusedBatchMatMulV2", a, b, [make(1)], fused_ops=["Mul"])
    yield op("_MklFusedBatchMatMulV2", a, b, [make(1), make(2, 1, 3, 3)], fused_ops=["Mul", "Add"])
