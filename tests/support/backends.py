"""Comparing a tuned backend with the reference over many runs of one Interpreter."""

import numpy as np
import pytest

import graphdef as gd
from graphdef.interp import Backend
from graphdef.interp.backends.numpy import NUMPY
from support.corpus import assert_close

# The compiler alone, on the very nodes that a test wrote.
UNOPTIMIZED = Backend("unoptimized", fallback=NUMPY)
# A backend that fails to prepare or compile a graph only warns, and still gives the right answer.
NO_FALLING_BACK = pytest.mark.filterwarnings("error:(compiling a plan|preparing the graph) failed")


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def outcome(interpreter, feeds, fetches=None):
    try:
        return interpreter.run(feeds, fetches)
    except gd.GraphError as error:
        return error


def assert_agrees(graph, history, backend=UNOPTIMIZED, *, rtol=1e-5, atol=1e-5, label=""):
    """On each of the feeds in turn, the same results or an error of the same kind. Gives the Interpreter."""
    tested, reference = (gd.Interpreter(graph, backend=each, seed=1) for each in (backend, "reference"))
    for index, feeds in enumerate(history):
        got, want = outcome(tested, feeds), outcome(reference, feeds)
        assert type(got) is type(want), f"{label} run {index}: got {got!r}, want {want!r}"
        for name, value in want.items() if isinstance(want, dict) else ():
            if value is not None:
                assert_close(got[name], value, rtol=rtol, atol=atol, label=f"{label} run {index}: {name}")
    return tested


def ops_run_by(backend, interpreter, feeds):
    """The ops on which a backend spends time in a warm run."""
    return {row.op for row in interpreter.profile(feeds, runs=1).rows if row.backend == backend}
