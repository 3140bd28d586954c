"""Comparisons, Boolean and bitwise operations, and selection."""

import numpy as np
from cases._numbers import COMPLEX, INTEGERS, REAL, WIDE_FLOATS, array, edges, sample
from recording import Fed, op

WORDS = np.array([b"a", b"", b"a\0"], object)
SHAPE_PAIRS = (([], []), ([0, 1], [3]), ([2], [3]), ([2, 1, 2], [3, 1]))
DTYPES = {
    "Equal NotEqual": COMPLEX + REAL,
    "Less LessEqual Greater GreaterEqual": REAL,
    "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift": INTEGERS,
    "LogicalAnd LogicalOr": ["bool"],
}


def cases():
    for names, dtypes in DTYPES.items():
        for name in names.split():
            yield from (op(name, edges(dtype)[:, None], edges(dtype)) for dtype in dtypes)
            for first, second in SHAPE_PAIRS:
                yield op(name, sample(first, dtypes[-1]), sample(second, dtypes[-1], seed=1))
    for name in ("Equal", "NotEqual"):
        yield op(name, WORDS[:, None], WORDS)
        yield op(name, "a", "a")
        yield op(name, Fed([1, 2], "qint8"), Fed([1, 3], "qint8"))
        for first, second in SHAPE_PAIRS:
            yield op(name, sample(first), sample(second), incompatible_shape_error=False)
    for dtype in WIDE_FLOATS:
        yield op("ApproximateEqual", edges(dtype), edges(dtype))
        yield op("ApproximateEqual", array([1, 1, 1], dtype), array([1.25, 1.5, 2], dtype), tolerance=0.5)
    yield op("ApproximateEqual", sample([2]), sample([]))
    yield from selections()


def selections():
    shapes = [([], [], []), ([], [2], [2]), ([], [2], []), ([2], [2, 2], [2, 2]), ([3], [2, 3], [2, 3])]
    shapes += [([2, 3], [2, 3], [2, 3]), ([2, 1], [2, 3], [3]), ([1], [], []), ([0], [0, 2], [0, 2]), ([2], [3], [3])]
    for name in ("Select", "SelectV2"):
        for condition, then, otherwise in shapes:
            yield op(name, sample(condition, "bool"), sample(then), sample(otherwise, seed=1))
        for dtype in ("bfloat16", "float16", "uint64", "complex64", "bool"):
            yield op(name, sample([4], "bool"), sample([4], dtype), sample([4], dtype, seed=1))
        yield op(name, np.array([True, False, True]), WORDS, WORDS[::-1])
        yield op(name, np.False_, "a", "b")
