"""What `prove` proves, what it refutes, and what it must leave unknown."""

import sys

import numpy as np
import pytest
from support.rewrites import Sketch, weights

import graphdef as gd
from graphdef.testing import prove
from graphdef.testing.comparing.closeness import BITS, difference
from graphdef.testing.proving.budget import Budget
from graphdef.testing.proving.equivalence import decide


def graph(draw, dtype="float32", shape=None, shapes=None):
    """`draw` takes a builder and the inputs x and y, and gives the one output."""
    b = Sketch()
    x, y = (b.placeholder(name, dtype, each) for name, each in zip("xy", shapes or (shape, shape), strict=True))
    return b.graph(inputs=[x, y], outputs=[b.Identity(draw(b, x, y), name="out")])


def pair(before, after, *arguments, **options):
    return graph(before, *arguments, **options), graph(after, *arguments, **options)


def case(name, before, after, *arguments, **options):
    return pytest.param(lambda: pair(before, after, *arguments, **options), id=name)


def function(b, name, draw, dtype="float32"):
    body = Sketch()
    return b.function(name, body.graph(outputs=[draw(body, body.placeholder("a", dtype))]))


def branched(b, x, p, then, otherwise):
    low, high = b.outputs(b.Switch(x, p))
    return b.Merge([otherwise(low), then(high)])


def as_if(b, x, p, then, otherwise):
    return b.StatelessIf(p, [x], then_branch=function(b, "t", then), else_branch=function(b, "e", otherwise))


def checked(b, x, condition):
    return b.Identity(x, control_inputs=[b.Assert(condition, [x])])


def just_x(b, x, y):
    return x


W, C = weights(3, 3), np.float32([1, 2, 3])
RARE = 123_456_789

PROVED = [
    case("halving", lambda b, x, y: b.RealDiv(x, 2.0), lambda b, x, y: b.Mul(x, 0.5)),
    case("halving doubles", lambda b, x, y: b.RealDiv(x, 2.0), lambda b, x, y: b.Mul(0.5, x), "float64"),
    case("wrapping sums", lambda b, x, y: b.Sub(b.AddV2(x, y), y), just_x, "int32", [4]),
    case(
        "polynomials",
        lambda b, x, y: b.Mul(b.AddV2(x, y), b.Sub(x, y)),
        lambda b, x, y: b.Sub(b.Square(x), b.Square(y)),
        "int64",
    ),
    case("minus zero", lambda b, x, y: b.AddV2(x, -0.0), just_x),
    case("commuting", lambda b, x, y: b.Mul(b.Add(x, y), x), lambda b, x, y: b.Mul(x, b.AddV2(y, x))),
    case("relu twice", lambda b, x, y: b.Relu(b.Relu(x)), lambda b, x, y: b.Maximum(x, 0.0)),
    case("widening", lambda b, x, y: b.Cast(b.Cast(x, DstT="float32"), DstT="bfloat16"), just_x, "bfloat16"),
    case("uninterpreted", lambda b, x, y: b.Exp(b.Neg(b.Neg(x))), lambda b, x, y: b.Exp(x)),
    case("vectors", lambda b, x, y: b.Sub(x, C), lambda b, x, y: b.BiasAdd(x, -C), shape=[None, 3]),
    case("zeros", lambda b, x, y: b.Sub(x, b.Fill(b.Shape(x), 0.0)), just_x),
    case("floor mod", lambda b, x, y: b.FloorMod(x, y), lambda b, x, y: b.Sub(x, b.Mul(b.FloorDiv(x, y), y)), "int8"),
    case("transposes", lambda b, x, y: b.Transpose(b.Transpose(x, [1, 2, 0]), [2, 0, 1]), just_x, shape=[2, 3, 4]),
    case(
        "moving before or after",
        lambda b, x, y: b.Relu(b.Pad(b.ConcatV2([x, b.Mul(y, 1.0)], 1), [[1, 0], [0, 0]])),
        lambda b, x, y: b.Pad(b.ConcatV2([b.Relu(x), b.Relu(y)], -1), [[1, 0], [0, 0]]),
        shape=[5, 7],
    ),
    case(
        "around opaque ops",
        lambda b, x, y: b.Softmax(b.Mul(b.MatMul(b.RealDiv(x, 4.0), W), 1.0)),
        lambda b, x, y: b.Softmax(b.MatMul(b.Mul(x, 0.25), W)),
        shape=[None, 3],
    ),
    case(
        "calls",
        lambda b, x, y: b.PartitionedCall([x], f=function(b, "f", lambda f, a: f.Sin(a))),
        lambda b, x, y: b.Sin(x),
    ),
    case(
        "branches",
        lambda b, x, y: as_if(b, x, b.Less(y, 0.0), lambda f, a: f.Neg(a), lambda f, a: f.Abs(a)),
        lambda b, x, y: branched(b, x, b.Greater(0.0, y), b.Neg, b.Abs),
        shapes=[[None], []],
    ),
    case("constant branch", lambda b, x, y: branched(b, x, b.const(True), b.Neg, b.Abs), lambda b, x, y: b.Neg(x)),
    case(
        "kept check",
        lambda b, x, y: checked(b, x, b.Less(y, 5)),
        lambda b, x, y: checked(b, x, b.LessEqual(y, 4)),
        "int32",
        [],
    ),
]

DIFFERENT = [
    case("plus zero", lambda b, x, y: b.AddV2(x, 0.0), just_x, shape=[]),
    case("reciprocal", lambda b, x, y: b.RealDiv(x, 49.0), lambda b, x, y: b.Mul(x, 1 / 49), shape=[]),
    case("one in 2^32", lambda b, x, y: b.SelectV2(b.Equal(b.Mul(x, 7), RARE), 0, x), just_x, "int32"),
    case("nan", lambda b, x, y: b.LogicalNot(b.Less(x, y)), lambda b, x, y: b.GreaterEqual(x, y), shape=[]),
    case("narrowing", lambda b, x, y: b.Cast(b.Cast(x, DstT="float32"), DstT="int32"), just_x, "int32", []),
    case("shift", lambda b, x, y: b.Div(x, 2), lambda b, x, y: b.RightShift(x, 1), "int32"),
    case("broadcast", lambda b, x, y: b.Sub(b.AddV2(x, y), y), just_x, "int32", [None]),
    case("shape", lambda b, x, y: b.Mul(x, np.ones(3, np.float32)), just_x, shape=[None]),
    case("new shape error", lambda b, x, y: b.AddV2(x, y), lambda b, x, y: b.AddN([x, y]), shape=[None]),
    case("transpose", lambda b, x, y: b.Transpose(x, [1, 0]), just_x, shape=[3, 3]),
    case(
        "one element",
        lambda b, x, y: b.SelectV2(b.Equal(b.Sub(b.Gather(x, 3), b.Gather(x, 40)), RARE), 0, x),
        just_x,
        "int32",
        [64],
    ),
    case(
        "moved at unknown sizes",
        lambda b, x, y: b.SelectV2(b.Equal(b.Mul(t := b.Transpose(x, [1, 0]), 7), RARE), 0, t),
        lambda b, x, y: b.Transpose(x, [1, 0]),
        "int32",
        [None, 3],
    ),
    case("new division", just_x, lambda b, x, y: b.AddV2(x, b.Mul(0, b.Div(1, b.Sub(b.Mul(y, 7), RARE)))), "int32", []),
    case("lost check", lambda b, x, y: checked(b, x, b.NotEqual(b.Mul(y, 7), RARE)), just_x, "int32", []),
    case("lost numerics", lambda b, x, y: b.CheckNumerics(x, message=""), just_x),
    case(
        "swapped branches",
        lambda b, x, y: branched(b, x, b.Less(y, 0.0), b.Neg, b.Abs),
        lambda b, x, y: b.SelectV2(b.Less(y, 0.0), b.Abs(x), b.Neg(x)),
        shape=[],
    ),
]


def noise(b):
    return b.RandomUniform([2], dtype="float32")


NEVER_PROVED = [
    case("flushed", lambda b, x, y: b.Greater(b.Sub(x, y), 0.0), lambda b, x, y: b.Greater(x, y), "bfloat16"),
    case("estimated", lambda b, x, y: b.Reciprocal(x), lambda b, x, y: b.RealDiv(1.0, x)),
    case("either zero", lambda b, x, y: b.Maximum(x, y), lambda b, x, y: b.Maximum(y, x)),
    case(
        "nan bits", lambda b, x, y: b.Bitcast(b.Mul(x, 1.0), type="int32"), lambda b, x, y: b.Bitcast(x, type="int32")
    ),
    case("nan sign", lambda b, x, y: b.AsString(b.Mul(x, -1.0)), lambda b, x, y: b.AsString(b.Neg(x))),
    case("two draws", lambda b, x, y: b.Sub(noise(b), noise(b)), lambda b, x, y: b.Sub(r := noise(b), r)),
    case("lost division", lambda b, x, y: b.Div(x, x), lambda b, x, y: b.OnesLike(x), "int8"),
    case("half steps", lambda b, x, y: b.Square(b.Sub(x, y)), lambda b, x, y: b.SquaredDifference(x, y), "float16"),
    case("order of sums", lambda b, x, y: b.AddN([x, y, x]), lambda b, x, y: b.AddV2(b.AddV2(x, y), x), "float16", [2]),
    case(
        "out of range",
        lambda b, x, y: b.Cast(x, DstT="uint8"),
        lambda b, x, y: b.Cast(b.Cast(x, DstT="int32"), DstT="uint8"),
    ),
    case(
        "other attribute",
        lambda b, x, y: b.MatMul(x, y),
        lambda b, x, y: b.MatMul(x, y, transpose_b=True),
        shape=[2, 2],
    ),
    case(
        "one name, two bodies",
        lambda b, x, y: as_if(b, x, y, lambda f, a: f.Neg(a), lambda f, a: f.Abs(a)),
        lambda b, x, y: as_if(b, x, y, lambda f, a: f.Sin(a), lambda f, a: f.Abs(a)),
    ),
    case(
        "out of its branch",
        lambda b, x, y: branched(b, x, b.Less(y, 0.0), lambda a: b.ZerosLike(b.EnsureShape(a, shape=[])), b.Neg),
        lambda b, x, y: b.Select(b.Less(y, 0.0), b.ZerosLike(b.EnsureShape(x, shape=[])), b.Neg(x)),
        shapes=[None, []],
    ),
    case(
        "guarded division",
        lambda b, x, y: branched(b, x, b.NotEqual(y, 0), lambda a: b.Div(a, y), b.Neg),
        lambda b, x, y: b.Div(x, y),
        "int8",
        [],
    ),
    case(
        "sum of a constant",
        lambda b, x, y: b.Sum(np.ones(3000, np.float16), 0),
        lambda b, x, y: b.const(3000, "float16"),
    ),
]


@pytest.mark.parametrize("make", PROVED)
def test_proved(make):
    proof = prove(*make(), timeout=120)
    assert proof.status == "proved", str(proof)


def outcome(graph, feeds):
    try:
        return gd.run(graph, feeds, backend="reference")["out"]
    except gd.GraphError:
        return None


@pytest.mark.parametrize("make", DIFFERENT)
def test_different_comes_with_feeds_that_show_it(make):
    before, after = make()
    proof = prove(before, after, timeout=120)
    assert proof.status == "different", str(proof)
    assert difference(outcome(before, proof.feeds), outcome(after, proof.feeds), BITS)


@pytest.mark.parametrize("make", [*DIFFERENT, *NEVER_PROVED])
def test_the_solver_alone_never_proves_what_may_differ(make):
    assert decide(*make(), ["out"], Budget()).doubt


def test_unknown_says_why():
    proof = prove(*pair(lambda b, x, y: b.Cos(b.Neg(x)), lambda b, x, y: b.Cos(x)))
    assert (proof.status, proof.ok, proof.feeds) == ("unknown", False, None)
    assert "no encoding" in proof.reason


def test_the_time_limit_gives_unknown():
    hard = pair(lambda b, x, y: b.Mul(b.Div(x, 7), 7), lambda b, x, y: b.Sub(x, b.Mod(x, 7)), "int64", [])
    assert "the time ran out" in prove(*hard, timeout=0.3).reason


def test_an_inner_input_is_proved_both_fed_and_not():
    def scaled(value, draw):
        b = Sketch()
        x, k = b.placeholder("x", "int32", [2]), b.const(value, name="k")
        return b.graph(inputs=[x, k], outputs=[b.Identity(draw(b, x, k), name="out")])

    before = scaled(1, lambda b, x, k: b.Mul(x, k))
    assert decide(before, scaled(1, lambda b, x, k: b.Mul(k, x)), ["out"], Budget()).doubt == ""
    assert "k" in decide(before, scaled(1, lambda b, x, k: x), ["out"], Budget()).feeds
    assert "k" not in decide(before, scaled(2, lambda b, x, k: b.Mul(x, k)), ["out"], Budget()).feeds


def test_a_check_must_stay_with_its_output():
    def guarded(which):
        b = Sketch()
        x = b.placeholder("x", "int32", [])
        check = b.Assert(b.NotEqual(x, RARE), [x])
        return b.graph(outputs=[b.Identity(x, name=n, control_inputs=[check] * (n == which)) for n in "ab"])

    assert "only the first graph may fail" in decide(guarded("a"), guarded("b"), ["a", "b"], Budget()).doubt


def test_a_replaced_kernel_is_not_taken_for_ours():
    graphs = pair(lambda b, x, y: b.Neg(b.Neg(x)), just_x)
    with gd.ir.registration_scope():
        gd.interp.register_kernel("Neg", override=True)(lambda x: np.where(x == RARE, x, -x))
        assert "has been replaced" in prove(*graphs).reason


def test_an_op_with_a_definition_is_proved_by_it():
    with gd.ir.registration_scope():
        gd.ir.register_op("Halve", inputs="x: float", outputs="y: float", definition=lambda b, x: b.op("Mul", x, 0.5))
        assert prove(*pair(lambda b, x, y: b.RealDiv(x, 2.0), lambda b, x, y: b.Halve(x))).ok


def test_without_z3_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    with pytest.raises(gd.GraphError, match=r"graphdef\[prove\]"):
        prove(*pair(just_x, just_x))
