"""`compare` says "same" only if what differs between the graphs had an effect."""

import numpy as np
import pytest
from support.rewrites import sketch

import graphdef as gd
from graphdef import testing
from graphdef.testing.comparing.evidence.ledger import was_exercised
from graphdef.testing.comparing.sides import Side

F = np.float32


def model(compute, dtype="float32", shape=(), init=None):
    return sketch(lambda b: [b.Identity(compute(b, b.input(*shape, dtype=dtype)), name="y")], init=init)


def call(b, name, compute, x, dtype="float32", result="float32"):
    return b.PartitionedCall([x], f=b.function(name, model(compute, dtype)), Tout=[result])


def functional_if(b, predicate, x, rare, dtype="float32"):
    branches = b.function("rare", model(rare, dtype)), b.function("usual", model(lambda b, x: x, dtype))
    return b.StatelessIf(predicate, [x], then_branch=branches[0], else_branch=branches[1], Tout=[dtype])


def switched(b, predicate, x, rare):
    switch = b.Switch(x, predicate)
    return b.Merge([switch, rare(b, f"{switch}:1")])


def selected(b, predicate, x, rare):
    return b.SelectV2(predicate, rare(b, x), x)


def if_in_a_function(b, predicate, x, rare):
    body = sketch(lambda b: [functional_if(b, b.placeholder("p", "bool", []), b.input(), rare)])
    return b.PartitionedCall([predicate, x], f=b.function("outer", body), Tout=["float32"])


def has_a_rare_hash(b, x):
    return b.Equal(b.StringToHashBucketFast(b.AsString(x), num_buckets=2**40), np.int64(5))


def compare(make, first, second, **options):
    return testing.compare(make(first), make(second), samples=6, **options)


BRANCHES = [functional_if, switched, selected, if_in_a_function]
PREDICATES = {
    "a_constant": lambda b, x: b.Equal(x, 12345.0),
    "a_computed_bound": lambda b, x: b.Greater(b.AddV2(b.Mul(x, 0.001), 3.0), 5e4),
    "a_narrow_band": lambda b, x: b.Less(b.Abs(b.Sub(b.Mul(x, 3.0), 60000.0)), 2.0),
}


@pytest.mark.parametrize(
    ("branch", "predicate"),
    [*((branch, "a_constant") for branch in BRANCHES), (switched, "a_computed_bound"), (selected, "a_narrow_band")],
)
def test_a_rare_branch_is_reached(branch, predicate):
    def make(rare):
        return model(lambda b, x: branch(b, PREDICATES[predicate](b, x), x, rare))

    assert compare(make, lambda b, x: b.Neg(x), lambda b, x: b.Square(x)).status == "different"
    assert compare(make, lambda b, x: b.Mul(x, x), lambda b, x: b.Square(x)).ok


@pytest.mark.parametrize("branch", BRANCHES)
def test_a_branch_out_of_reach_is_named(branch):
    def make(op):
        return model(lambda b, x: branch(b, has_a_rare_hash(b, x), x, lambda b, x: b.op(op, x, name="hidden")))

    result = compare(make, "Sin", "Cos")
    assert result.status == "unchecked" and "hidden" in str(result) and "Give feeds" in str(result)


def test_a_branch_out_of_reach_is_of_no_concern_if_it_is_unchanged():
    def make(last):
        return model(lambda b, x: last(b, functional_if(b, has_a_rare_hash(b, x), x, lambda b, x: b.Sin(x))))

    assert compare(make, lambda b, x: b.Mul(x, x), lambda b, x: b.Square(x)).ok


def test_feeds_give_the_evidence_that_the_search_cannot():
    secret = gd.run(model(lambda b, x: b.StringToHashBucketFast(x, num_buckets=2**40), "string"), {"x": b"sesame"})["y"]

    def make(rare):
        def compute(b, x):
            is_secret = b.Equal(
                b.StringToHashBucketFast(b.placeholder("word", "string", []), num_buckets=2**40), secret
            )
            return functional_if(b, is_secret, x, rare)

        return model(compute)

    forms = lambda b, x: b.Cos(x), lambda b, x: b.Cos(b.Neg(x))  # The solver cannot prove these equal.
    assert compare(make, *forms).status == "unchecked"
    assert compare(make, *forms, feeds={"word": b"sesame"}).ok


def looked_up(b, words, x):
    table = b.HashTableV2(key_dtype="string", value_dtype="int64", shared_name=b"words")
    b.LookupTableImportV2(table, b.const(words), np.arange(len(words)), name="fill")
    return b.LookupTableFindV2(table, x, np.int64(-1))


WORDS = [b"word%d" % index for index in range(5000)]
SWAPPED = [*WORDS[:4000], WORDS[4001], WORDS[4000], *WORDS[4002:]]
ROWS = np.random.default_rng(0).standard_normal((5000, 2), F)
OTHER_ROWS = np.where(np.arange(5000)[:, None] == 4321, F(7), ROWS)


def from_variable(b, value, x):
    handle = b.VarHandleOp(dtype="float32", shape=value.shape, shared_name="table")
    b.AssignVariableOp(handle, value, name="fill")
    return b.ResourceGather(handle, x, dtype="float32")


HIDDEN = {
    "words": (lambda w: model(lambda b, x: looked_up(b, w, x), "string", [None], ["fill"]), WORDS, SWAPPED),
    "rows": (lambda rows: model(lambda b, x: b.GatherV2(rows, x, 0), "int32", [None]), ROWS, OTHER_ROWS),
    "rows_of_a_variable": (
        lambda rows: model(lambda b, x: from_variable(b, rows, x), "int32", [2], ["fill"]),
        ROWS,
        OTHER_ROWS,
    ),
    "nan": (lambda op: model(lambda b, x: b.Pack([x, b.op(op, b.Sqrt(b.Sub(x, 5e4)))])), "Sin", "Cos"),
    "softmax": (
        lambda w: model(lambda b, x: b.Softmax(b.AddV2(b.Mul(x, F([1, w, -1]) / 64), F([0, 0, 3000])))),
        0.5,
        2,
    ),
    "sigmoid": (lambda w: model(lambda b, x: b.Sigmoid(b.AddV2(b.Mul(x, w), 9000.0))), 0.01, 0.02),
    "relu": (lambda w: model(lambda b, x: b.Relu(b.Sub(b.Mul(x, w), 9000.0))), 0.01, 0.02),
    "bound": (lambda top: model(lambda b, x: b.Minimum(x, top)), 1e6, 2e6),
    "threshold": (lambda top: model(lambda b, x: b.Greater(x, top)), 1e6, 2e6),
}  # fmt: skip


@pytest.mark.parametrize("kind", HIDDEN)
def test_a_difference_that_usual_inputs_hide_is_found(kind):
    result = compare(*HIDDEN[kind])
    assert result.status == "different", str(result)


def feature(b, x, dtype):
    nothing = b.const([], "string")
    settings = {"num_sparse": 0, "sparse_types": [], "ragged_value_types": [], "ragged_split_types": []}
    default = b.const([], dtype)
    return b.ParseExampleV2(x, nothing, nothing, b.const([b"f"]), nothing, [default], dense_shapes=[[1]], **settings)


def test_examples_are_made_for_a_parser_inside_functions():
    def outer(b, x):
        return call(b, "inner", lambda b, x: b.Neg(b.Neg(feature(b, x, "float32"))), x, "string")

    graph = model(lambda b, x: call(b, "outer", outer, x, "string"), "string")
    assert testing.compare(graph, gd.optimize(graph), samples=3).ok


def test_the_keys_of_a_table_are_put_into_examples():
    def make(words):
        return model(lambda b, x: looked_up(b, words, feature(b, x, "string")), "string", [None], ["fill"])

    assert compare(make, WORDS, SWAPPED).status == "different"


def test_given_feeds_are_asked_whether_they_exercise_a_change():
    graphs = (model(lambda b, x, op=op: switched(b, b.Greater(x, 9.0), x, op)) for op in (
        lambda b, x: b.Mul(x, x), lambda b, x: b.Square(x)))  # fmt: skip
    before, after = (Side(graph, ["y"], "reference", 100) for graph in graphs)
    assert not was_exercised(before, after, [{"x": F(2)}])
    assert was_exercised(before, after, [{"x": F(2)}, {"x": F(12)}])


def test_a_check_prints_nothing_and_a_run_still_does(capsys):
    graph = model(lambda b, x: b.Neg(b.Neg(b.Print(x, [x], message=b"seen"))))
    assert testing.compare(graph, gd.optimize(graph), samples=3).ok
    assert not testing.compare(graph, model(lambda b, x: b.Neg(x)))
    assert capsys.readouterr().err == ""
    gd.run(graph, {"x": 1})
    assert "seen" in capsys.readouterr().err


def doubling(depth, bottom=lambda b, x: b.AddV2(x, 1.0)):
    """Each function calls the one below it twice."""

    def compute(b, x):
        b.function("f0", model(bottom))
        for level in range(depth):
            twice = sketch(lambda inner, f=f"f{level}": [invoke(inner, f, invoke(inner, f, inner.input()))])
            b.function(f"f{level + 1}", twice)
        return invoke(b, f"f{depth}", x)

    return model(compute)


def invoke(b, name, x):
    return b.PartitionedCall([x], f=gd.ir.FunctionRef(name), Tout=["float32"])


def test_a_check_that_runs_out_of_work_is_unchecked_until_the_limit_is_raised():
    with gd.limits(work=10**6):
        results = [testing.compare(graph, graph, samples=2) for graph in (doubling(40), doubling(8))]
    assert all(result.status == "unchecked" and "--max-work" in str(result) for result in results)
    assert testing.compare(doubling(8), doubling(8), samples=2).ok


def test_a_second_graph_that_runs_out_of_work_is_not_called_different():
    with gd.limits(work=10**6):
        result = testing.compare(model(lambda b, x: x), doubling(40, lambda b, x: x))
    assert result.status == "unchecked" and "the second graph did not finish" in str(result)


def test_the_pivot_of_a_conditional_needs_no_evidence_of_its_value():
    def make(has_pivot):
        def compute(b, x):
            predicate = b.Greater(x, 0.0)
            pivot = [b.Identity(f"{b.Switch(predicate, predicate)}:1")] if has_pivot else []
            return switched(b, predicate, x, lambda b, x: b.Sin(x, control_inputs=pivot))

        return model(compute)

    assert compare(make, True, False).ok
