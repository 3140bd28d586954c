"""Products of matrices and of tensors."""

import itertools

from cases._numbers import COMPLEX, FLOATS, REAL, sample
from recording import op

DTYPES = [*FLOATS, *COMPLEX, "int32", "int64"]
SHAPES = [([2, 0], [0, 3]), ([0, 2], [2, 3]), ([2, 3], [2, 3]), ([3], [3, 1]), ([2, 1, 2, 3], [3, 3, 2])]
SHAPES += [([2, 2, 3], [3, 2]), ([2, 2, 3], [3, 3, 2]), ([0, 2, 3], [1, 3, 2])]
EQUATIONS = [
    ("ii->i", [3, 3]),
    ("ii->", [3, 3]),
    ("i->ii", [3]),
    ("iji->jij", [2, 3, 2]),
    ("ijk->kj", [2, 3, 4]),
    ("->", []),
    ("...i->i...", [2, 3, 4]),
    ("...i->i", [2, 3]),
    ("...i->i", [3]),
    ("i->...i", [3]),
    ("ii->i", [2, 3]),
    ("ij->k", [2, 3]),
    ("ij", [2, 3]),
    ("ij->i", [2, 3, 4]),
    ("ij->i", [2, 0]),
    ("i j->j i", [2, 3]),
    ("AZ,Z1->1A", [2, 3], [3, 2]),
    (",->", [], []),
    (",i->i", [], [3]),
    ("i,i->", [3], [3]),
    ("i,j->ji", [2], [3]),
    ("i,i->ii", [3], [3]),
    ("ij,ij->ij", [2, 3], [2, 3]),
    ("ij,jk->ik", [2, 0], [0, 3]),
    ("ij,jk->ik", [2, 1], [3, 3]),
    ("iij,jkl->ik", [2, 2, 3], [3, 2, 4]),
    ("abc,cde->abde", [2, 3, 2], [2, 3, 2]),
    ("aecd,abcd->acbe", [2, 3, 2, 2], [2, 1, 2, 2]),
    ("...ij,...jk->...ik", [2, 1, 2, 3], [3, 3, 2]),
    ("...ij,...jk->...ik", [0, 2, 3], [1, 3, 2]),
    ("...ij,...jk->...ik", [2, 2, 3], [3, 3, 2]),
    ("i...j,j...->...i", [2, 3, 1, 2], [2, 4]),
    ("...j,jk->...k", [2, 3, 2], [2, 4]),
    ("ij,jk->ik", [2, 2]),
    ("i,i,i->i", [2], [2], [2]),
]


def cases():
    for name, flags in (("MatMul", "transpose_a transpose_b"), ("BatchMatMul", "adj_x adj_y")):
        for chosen in itertools.product((False, True), repeat=2):
            attributes = dict(zip(flags.split(), chosen, strict=True))
            yield op(name, sample([2, 2], "complex64"), sample([2, 2], "complex64", 1), **attributes)
    for name in ("MatMul", "BatchMatMul", "BatchMatMulV2"):
        yield from (op(name, sample([2, 3], dtype), sample([3, 2], dtype, 1)) for dtype in DTYPES)
        yield from (op(name, sample(first), sample(second, seed=1)) for first, second in SHAPES)
    for first, second in itertools.product(("int8", "uint8"), repeat=2):
        yield op("BatchMatMulV3", sample([2, 2, 3], first) * 15, sample([3, 2], second) * 15, Tout="int32")
    for first, second in itertools.product(("float32", "bfloat16"), repeat=2):
        yield op("SparseMatMul", sample([3, 2], first), sample([3, 4], second), transpose_a=True, a_is_sparse=True)
    yield from (op("Cross", sample([2, 3], dtype), sample([2, 3], dtype, 1)) for dtype in REAL)
    for first, second in (([3], [3]), ([0, 3], [0, 3]), ([2], [2]), ([2, 3], [3])):
        yield op("Cross", sample(first), sample(second, seed=1))
    for equation, *shapes in EQUATIONS:
        yield op("Einsum", [sample(shape, seed=seed) for seed, shape in enumerate(shapes)], equation=equation)
    for dtype in DTYPES:
        yield op("Einsum", [sample([2, 3, 2], dtype), sample([3, 2], dtype, 1)], equation="ijl,jk->ki")
