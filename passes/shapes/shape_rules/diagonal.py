"""Ops that read and write diagonals."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    at_least,
    concatenated,
    integers,
    leading,
    lone_size,
    matrices,
    shape_like,
)
from graphdef.passes.shapes.sizes import add, merge, smaller, subtract


@shape_rule("Diag")
def diag(diagonal: Fact) -> Result:
    return concatenated(at_least(diagonal, 1), diagonal.sizes)


@shape_rule("DiagPart")
def diag_part(x: Fact) -> Result:
    if x.sizes is None:
        return None
    half = len(x.sizes) // 2
    return merge(x.sizes[:half], x.sizes[half:], "the two halves of the input's shape")


def _offsets(k: Fact | None) -> tuple[int, int] | None:
    """The lowest and the highest diagonal."""
    offsets = [0] if k is None else integers(k)
    return (offsets[0], offsets[-1]) if offsets else None


@shape_rule("BatchMatrixDiagPart", "MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(x: Fact, k: Fact | None = None, padding: Fact | None = None) -> Result:
    batch, rows, columns = matrices(x)
    if (offsets := _offsets(k)) is None:
        return None
    low, high = offsets
    length = smaller(add(rows, min(high, 0)), subtract(columns, max(low, 0)))
    return concatenated(batch, (length,) if low == high else (high - low + 1, length))


@shape_rule("BatchMatrixSetDiag", "MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(x: Fact, diagonals: Fact, k: Fact | None = None) -> Result:
    batch, rows, columns = matrices(x)
    offsets = _offsets(k)
    if offsets is not None:
        batch = merge(batch, leading(diagonals, 1 if offsets[0] == offsets[1] else 2), "the batch axes")
    return shape_like(x) if batch is None else (*batch, rows, columns)


@shape_rule("BatchMatrixBandPart", "MatrixBandPart")
def band_part(x: Fact, *others: Fact) -> Result:
    at_least(x, 2)
    return shape_like(x)


@shape_rule("BatchMatrixDiag", "MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(diagonals: Fact, k: Fact | None = None, *others: Fact) -> Result:
    offsets = _offsets(k)
    if offsets is None or diagonals.sizes is None:
        return None
    low, high = offsets
    batch = leading(diagonals, 1 if low == high else 2)
    rows, columns = (lone_size(others[0]), lone_size(others[1])) if others else (-1, -1)
    least_rows, least_columns = subtract(diagonals.sizes[-1], min(high, 0)), add(diagonals.sizes[-1], max(low, 0))
    if rows == columns == -1:
        return concatenated(batch, (add(diagonals.sizes[-1], max(-high, low, 0)),) * 2)
    if None in (rows, columns):  # Either may be -1.
        least_rows = least_columns = None
    return concatenated(batch, (least_rows if rows == -1 else rows, least_columns if columns == -1 else columns))
