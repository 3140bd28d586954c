"""Inputs for the cases of arithmetic ops."""

import attrs
import numpy as np

from graphdef.ir import DType
from graphdef.ir.graph import Versions

HALVES = ["float16", "bfloat16"]
WIDE_FLOATS = ["float32", "float64"]
FLOATS = HALVES + WIDE_FLOATS
COMPLEX = ["complex64", "complex128"]
SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
REAL = FLOATS + INTEGERS
NUMBERS = REAL + COMPLEX
EDGES = [np.nan, -np.inf, -2.5, -1, -0.0, 0.0, 0.5, 1, 3, np.inf]


def array(values, dtype="float32"):
    return np.array(values).astype(DType.of(dtype).numpy)


def sample(shape, dtype="float32", seed=0):
    """Small values on a coarse grid, which compress well."""
    real, imaginary = np.random.default_rng(seed).integers(-24, 25, (2, *shape))
    if dtype in INTEGERS:
        return array(real // 3 if dtype in SIGNED else abs(real) // 3, dtype)
    if dtype == "bool":
        return array(real > 0, dtype)
    return array((real + 1j * imaginary) / 8 if dtype in COMPLEX else real / 8, dtype)


def edges(dtype):
    """The values at which an op on this dtype is most likely to go wrong."""
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([limits.min, *([-7, -1] if limits.min else []), 0, 1, 2, 7, limits.max], dtype)
    return array([0, 1, -2, 0.5j, 1.5 - 2j, -0.25 + 3j] if dtype in COMPLEX else EDGES, dtype)


def in_old_graph(case):
    """TensorFlow runs a deprecated op only in a graph from before its time."""
    return attrs.evolve(case, graph=attrs.evolve(case.graph, versions=Versions(producer=10)))
