"""Elementwise arithmetic on two or more tensors."""

import numpy as np
from cases._numbers import COMPLEX, FLOATS, INTEGERS, NUMBERS, REAL, SIGNED, WIDE_FLOATS, array, edges, sample
from recording import op

DTYPES = {
    "AddV2 Sub Mul Div": NUMBERS,
    "Add": [*FLOATS, *SIGNED, "uint8", *COMPLEX],
    "Maximum Minimum FloorDiv FloorMod TruncateDiv": REAL,
    "Mod TruncateMod": [*WIDE_FLOATS, "int32", "int64"],
    "RealDiv DivNoNan MulNoNan Xdivy Xlogy Xlog1py": COMPLEX + FLOATS,
    "SquaredDifference": [*FLOATS, *COMPLEX, "int32", "int64"],
    "Pow": COMPLEX + SIGNED + FLOATS,
    "Atan2": FLOATS,
    "NextAfter Igamma Igammac Zeta Polygamma": WIDE_FLOATS,
}
DIVISIONS = ("Div", "FloorDiv", "FloorMod", "TruncateDiv", "Mod", "TruncateMod")
GRADIENTS = ("InvGrad", "ReciprocalGrad", "SqrtGrad", "RsqrtGrad", "SigmoidGrad", "TanhGrad")


def pairs(name, dtype):
    """Every edge value with every other, but for those that would fail the whole case."""
    x = y = edges(dtype)
    if dtype in INTEGERS and name in DIVISIONS:
        y = y[(y != 0) & (y != -1)]
    elif dtype in INTEGERS and name == "Pow":
        y = array([0, 1, 2, 7, 100], dtype)
    elif dtype in COMPLEX and name in ("Div", "RealDiv", "Pow", "Xdivy", "Xlogy"):
        y = y[1:]
    elif name in ("Zeta", "Polygamma", "Igamma", "Igammac"):  # Their order is finite.
        x = x[:-1]
    return x[:, None], y


def cases():
    for names, dtypes in DTYPES.items():
        for name in names.split():
            yield from (op(name, *pairs(name, dtype)) for dtype in dtypes)
            for first, second in (([], []), ([0, 1], [3]), ([2], [3])):
                yield op(name, abs(sample(first, dtypes[-1])), abs(sample(second, dtypes[-1], seed=1)))
    for name in DIVISIONS:
        yield op(name, array([4, 5], "int32"), array([1, 0], "int32"))
        yield op(name, array([], "int32"), np.int32(0))
        yield op(name, array([7, -7], "int64"), np.int64(-1))
        yield op(name, array([1, 6, -1e9]), array([0.1, 0.2, 7]))
    for exponent in (0.5, 2, -1, 0, 3):
        yield op("Pow", edges("float32"), np.float32(exponent))
    yield op("Pow", array([1, 2], "int32"), array([1, -1], "int32"))
    words = np.array([b"a", b"", b"\xff\0"], object)
    yield op("Add", words[:, None], words)
    yield op("Add", "a", "b")
    for real, dtype in zip(WIDE_FLOATS, COMPLEX, strict=True):
        yield op("Complex", *pairs("Complex", real), Tout=dtype)
    yield from sums_and_clips()
    yield from gradients()
    yield from special_functions()


def sums_and_clips():
    for dtype in NUMBERS:
        yield op("AddN", [sample([2, 2], dtype, seed) for seed in range(3)])
    for shapes in ([[]], [[], []], [[0], [0]], [[2], [1]], [[2]] * 10):
        yield op("AddN", [sample(shape) for shape in shapes])
    yield op("AccumulateNV2", [sample([2]), sample([2], seed=1)], shape=[2])
    for dtype in [*FLOATS, *SIGNED, "uint8", "uint16", *COMPLEX]:
        yield op("ClipByValue", edges(dtype), array(1, dtype), array(2, dtype))
    for low, high in (([], []), ([4], []), ([], [4]), ([4], [4]), ([1], [])):
        yield op("ClipByValue", sample([4]), sample(low, seed=1), sample(high, seed=2))
    yield op("ClipByValue", sample([4]), np.float32(1), np.float32(-1))
    yield op("ClipByValue", sample([4]), np.float32(np.nan), np.float32(1))


def gradients():
    for name in GRADIENTS:
        for dtype in FLOATS + COMPLEX:
            yield op(name, sample([6], dtype), sample([6], dtype, seed=1))
        yield op(name, *np.meshgrid(edges("float32"), edges("float32")))
        for first, second in (([], []), ([2, 3], [3]), ([2, 3], [3, 2])):
            yield op(name, sample(first), sample(second, seed=1))


def special_functions():
    for dtype in WIDE_FLOATS:
        sizes = array([0.01, 0.4, 1, 2.5, 9, 40], dtype)
        for name in ("Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad"):
            # TensorFlow's gradient of a sample is 0 where the density underflows.
            yield op(name, sizes[: -1 if name == "RandomGammaGrad" else None, None], sizes)
            yield op(name, *np.meshgrid(*[array([-1, 0, 1, np.nan], dtype)] * 2))
            yield op(name, sizes[1], sizes[2])
        yield op("Zeta", array([[1.5], [2], [3], [9]], dtype), array([*sizes, -0.25, -2, -3.3], dtype))
        yield op("Polygamma", array([[0], [1], [2], [5]], dtype), array([*sizes, -0.25, -4.3], dtype))
        yield op("Betainc", *np.meshgrid(sizes, sizes, array([0.03, 0.5, 0.9], dtype)))
        yield op("Betainc", *np.meshgrid(*[array([-1, 0, 0.5, 1, 2, np.nan], dtype)] * 3))
        yield op("Betainc", sizes, sizes[3], sizes[1])
        yield op("Betainc", sizes, sizes[:1], sizes[1])
    yield op("Zeta", array([2, 3], "float64"), np.float64(-30.3))
    yield op("Igamma", array([900, 1000, 1100], "float64"), np.float64(1000))
