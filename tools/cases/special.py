"""Bessel functions of the second kind, the named integrals, and matrix square roots."""

import numpy as np
from cases._numbers import COMPLEX, WIDE_FLOATS, array, sample
from recording import op

BESSEL = [f"Bessel{kind}" for kind in ("J0", "J1", "K0", "K0e", "K1", "K1e", "Y0", "Y1")]
POINTS = [1e-30, 1e-6, *np.arange(0.125, 9, 0.375), 1, 1.999, 2, 2.001, 6.47, 6.49, 25, 39.9, 40.1, 60, -0.5, -3, -20]


def cases():
    for name in [*BESSEL, "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence"]:
        for dtype in [*WIDE_FLOATS, *["float16"] * (name in BESSEL)]:
            yield op(name, array(POINTS[dtype == "float16" :], dtype))
        yield from (op(name, array(x, "float64")) for x in ([], 0.0, np.nan, np.inf, 700.0))
    for dtype in WIDE_FLOATS + COMPLEX:
        yield op("MatrixSquareRoot", sample((2, 3, 3), dtype) + 9 * np.eye(3, dtype=dtype))
    defective, rotation, singular = [[4, 1], [0, 4]], [[0, -1], [1, 0]], [[4, 0], [0, 0]]
    for matrix in defective, rotation, singular, [[-1]], np.zeros((0, 2, 2)), np.zeros((0, 0)), [[1, 2]], [1]:
        yield op("MatrixSquareRoot", array(matrix, "float64"))
    yield op("MatrixSquareRoot", array([[-4]], "complex64"))
