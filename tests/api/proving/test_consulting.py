"""What `compare` and `check_pass` gain from the solver."""

import sys

import numpy as np
import pytest
from support.rewrites import Sketch

from graphdef.passes.rewriting import Op, Var, rule
from graphdef.testing import check_pass, compare


def graph(draw, dtype="int32"):
    b = Sketch()
    x = b.placeholder("x", dtype, [None])
    return b.graph(inputs=[x], outputs=[b.Identity(draw(b, x), name="out")])


def needle(b, x):
    """It changes one integer in 2^32, which no constant in the graph gives away."""
    return b.SelectV2(b.Equal(b.AddV2(b.Mul(x, 1103515245), 12345), 123456), b.Neg(x), x)


PLAIN = graph(lambda b, x: x)


def test_compare_finds_the_one_value_that_differs():
    found = compare(PLAIN, graph(needle), samples=5)
    assert found.status == "different"
    assert (found.feeds["x"].item() * 1103515245 + 12345) % 2**32 == 123456


def test_compare_finds_one_huge_float_though_it_allows_for_rounding():
    rare = graph(lambda b, x: b.SelectV2(b.Equal(b.Bitcast(x, type="int32"), 0x7E123457), 0.0, x), "float32")
    found = compare(graph(lambda b, x: x, "float32"), rare, samples=5)
    assert found.status == "different" and found.feeds["x"].view(np.int32) == 0x7E123457


def test_an_overflow_that_only_the_solver_finds_is_no_difference():
    before = graph(lambda b, x: b.SelectV2(b.Less(x, x), 0.0, b.Sub(b.AddV2(x, x), x)), "float32")
    assert compare(before, graph(lambda b, x: x, "float32"), samples=1).status != "different"


@pytest.mark.parametrize("has_z3", [True, False])
def test_a_proof_is_evidence_for_what_no_run_can_reach(has_z3, monkeypatch):
    if not has_z3:
        monkeypatch.setitem(sys.modules, "z3", None)
    never = graph(lambda b, x: b.SelectV2(b.Equal(b.Mul(x, 2), 7), b.Neg(x), x))
    assert compare(PLAIN, never, samples=5).status == ("same" if has_z3 else "unchecked")


def test_a_proof_says_nothing_of_a_feed_that_is_no_input():
    def odd(b, x):
        return b.SelectV2(b.Equal(b.Mul(x, b.const(2, name="k")), 7), b.Neg(x), x)

    assert "proved" not in compare(PLAIN, graph(odd), feeds={"k": 3}, samples=5).message


def test_check_pass_finds_the_one_value_that_differs():
    @rule(Op("Invert", Var("x"), T="int32"))
    def almost_always(build, x):
        is_rare = build.op("Equal", build.op("AddV2", build.op("Mul", x, 1103515245), 12345), 123456)
        return build.op("SelectV2", is_rare, x, build.op("Sub", -1, x))

    report = check_pass(almost_always, graphs=[graph(lambda b, x: b.Invert(x))], examples=1, shrink_attempts=0)
    assert report.status == "wrong"


@pytest.mark.parametrize("has_z3", [True, False])
def test_a_proof_is_evidence_for_check_pass(has_z3, monkeypatch):
    if not has_z3:
        monkeypatch.setitem(sys.modules, "z3", None)

    @rule(Op("Square", Var("x")))
    def as_product(build, x):
        return build.op("Mul", x, x)

    b = Sketch()
    x = b.placeholder("x", "int32", [])
    usual, rare = b.outputs(b.Switch(x, b.Equal(b.Mul(x, 1103515245), 123456)))
    hidden = b.graph(inputs=[x], outputs=[b.Identity(b.Merge([usual, b.Square(rare)]), name="out")])
    assert check_pass(as_product, graphs=[hidden], examples=1).status == ("held" if has_z3 else "unchecked")
