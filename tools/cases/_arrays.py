"""Inputs for the cases of ops that move values and compute none."""

import attrs
import numpy as np

from graphdef.ir import DType
from graphdef.ir.graph import Versions

DTYPES = ("float32", "float16", "bfloat16", "int64", "uint8", "bool", "complex64", "string")
NUMBERS = ("float32", "float64", "float16", "bfloat16", "int32", "int64", "uint8", "complex64")
SPECIAL = np.array([np.nan, 1, -0.0, np.inf, 0, np.nan, -np.inf, 1], np.float32)


def sample(shape, dtype="float32"):
    """Small values in no order, with few repeats."""
    size = int(np.prod(shape))
    values = ((np.arange(size) * 37 + 11 + size) % 101).reshape(shape)
    if dtype == "string":
        return text([f"s{value}" for value in values.flat]).reshape(shape)
    if dtype.startswith("complex"):
        return np.asarray(values + 1j * (values % 7), dtype)
    return np.asarray(values % 2 if dtype == "bool" else values).astype(DType.of(dtype).numpy)


def text(values):
    array = np.array(values, object)
    items = [item.encode() if isinstance(item, str) else item for item in array.flat]
    return np.array(items, object).reshape(array.shape)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


def f32(values):
    return np.array(values, np.float32)


def unshaped(case):
    """The case with inputs of unknown shape, where TensorFlow's shape rule is stricter than its kernel."""
    inputs = [case.graph.nodes[name].with_attrs(shape=None) for name in case.feeds]
    return attrs.evolve(case, graph=case.graph.with_nodes(inputs))


def old(case):
    """The case in a graph of the first version, since TensorFlow refuses retired ops in later ones."""
    return attrs.evolve(case, graph=case.graph.replace(versions=Versions(producer=1)))
