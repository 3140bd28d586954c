"""Factorisations of matrices. Vectors whose phase is arbitrary are compared by size."""

import itertools

import attrs
import numpy as np
from cases._numbers import COMPLEX, WIDE_FLOATS, array, in_old_graph, sample
from cases.linalg import DTYPES, ODD_MATRICES, regular
from recording import op

import graphdef as gd


def by_size(case):
    build = gd.Builder(case.graph)
    sizes = [build.op("Cast", ref, DstT="complex128") for ref in case.graph.outputs]
    return attrs.evolve(case, graph=build.graph(outputs=[build.op("ComplexAbs", x, Tout="float64") for x in sizes]))


def cases():
    for name in ("Cholesky", "Lu", "Qr"):
        yield from (op(name, matrix) for matrix in ODD_MATRICES)
    for dtype in DTYPES:
        hermitian = regular(dtype) @ regular(dtype).mT.conj()
        yield op("Cholesky", np.tril(hermitian))
        yield op("Cholesky", hermitian * array([[[1]], [[-1]]], dtype))
        yield op("Lu", sample([2, 4, 4], dtype), output_idx_type="int64")
        yield op("SelfAdjointEigV2", np.tril(hermitian), compute_v=False, ports=[0])
        yield op("SelfAdjointEigV2", -hermitian, ports=[0])
        yield by_size(op("SelfAdjointEigV2", hermitian))
        for shape, full in itertools.product(([2, 3, 2], [2, 3]), (False, True)):
            yield op("Qr", sample(shape, dtype), full_matrices=full)
            yield by_size(op("Svd", sample(shape, dtype), full_matrices=full))
        yield op("Svd", sample([2, 3, 2], dtype), compute_uv=False, ports=[0])
    yield from (by_size(op("Eig", regular(dtype), Tout=dtype)) for dtype in COMPLEX)
    yield op("Eig", array([[-1, 1], [0, 2]]), compute_v=False, Tout="complex64", ports=[0])
    for name, matrix in itertools.product(("Svd", "SelfAdjointEigV2"), ODD_MATRICES):
        yield op(name, matrix, ports=[0])
    for dtype in WIDE_FLOATS:
        yield in_old_graph(op("BatchCholesky", regular(dtype)))
        for name in ("BatchSvd", "BatchSelfAdjointEigV2", "SelfAdjointEig", "BatchSelfAdjointEig"):
            yield in_old_graph(by_size(op(name, regular(dtype, ()))))
