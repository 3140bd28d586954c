"""Ops grouped by trait, so that one shape, rewrite or batching rule can serve a whole family."""


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


# One input, handed on as it is.
IDENTITIES = _ops(
    "Identity Snapshot StopGradient PreventGradient DeepCopy GuaranteeConst DebugGradientIdentity DebugIdentityV2"
)

# One input and one output of its shape; each element depends on its counterpart alone. The dtype may change.
UNARY_ELEMENTWISE = _ops(
    """
    Abs Acos Acosh Angle Asin Asinh Atan Atanh Ceil ComplexAbs Conj Cos Cosh Digamma Erf Erfc Erfinv Exp Expm1 Floor
    Imag Inv Invert IsFinite IsInf IsNan Lgamma Log Log1p LogicalNot Ndtri Neg PopulationCount Real Reciprocal Rint
    Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh
    BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1
    Dawsn Expint FresnelCos FresnelSin Spence
    Elu LeakyRelu Relu Relu6 Selu Softplus Softsign
    Bucketize Cast FakeQuantWithMinMaxArgs OnesLike ZerosLike
    AsString DecodeBase64 EncodeBase64 StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringStrip
    StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper
    """
)

COMPARISONS = _ops("Equal NotEqual Greater GreaterEqual Less LessEqual")

# Two inputs that broadcast as in NumPy, and one output.
BROADCASTING_BINARY = COMPARISONS | _ops(
    """
    Add AddV2 Sub Mul MulNoNan Div DivNoNan RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod Pow Maximum Minimum
    SquaredDifference Atan2 Complex NextAfter Xdivy Xlogy Xlog1py Igamma Igammac IgammaGradA
    RandomGammaGrad Polygamma Zeta
    BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift LogicalAnd LogicalOr
    """
)

# Two inputs of one shape, which do not broadcast, and one output of that shape.
SAME_SHAPE_BINARY = _ops(
    """
    ApproximateEqual EluGrad FakeQuantWithMinMaxArgsGradient InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad
    RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad
    """
)

# (input, axes), with `keep_dims`.
REDUCTIONS = _ops("All Any EuclideanNorm Max Mean Min Prod Sum")
# (input, axis), giving indices without that axis.
ARG_REDUCTIONS = _ops("ArgMax ArgMin")
# (input, axis), with `exclusive` and `reverse`.
SCANS = _ops("Cumprod Cumsum CumulativeLogsumexp")

# The elements of the first input in their order, in another shape.
RESHAPES = _ops("ExpandDims Reshape Squeeze")

# They write into their first input, and give that.
IN_PLACE_OPS = _ops("InplaceAdd InplaceSub InplaceUpdate")

BATCH_MATMULS = _ops("BatchMatMul BatchMatMulV2 BatchMatMulV3")
FUSED_BATCH_NORMS = _ops("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
RESIZES = _ops("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor")

# (data, sorted segment ids)
SORTED_SEGMENT_REDUCTIONS = _ops("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum")
# (data, segment ids, number of segments)
UNSORTED_SEGMENT_REDUCTIONS = _ops("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum")
# (tensor, indices, updates)
TENSOR_SCATTERS = _ops("TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate")

# Control flow through functions.
CALLS = _ops("PartitionedCall StatefulPartitionedCall")
IFS = _ops("If StatelessIf")
CASES = _ops("Case StatelessCase")
WHILES = _ops("While StatelessWhile")

# Control flow through dead tensors and frames. `graphdef.ir.analysis.order` has the Merge and NextIteration ops.
SWITCHES = _ops("Switch RefSwitch")
ENTERS = _ops("Enter RefEnter")
EXITS = _ops("Exit RefExit")

# Stateful ops that draw random numbers.
RANDOM_OPS = frozenset(
    [
        "Multinomial",
        "ParameterizedTruncatedNormal",
        "RandomGamma",
        "RandomPoisson",
        "RandomPoissonV2",
        "RandomShuffle",
        "RandomStandardNormal",
        "RandomUniform",
        "RandomUniformInt",
        "TruncatedNormal",
    ]
)
