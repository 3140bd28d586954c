"""Ops that read and write diagonals."""

import itertools

from cases._arrays import DTYPES, f32, i32, i64, old, sample
from recording import op

ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
BANDS = [0, [1], -2, 4, [-1, 1], [-2, -1], [1, 2], [1, 0], [-3, 0]]


def cases():
    for dtype in DTYPES:
        x, lone = sample((2, 2, 3), dtype), sample((), dtype)
        yield op("Diag", x[0])
        yield op("DiagPart", sample((2, 1, 2, 1), dtype))
        yield op("MatrixDiagV2", x, i32([0, 1]), i32(-1), i32(-1), lone)
        yield op("MatrixDiagPartV2", x, i32([-1, 2]), lone)
        yield op("MatrixSetDiagV2", x, x[:, ::-1, :2], i32([-1, 0]))
        yield op("MatrixBandPart", x, i32(0), i32(1))
    for shape in [(), (0,), (2,), (0, 0), (2, 3), (2, 0, 3), (0, 2, 2)]:
        for name in ("Diag", "DiagPart", "MatrixDiag", "MatrixDiagPart"):
            yield op(name, sample(shape))
        yield op("MatrixSetDiag", sample(shape), sample((*shape[:-2], min(shape[-2:], default=0))))
    for below, above in itertools.product((-2, 0, 1, 3, 4), (-1, 0, 2, 3)):
        yield op("MatrixBandPart", sample((3, 2)), i64(below), i64(above))
    yield old(op("BatchMatrixDiag", sample((2, 2))))
    yield old(op("BatchMatrixDiagPart", sample((2, 2, 3))))
    yield old(op("BatchMatrixSetDiag", sample((2, 2, 3)), sample((2, 2))))
    yield old(op("BatchMatrixBandPart", sample((2, 3)), i64(0), i64(1)))
    yield from bands()


def bands():
    for k, align in itertools.product(BANDS, ALIGNMENTS):
        count = abs(int(i32(k).flat[-1] - i32(k).flat[0])) + 1
        yield op("MatrixDiagPartV3", sample((2, 3, 4)), i32(k), f32(-1), align=align)
        for length in (2, 3):
            diagonals = sample((count, length) if count > 1 else (length,))
            yield op("MatrixSetDiagV3", sample((3, 4)), diagonals, i32(k), align=align)
        yield op("MatrixDiagV3", diagonals, i32(k), i32(-1), i32(-1), f32(-1), align=align)
    for k, rows, columns in itertools.product([1, [-1, 0], [1, 2]], (-1, 1, 2, 4), (-1, 2, 3, 5)):
        yield op("MatrixDiagV3", sample((2, 2)), i32(k), i32(rows), i32(columns), f32(-1))
