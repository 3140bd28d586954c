"""What ops have in common. Code asks `op in REDUCTIONS`, and one rule serves every op of a trait."""

from __future__ import annotations


class Trait(set[str]):
    """The ops that have a property. It grows when a user registers an op, so read it when you need it."""

    def __init__(self, names: str = "", *narrower: Trait) -> None:
        super().__init__(set(names.split()).union(*narrower))
        self.implied: list[Trait] = [self]
        for trait in narrower:
            trait.implied.append(self)


# One input, handed on as it is.
IDENTITIES = Trait(
    "Identity Snapshot StopGradient PreventGradient DeepCopy GuaranteeConst DebugGradientIdentity DebugIdentityV2"
)

# One input and one output of its shape; each element depends on its counterpart alone. The dtype may change.
UNARY_ELEMENTWISE = Trait(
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

COMPARISONS = Trait("Equal NotEqual Greater GreaterEqual Less LessEqual")

# Two inputs that broadcast as in NumPy, and one output.
BROADCASTING_BINARY = Trait(
    """
    Add AddV2 Sub Mul MulNoNan Div DivNoNan RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod Pow Maximum Minimum
    SquaredDifference Atan2 Complex NextAfter Xdivy Xlogy Xlog1py Igamma Igammac IgammaGradA
    RandomGammaGrad Polygamma Zeta
    BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift LogicalAnd LogicalOr
    """,
    COMPARISONS,
)
# The same with any number of inputs.
BROADCASTING = Trait("", BROADCASTING_BINARY)

ADDITIONS = Trait("Add AddV2")
BIAS_ADDITIONS = Trait("BiasAdd BiasAddV1")
# For floats, these are one op.
DIVISIONS = Trait("Div RealDiv")
SELECTS = Trait("Select SelectV2")
# Two inputs that can change places with no change to any bit of a result that is not NaN. Strings are not added so.
# TensorFlow's own mark is wider: its Maximum and Minimum choose between 0 and -0 by place.
COMMUTATIVE = Trait(
    "Mul SquaredDifference Equal NotEqual LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor", ADDITIONS
)
# The functions that a fused convolution or product can apply to its result.
FUSED_ACTIVATIONS = Trait("Relu Relu6 Elu LeakyRelu Tanh Sigmoid")

# Two inputs of one shape, which do not broadcast, and one output of that shape.
SAME_SHAPE_BINARY = Trait(
    """
    ApproximateEqual EluGrad FakeQuantWithMinMaxArgsGradient InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad
    RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad
    """
)

# (input, axes), with `keep_dims`.
REDUCTIONS = Trait("All Any EuclideanNorm Max Mean Min Prod Sum")
# (input, axis), giving indices without that axis.
ARG_REDUCTIONS = Trait("ArgMax ArgMin")
# (input, axis), with `exclusive` and `reverse`.
SCANS = Trait("Cumprod Cumsum CumulativeLogsumexp")

# The elements of the first input in their order, in another shape.
RESHAPES = Trait("ExpandDims Reshape Squeeze")

SPLITS = Trait("Split SplitV")
PADS = Trait("Pad PadV2 MirrorPad")
# They read nothing of their input but its shape.
SHAPE_READERS = Trait("Shape ShapeN Size Rank ZerosLike OnesLike")

# How many elements they give depends on the values of an input, but is bounded by its size.
SIZED_WITHIN_INPUT = Trait("BroadcastGradientArgs ListDiff Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 Where")
# The shape of a result depends on the values of an input that need not be a size or an axis.
DATA_DEPENDENT_SHAPE = Trait(
    "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 "
    "NonMaxSuppressionWithOverlaps Range",
    SIZED_WITHIN_INPUT,
)

# They write into their first input, and give that.
IN_PLACE_OPS = Trait("InplaceAdd InplaceSub InplaceUpdate")

BATCH_MATMULS = Trait("BatchMatMul BatchMatMulV2 BatchMatMulV3")
# (input, filter), and the gradients of those with respect to each.
CONVOLUTIONS = Trait("Conv2D Conv3D DepthwiseConv2dNative")
TRANSPOSED_CONVOLUTIONS = Trait("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput")
FILTER_GRADIENTS = Trait("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter")
POOLS = Trait("AvgPool AvgPool3D MaxPool MaxPool3D")
FUSED_BATCH_NORMS = Trait("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
RESIZES = Trait("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor")

# (data, sorted segment ids)
SORTED_SEGMENT_REDUCTIONS = Trait("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum")
# (data, segment ids, number of segments)
UNSORTED_SEGMENT_REDUCTIONS = Trait("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum")
# (tensor, indices, updates)
TENSOR_SCATTERS = Trait("TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate")

# Control flow through functions.
CALLS = Trait("PartitionedCall StatefulPartitionedCall")
IFS = Trait("If StatelessIf")
CASES = Trait("Case StatelessCase")
WHILES = Trait("While StatelessWhile")
FUNCTIONAL_CONTROL_FLOW = Trait("", IFS, CASES, WHILES)

# Control flow through dead tensors and frames. `graphdef.ir.analysis.order` has the Merge and NextIteration ops.
SWITCHES = Trait("Switch RefSwitch")
ENTERS = Trait("Enter RefEnter")
EXITS = Trait("Exit RefExit")

# Stateful ops that draw random numbers.
RANDOM_OPS = Trait(
    """
    Multinomial ParameterizedTruncatedNormal RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle
    RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal
    """
)
# They end a run if their input is not as it should be.
CHECKS = Trait("Assert CheckNumerics CheckNumericsV2")

# TensorFlow 1's variables, whose output is a reference.
REF_VARIABLES = Trait("Variable VariableV2")
# (variable, value), for either kind of variable.
ASSIGNMENTS = Trait("Assign AssignVariableOp")
INITIALIZATION_TESTS = Trait("IsVariableInitialized VarIsInitializedOp")

# Users' ops that are defined by a graph of other ops.
DEFINED = Trait()
# Users' ops with an effect of which we know nothing.
STATEFUL = Trait()
