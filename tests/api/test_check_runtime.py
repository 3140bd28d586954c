import json

import numpy as np
import pytest
from support import runtimes
from support.runtimes import right, truncates

import graphdef as gd
from graphdef import testing
from graphdef.cli import main

F, INT = np.float32, np.int32
NAN, LARGE = np.nan, 3e38


def one_op(op, x, *constants, **attrs):
    build = gd.Builder()
    build.op(op, build.placeholder("x", x.dtype.name, x.shape), *constants, name="y", **attrs)
    return build.graph(outputs=["y"]), {"x": x}


def judge(example, answer, tmp_path, **options):
    """The status of a runtime that gives this answer on just these feeds."""

    def crashes(graph, feeds):
        raise ValueError

    graph, feeds = example
    folder = testing.check_runtime(crashes, ops=["Neg"], shrink_attempts=0, **options).write(tmp_path / "case")
    gd.save(graph, folder / "before.pbtxt")
    np.savez(folder / "feeds.npz", **feeds)
    notes = json.loads((folder / "case.json").read_text())
    (folder / "case.json").write_text(json.dumps(notes | {"inputs": {"x": "x"}, "outputs": {"y": "y"}}))
    return testing.replay(folder, lambda graph, feeds: {"y": answer}).status


@pytest.mark.parametrize("backend", ["reference", "numpy"])
def test_a_right_runtime_holds(backend):
    report = testing.check_runtime(lambda graph, feeds: gd.run(graph, feeds, backend=backend), examples=15)
    assert (report.status, report.unsupported) == ("held", 0)
    assert report.firings["Placeholder"] > 10 and "float32" in report.dtypes


def test_a_wrong_answer_is_shrunk_and_replays_until_it_is_mended(tmp_path):
    report = testing.check_runtime(truncates, ops=["FloorDiv", "AddV2"])
    assert (report.status, report.guilty) == ("wrong", "truncates") and len(report.graph.nodes) <= 3
    assert report.cause.startswith("truncates gives a wrong answer: FloorDiv")
    folder = report.write(tmp_path / "fault")
    assert testing.replay(folder).status == "wrong"
    assert testing.replay(folder, right).status == "held"


def test_an_example_is_mutated():
    graph, _ = one_op("FloorDiv", F([4, 6]), F(2))
    assert testing.check_runtime(truncates, graphs=[graph]).status == "wrong"


def test_a_runtime_that_supports_nothing_is_unchecked():
    def declines(graph, feeds):
        raise NotImplementedError

    report = testing.check_runtime(declines, examples=2, ops=["Neg"])
    assert (report.status, report.unsupported, report.changed) == ("unchecked", 10, 0)
    assert "declined 10 graphs" in str(report)


def test_handing_back_feeds_and_constants_is_no_evidence():
    assert testing.check_runtime(right, ops=["Identity"], examples=5).status == "unchecked"


def test_what_is_supported_is_still_checked():
    def lacks_sin(graph, feeds):
        if any(node.op == "Sin" for node in graph.node_list):
            raise NotImplementedError
        return right(graph, feeds)

    report = testing.check_runtime(lacks_sin, examples=15, ops=["Sin", "Neg"])
    assert report.status == "held" and report.unsupported and "Sin" not in report.firings


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda graph, feeds: {}, "is missing"),
        (lambda graph, feeds: [], "it gave a list"),
        (lambda graph, feeds: 1 / 0, "crashes: ZeroDivisionError"),
        (lambda graph, feeds: {name: x[None] for name, x in right(graph, feeds).items()}, "should be"),
        (lambda graph, feeds: {name: x.astype("c16") for name, x in right(graph, feeds).items()}, "is complex128"),
    ],
)
def test_an_answer_of_the_wrong_form_is_a_fault(run, words):
    assert words in str(testing.check_runtime(run, ops=["Neg"], shrink_attempts=5))


def test_a_runtime_may_write_into_its_feeds():
    def scribbles(graph, feeds):
        answers = right(graph, feeds)
        for value in feeds.values():
            value[...] = 0
        return answers

    assert testing.check_runtime(scribbles, ops=["Neg"], examples=5).status == "held"


def test_a_pass_is_no_runtime():
    with pytest.raises(gd.GraphError, match="a graph and its feeds"):
        testing.check_runtime(lambda graph: graph)


OPEN_AND_SETTLED = {
    "cast of NaN": ("Cast", F([NAN]), F([1.5]), (), {"DstT": "int32"}, INT([7])),
    "cast out of range": ("Cast", F([256]), F([255.5]), (), {"DstT": "uint8"}, np.uint8([7])),
    "cast of 2 ** 31": ("Cast", F([2**31]), F([-(2**31)]), (), {"DstT": "int32"}, INT([7])),
    "tie": ("ArgMax", F([2, 1, 2]), F([2, 1, 1]), (0,), {}, np.int64(2)),
    "NaN among the candidates": ("ArgMin", F([2, NAN, 3]), F([2, 4, 3]), (0,), {}, np.int64(2)),
    "sum that may overflow": ("Sum", F([LARGE, -LARGE, LARGE]), F([1, -1, 1]), (0,), {}, F(np.inf)),
    "mean that may overflow": ("Mean", F([LARGE, LARGE]), F([1e30, 1e30]), (0,), {}, F(np.inf)),
    "product that may overflow": ("Prod", F([1e30, 1e-30, 1e30]), F([3, 2, 1]), (0,), {}, F(np.inf)),
    "sum that cancels": ("UnsortedSegmentSum", F([1e9, -1e9, 1]), F([3, -3, 1]), ([0] * 3, 1), {}, F([9])),
    "lowest integer by -1": ("FloorDiv", INT([-(2**31)]), INT([5]), (-1,), {}, INT([0])),
    "mean of no integers": ("Mean", INT([]), INT([4]), (0,), {}, INT(-1)),
    "denormal": ("Log", F([1e-45]), F([1e-30]), (), {}, F([-np.inf])),
    "bits of NaN": ("Bitcast", F([NAN]), F([1]), (), {"type": "int32"}, INT([-1])),
}


@pytest.mark.parametrize("kind", OPEN_AND_SETTLED)
def test_what_tensorflow_leaves_open_is_no_fault_and_no_evidence(kind, tmp_path):
    op, open_, settled, constants, attrs, answer = OPEN_AND_SETTLED[kind]
    assert judge(one_op(op, open_, *constants, **attrs), answer, tmp_path / "open") == "unchecked"
    assert judge(one_op(op, settled, *constants, **attrs), answer, tmp_path / "settled") == "wrong"


@pytest.mark.parametrize(("count", "status"), [(32, "unchecked"), (-1, "unchecked"), (31, "wrong")])
def test_an_oversized_shift_is_open(count, status, tmp_path):
    assert judge(one_op("LeftShift", INT([1]), INT(count)), INT([0]), tmp_path) == status


@pytest.mark.parametrize(
    ("answer", "options", "status"),
    [
        ([np.nextafter(F(-1), F(0)), -0.0], {}, "held"),
        ([np.nextafter(F(-1), F(0)), -0.0], {"exact": True}, "wrong"),
        ([-1.01, -0.0], {}, "wrong"),
        ([-1, 0.0], {}, "held"),
        ([-1, 0.0], {"exact": True}, "wrong"),
        ([-1, 0.0], {"exact": True, "may_change": "signed_zeros"}, "held"),
    ],
)
def test_rounding_and_the_sign_of_a_zero_count_only_when_exact(answer, options, status, tmp_path):
    assert judge(one_op("Neg", F([1, 0])), F(answer), tmp_path, **options) == status


@pytest.mark.parametrize(("may_change", "status"), [((), "wrong"), ("non_finite", "unchecked")])
def test_a_lost_nan_is_a_fault_unless_it_is_allowed(may_change, status, tmp_path):
    assert judge(one_op("Relu", F([NAN, 1])), F([0, 1]), tmp_path, may_change=may_change) == status


def test_fuzz_checks_a_runtime(capsys):
    name = runtimes.__name__
    assert main(["fuzz", "--runtime", f"{name}:right", "--examples", "3"]) == 0
    assert main(["fuzz", "--runtime", f"{name}:truncates", "--ops", "FloorDiv"]) == 1
    assert "truncates gives a wrong answer" in capsys.readouterr().out
