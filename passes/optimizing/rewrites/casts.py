"""Casts that do nothing, and pairs of casts of which the first loses nothing."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import is_numpy_number, result_dtype
from graphdef.passes.rewriting import Op, Rewriter, Var, rule


@rule(Op({"Cast", "Bitcast"}, Var("x")))
def skip_cast_to_same_type(build: Rewriter, x: Ref) -> Ref | None:
    return x if build.dtype_of(x) is result_dtype(build) else None


@rule(Op("Cast", Op("Cast", Var("x"), name="inner", Truncate=False), Truncate=False))
def merge_casts(build: Rewriter, inner: Node, x: Ref) -> Ref | None:
    first, middle, last = inner.attrs["SrcT"], inner.attrs["DstT"], result_dtype(build)
    if not _holds_every_value(middle, first):
        return None
    if first is last:
        return x
    # Out of range, a float becomes an integer in a way that depends on both types. And TensorFlow rounds twice on the
    # way from some types to a 16-bit float.
    is_defined = last in (DType.float32, DType.float64, DType.bool) or (middle.is_integer and last.is_integer)
    if not is_defined and first is not DType.bool:
        return None
    return build.op("Cast", x, DstT=last) if is_numpy_number(last) and not first.is_complex else None


def _holds_every_value(wide: DType, narrow: DType) -> bool:
    if narrow is DType.bfloat16:
        return wide in (DType.float32, DType.float64)
    if not is_numpy_number(wide) or not is_numpy_number(narrow) or wide.is_complex != narrow.is_complex:
        return False
    # NumPy calls int64 to float64 safe, though it rounds.
    is_rounded = narrow.is_integer and wide.is_floating and narrow.numpy.itemsize >= wide.numpy.itemsize
    return bool(np.can_cast(narrow.numpy, wide.numpy, "safe")) and not is_rounded


@rule(Op("Bitcast", Op("Bitcast", Var("x"), name="inner")))
def merge_bitcasts(build: Rewriter, inner: Node, x: Ref) -> Ref | None:
    """Between types of one width, where no axis comes or goes."""
    dtypes = inner.attrs["T"], inner.attrs["type"], result_dtype(build)
    if not all(map(is_numpy_number, dtypes)) or len({dtype.numpy.itemsize for dtype in dtypes}) > 1:
        return None
    return build.op("Bitcast", x, type=dtypes[2])


RULES = (skip_cast_to_same_type, merge_casts, merge_bitcasts)
