"""What ops have in common. Code asks `op in REDUCTIONS`, and one rule serves every op of a trait."""

from __future__ import annotations

EVERY_TRAIT: list[Trait] = []


class Trait(set[str]):
    """The ops that have a property. It grows when a user registers an op, so read it when you need it."""

    def __init__(self, names: str = "", *narrower: Trait) -> None:
        super().__init__(set(names.split()).union(*narrower))
        self._narrower = narrower
        EVERY_TRAIT.append(self)

    def follows_from(self, other: Trait) -> bool:
        return self is other or any(trait.follows_from(other) for trait in self._narrower)


# One input, handed on as it is.
PLAIN_IDENTITIES = Trait("Identity Snapshot StopGradient PreventGradient")
IDENTITIES = Trait("DeepCopy GuaranteeConst DebugGradientIdentity DebugIdentityV2", PLAIN_IDENTITIES)

# Placeholders that have no default, and so must be fed.
REQUIRED_INPUTS = Trait("Placeholder PlaceholderV2")
PLACEHOLDERS = Trait("PlaceholderWithDefault", REQUIRED_INPUTS)
# Every element of the result is the same.
FILLS = Trait("Fill ZerosLike OnesLike")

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
    StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper UnicodeScript
    """
)

# Whether a float is a NaN or an infinity.
FLOAT_TESTS = Trait("IsFinite IsInf IsNan")
# Their results are whole numbers, and flat between the steps.
ROUNDINGS = Trait("Ceil Floor FloorDiv Rint Round Sign TruncateDiv")
# They change what is negative, or past a bound, and hand on the rest.
RECTIFIERS = Trait("Elu LeakyRelu Relu Relu6")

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
# With one operand fixed, the result is a line in the other; for a division, in the first.
AFFINE = Trait("Sub Mul", ADDITIONS, DIVISIONS)
# The everyday ones, which cannot fail on floats.
ARITHMETIC = Trait("Sub Mul RealDiv Maximum Minimum", ADDITIONS)
BITWISE = Trait("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift")
# They add or subtract their operands, or the elements of one.
SUMS = Trait("AddN Cumsum Mean Sub Sum", ADDITIONS, BIAS_ADDITIONS)
SELECTS = Trait("Select SelectV2")
# Two inputs that can change places with no change to any bit of a result that is not NaN. Strings are not added so.
# TensorFlow's own mark is wider: its Maximum and Minimum choose between 0 and -0 by place.
COMMUTATIVE = Trait(
    "Mul SquaredDifference Equal NotEqual LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor", ADDITIONS
)
# The functions that a fused convolution or product can apply to its result.
FUSED_ACTIVATIONS = Trait("Relu Relu6 Elu LeakyRelu Tanh Sigmoid")

# (y, dy), where y is the output of the op that they are named after.
GRADIENTS_FROM_OUTPUT = Trait("InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad")
# Two inputs of one shape, which do not broadcast, and one output of that shape.
SAME_SHAPE_BINARY = Trait(
    """
    ApproximateEqual EluGrad FakeQuantWithMinMaxArgsGradient LeakyReluGrad Relu6Grad ReluGrad SeluGrad SoftplusGrad
    SoftsignGrad
    """,
    GRADIENTS_FROM_OUTPUT,
)

# Each element of the result depends on its counterparts in the inputs alone.
ELEMENTWISE = Trait("ClipByValue", UNARY_ELEMENTWISE, BROADCASTING, SAME_SHAPE_BINARY)

# (input, axes), with `keep_dims`.
REDUCTIONS = Trait("All Any EuclideanNorm Max Mean Min Prod Sum")
# (input, axis), giving indices without that axis.
ARG_REDUCTIONS = Trait("ArgMax ArgMin")
# (input, axis), with `exclusive` and `reverse`.
SCANS = Trait("Cumprod Cumsum CumulativeLogsumexp")

# The elements of the first input in their order, in another shape.
RESHAPES = Trait("ExpandDims Reshape Squeeze")

# Every element of the first input and no other, in another order or repeated.
REORDERINGS = Trait("DepthToSpace ReverseV2 Roll SpaceToDepth Tile Transpose")
SPLITS = Trait("Split SplitV")
SLICES = Trait("Slice StridedSlice Unpack", SPLITS)
JOINS = Trait("Concat ConcatV2 Pack")
PADS = Trait("Pad PadV2 MirrorPad")
# (table, indices, ...)
GATHERS = Trait("Gather GatherNd GatherV2")
# Each element of a result is one of the input's, or padding.
MOVES = Trait("BatchToSpaceND SpaceToBatchND", REORDERINGS, RESHAPES, SLICES, JOINS, PADS)
# The same where an element may be left out, repeated or made zero.
REARRANGEMENTS = Trait(
    "BroadcastTo Diag DiagPart Fill Gather GatherNd GatherV2 MatrixBandPart Reverse ReverseSequence", MOVES
)
# Graphs with unknown sizes pick those apart and multiply them with these, to work out a shape.
SIZE_ARITHMETIC = Trait("StridedSlice Slice Gather GatherV2 Unpack Split Prod Cast Sub Mul")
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
# Sums of products.
PRODUCTS = Trait("Einsum MatMul", BATCH_MATMULS, CONVOLUTIONS, TRANSPOSED_CONVOLUTIONS)
# Their time grows with the cube of the matrix's size.
MATRIX_DECOMPOSITIONS = Trait(
    """
    Cholesky Eig LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixLogarithm MatrixSolve MatrixSolveLs
    MatrixExponential CholeskyGrad BatchCholeskyGrad
    MatrixSquareRoot Qr SelfAdjointEig SelfAdjointEigV2 Svd BatchCholesky BatchMatrixDeterminant BatchMatrixInverse
    BatchMatrixSolve BatchMatrixSolveLs BatchSelfAdjointEig BatchSelfAdjointEigV2 BatchSvd
    """
)
POOLS = Trait("AvgPool AvgPool3D MaxPool MaxPool3D")
FUSED_BATCH_NORMS = Trait("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
RESIZES = Trait("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor")

# (data, sorted segment ids)
SORTED_SEGMENT_REDUCTIONS = Trait("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum")
# (data, segment ids, number of segments)
UNSORTED_SEGMENT_REDUCTIONS = Trait("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum")
# (data, indices, sorted segment ids)
SPARSE_SEGMENT_REDUCTIONS = Trait("SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum")
# (tensor, indices, updates)
TENSOR_SCATTERS = Trait("TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate")

# Control flow through functions.
CALLS = Trait("PartitionedCall StatefulPartitionedCall")
IFS = Trait("If StatelessIf")
CASES = Trait("Case StatelessCase")
WHILES = Trait("While StatelessWhile")
FUNCTIONAL_CONTROL_FLOW = Trait("", IFS, CASES, WHILES)

# Control flow through dead tensors and frames.
SWITCHES = Trait("Switch RefSwitch")
ENTERS = Trait("Enter RefEnter")
EXITS = Trait("Exit RefExit")
MERGES = Trait("Merge RefMerge")
NEXT_ITERATIONS = Trait("NextIteration RefNextIteration")
# They make every output dead but one.
FORKS = Trait("_SwitchN", SWITCHES)
# They hand a tensor on to another frame or iteration.
FRAME_CROSSINGS = Trait("", ENTERS, EXITS, NEXT_ITERATIONS)
LOOP_PARTS = Trait("LoopCond", FRAME_CROSSINGS)
ROUTING = Trait("", FORKS, MERGES, LOOP_PARTS)

# Stateful ops that draw random numbers.
RANDOM_OPS = Trait(
    """
    Multinomial ParameterizedTruncatedNormal RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle
    RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal
    """
)
# (shape, seed), and with "V2" after their names (shape, key, counter, algorithm).
STATELESS_SAMPLERS = Trait(
    "StatelessRandomNormal StatelessRandomUniform StatelessRandomUniformFullInt StatelessTruncatedNormal"
)
# They end a run if their input is not as it should be.
CHECKS = Trait("Assert CheckNumerics CheckNumericsV2")

# TensorFlow 1's variables, whose output is a reference.
REF_VARIABLES = Trait("Variable VariableV2")
VARIABLES = Trait("VarHandleOp", REF_VARIABLES)
# (variable, value), for either kind of variable.
ASSIGNMENTS = Trait("Assign AssignVariableOp")
INITIALIZATION_TESTS = Trait("IsVariableInitialized VarIsInitializedOp")
RESTORES = Trait("Restore RestoreSlice RestoreV2")
SAVES = Trait("Save SaveSlices SaveV2")

EXAMPLE_PARSERS = Trait("ParseExample ParseExampleV2 ParseSingleExample")
# Their kernels need the extra `images`.
IMAGE_CODECS = Trait(
    """
    DecodeJpeg DecodePng DecodeGif DecodeBmp DecodeImage DecodeAndCropJpeg ExtractJpegShape
    EncodeJpeg EncodeJpegVariableQuality
    """
)
# These have many right answers, and ours need not be the one that TensorFlow gives.
NOT_UNIQUE = Trait(
    """
    Svd Qr Eig SelfAdjointEig SelfAdjointEigV2 BatchSvd BatchSelfAdjointEig BatchSelfAdjointEigV2 MatrixSquareRoot
    StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomPoisson StatelessRandomBinomial
    StatelessParameterizedTruncatedNormal StatelessShuffle ApproxTopK EncodePng ImageSummary
    """
)
# In TensorFlow, a result of these may be an input's very buffer: always, or where the op has no work to do.
MAY_ALIAS = Trait(
    """
    Identity IdentityN StopGradient PreventGradient PlaceholderWithDefault EnsureShape CheckNumerics GuaranteeConst
    Print AddN Bitcast BroadcastTo Cast Pack Pad PadV2 Tile Transpose
    """,
    *(IN_PLACE_OPS, REDUCTIONS, RESHAPES, ROUTING, SLICES),
)

# Their time does not grow with their inputs: they hand those on, or pick a part.
READ_LITTLE = Trait(
    "IdentityN Gather GatherV2 GatherNd",
    IDENTITIES,
    RESHAPES,
    SLICES,
    SHAPE_READERS,
    ROUTING,
    CALLS,
    FUNCTIONAL_CONTROL_FLOW,
)

# A gradient does not pass through them.
WITHOUT_GRADIENT = Trait("Floor FloorDiv LinSpace Range Sign StopGradient TruncateDiv", COMPARISONS, SHAPE_READERS)

# Users' ops that are defined by a graph of other ops.
DEFINED = Trait()
# Users' ops with an effect of which we know nothing.
STATEFUL = Trait()
