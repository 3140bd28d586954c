"""Helpers for the tests of rules and passes."""

from collections import Counter

import numpy as np

import graphdef as gd
from graphdef.testing import compare

_PLUMBING = ("Const", "Placeholder")


class Sketch(gd.Builder):
    """A Builder with a method for every op, as in `b.Neg(b.input(2, 3))`."""

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **attrs: self.op(op, *inputs, **attrs)

    def input(self, *shape, dtype="float32"):
        return self.placeholder("x", dtype, shape)


def sketch(draw, inputs=None, init=None):
    """The graph whose outputs `draw` returns."""
    build = Sketch()
    outputs = draw(build)
    return build.graph(inputs, outputs, init)


def weights(*shape):
    """Positive, and the same on every run."""
    return np.random.default_rng(len(shape)).uniform(0.5, 1.5, shape).astype(np.float32)


def ops_of(graph):
    """The ops of the main graph other than constants and placeholders, sorted, as one string."""
    return " ".join(sorted(node.op for node in graph.node_list if node.op not in _PLUMBING))


def op_counts(graph):
    bodies = [function.node_list for function in graph.library.function_list]
    return Counter(node.op for nodes in (graph.node_list, *bodies) for node in nodes)


def assert_same(before, after, *, exact=True, **options):
    assert gd.validate(after) == []
    comparison = compare(before, after, exact=exact, samples=12, **options)
    assert comparison.ok, str(comparison)
