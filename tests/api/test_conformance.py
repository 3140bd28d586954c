import itertools

import numpy as np
import pytest
from support.backends import NO_FALLING_BACK, UNOPTIMIZED

import graphdef as gd
from graphdef.interp import Backend
from graphdef.passes.optimizing import preparing
from graphdef.testing import check_backend
from graphdef.testing.fuzzing.conformance import _try
from graphdef.testing.fuzzing.histories import Request

pytestmark = NO_FALLING_BACK


@pytest.mark.parametrize("backend", ["numpy", UNOPTIMIZED])
def test_the_numpy_backend_conforms(backend):
    report = check_backend(backend, examples=120)
    assert report.ok, str(report)
    assert report.runs > 5 * report.examples


def test_a_wrong_kernel_is_shown_on_a_small_graph():
    backend = Backend("careless", {"Relu": lambda x: np.where(x > 0, x, 0 * x)})
    report = check_backend(backend, ops=["Relu", "Neg", "AddV2"])
    assert not report.ok
    assert "= Relu(" in str(report) and len(report.graph.nodes) <= 3
    assert not gd.testing.compare(report.graph, report.graph, feeds=report.feeds[-1], backend=("reference", backend))


def test_a_kernel_that_goes_wrong_only_when_warm_is_found():
    def negate(x, *, context):
        return x if next(context.private("calls", itertools.count)) >= 2 else -x

    assert "on run 3" in str(check_backend(Backend("tiring", {"Neg": negate}), ops=["Neg"]))


def test_a_kernel_that_is_wrong_only_on_large_tensors_is_found():
    assert not check_backend(Backend("hasty", {"Relu6": lambda x: x if x.size > 2000 else NotImplemented}))


def test_a_kernel_that_writes_to_a_feed_is_found():
    assert not check_backend(Backend("greedy", {"Neg": lambda x: np.negative(x, out=x)}), ops=["Neg"])


def test_a_size_that_is_kept_from_an_earlier_run_is_found():
    def size(x, *, context):
        return context.private(("size", x.dtype), lambda: np.array(x.size, np.int32))

    report = check_backend(Backend("stale", {"Size": size}), ops=["Size", "Where", "Greater"], examples=50)
    assert "= Where(" in str(report)


def test_trust_in_the_declared_shape_of_a_variable_is_found(monkeypatch):
    monkeypatch.setattr(preparing, "with_open_shapes", lambda graph: graph)
    ops = ["VarHandleOp", "AssignVariableOp", "ReadVariableOp", "NoOp", "Size", "Neg"]
    assert "The runs fetch" in str(check_backend("numpy", ops=ops))


def test_a_division_by_way_of_the_reciprocal_is_found():
    backend = Backend("reciprocal", {"RealDiv": lambda x, y: x * (1 / y) if x.size > 500 else NotImplemented})
    assert "= Floor(" in str(check_backend(backend, ops=["RealDiv", "Floor", "Relu6", "BatchMatMulV2", "Conv2D"]))


def test_a_backend_is_not_blamed_for_a_long_sum_that_is_more_accurate_than_the_references():
    def accurate_mean(x, axes, *, keep_dims):
        return x.mean(tuple(axes), np.float64, keepdims=keep_dims).astype(x.dtype)

    build = gd.Builder()
    x = build.placeholder("x", "float32", [3000, 2])
    build.op("Sub", x, build.op("Mean", x, [0]), name="y")
    graph, feeds = build.graph(), {"x": np.full((3000, 2), 0.1, np.float32)}
    assert gd.run(graph, feeds, backend="reference")["y"].all()
    assert not _try(Backend("accurate", {"Mean": accurate_mean}), graph, [Request(feeds, ("y",))]).message
