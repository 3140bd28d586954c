"""Laws that elementwise ops obey exactly, on NaN, infinities and signed zeros too."""

from graphdef.ir.ops.traits import Trait

# The result is a whole number, and has no rounding error.
ROUNDINGS = Trait("Floor Ceil Round Rint")
# f(f(x)) is f(x).
IDEMPOTENT = Trait("Relu Relu6 Sign Abs", ROUNDINGS)
# f(f(x)) is x.
INVOLUTIONS = Trait("Neg LogicalNot Invert Conj")
# No result is negative, or -0.
SIGN_BIT_CLEAR = Trait("Abs Square SquaredDifference Exp Sigmoid Softmax Softplus Cosh ComplexAbs")
# A zero comes out only where one went in, and has that one's sign.
KEEP_ZEROS = Trait("Sin Tanh Sqrt Sinh Atan Asinh")
