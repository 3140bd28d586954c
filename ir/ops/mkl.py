"""TensorFlow's private ops for oneDNN."""

_NAMED_MKL = "BatchMatMul BatchMatMulV2 ConjugateTranspose Einsum MatMul Softmax Transpose"
_NAMED_MKL_NATIVE = """
    AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad
    Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2
    DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput
    FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3
    _FusedBatchNormEx _FusedConv2D _FusedConv3D _FusedDepthwiseConv2dNative _FusedMatMul
"""
# The ops that take and give just what a plain op does.
PLAIN_OPS = {f"_Mkl{op}": op for op in _NAMED_MKL.split()}
PLAIN_OPS |= {f"_MklNative{op.lstrip('_')}": op for op in _NAMED_MKL_NATIVE.split()}
# The private op of each plain one. A max pool gives a workspace as well.
MKL_OPS = {plain: op for op, plain in PLAIN_OPS.items()} | {op: f"_MklNative{op}" for op in ("MaxPool", "MaxPool3D")}

_RECTIFIERS = ("Relu", "Relu6", "Elu", "LeakyRelu")
_SUMS = ("Add", *(f"Add {activation}" for activation in _RECTIFIERS))
# For each fused op, the sequences of steps that its private op can take after a bias.
STEPS_AFTER_BIAS = {
    "_FusedConv2D": (*_RECTIFIERS, *_SUMS, "_MklSwish", "_FusedHardSwish", "Mish"),
    "_FusedConv3D": (*_RECTIFIERS, *_SUMS),
    "_FusedDepthwiseConv2dNative": ("Relu", "Relu6", "Elu", "_FusedHardSwish"),
    "_FusedMatMul": (*_RECTIFIERS, "Tanh", "Sigmoid", "GeluExact", "GeluApproximate", "Add"),
}
