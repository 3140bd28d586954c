"""Inputs for the cases of neural network ops."""

import attrs
import numpy as np

from graphdef.ir import DType
from graphdef.ir.graph import Versions

FLOATS = ("float32", "float64", "float16", "bfloat16")
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, -1e-30, 6, -6, 100, -100, 1e30, -1e30], np.float32)


class Signals:
    """Repeatable arrays. The values are multiples of a power of two, so that recordings compress well."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, *shape, dtype="float32"):
        numpy_type = DType.of(dtype).numpy
        if numpy_type.kind in "iu":
            return self.rng.integers(0 if numpy_type.kind == "u" else -9, 10, shape).astype(numpy_type)
        return np.asarray(self.rng.integers(-32, 33, shape) / 16).astype(numpy_type)

    def unit(self, *shape, dtype="float32"):
        return np.asarray(self.rng.integers(0, 65, shape) / 64).astype(DType.of(dtype).numpy)

    def special(self, *shape):
        """Ordinary values, with a few NaNs and infinities among them."""
        return np.where(self.rng.random(shape) < 0.1, self.rng.choice(SPECIAL[:3], shape), self(*shape))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]


def output_sizes(sizes, window, strides, padding):
    if padding == "SAME":
        return [-(-size // stride) for size, stride in zip(sizes, strides, strict=True)]
    return [(size - taps) // stride + 1 for size, taps, stride in zip(sizes, window, strides, strict=True)]


def unshaped(case):
    """The case with inputs of unknown shape, so that TensorFlow's kernel judges it and not its shape inference."""
    fed = [case.graph.nodes[name].with_attrs(shape=None) for name in case.feeds]
    return attrs.evolve(case, graph=case.graph.with_nodes(fed))


def ancient(case):
    """The case as a graph that is old enough for an op which TensorFlow has since retired."""
    return attrs.evolve(case, graph=case.graph.replace(versions=Versions(producer=1)))
