import subprocess
import sys

import numpy as np
import pytest
from support import more_wrong_passes, wrong_passes  # noqa: F401  (the first adds to WRONG_PASSES)
from support.wrong_passes import WRONG_PASSES, floor_division_by_one_does_nothing, matmul_loses_transpose_a

import graphdef as gd
from graphdef import passes, testing
from graphdef.testing.feeds.values import all_nodes


@pytest.mark.parametrize("name", WRONG_PASSES)
def test_a_wrong_pass_is_found_and_shrunk(name):
    report = testing.check_pass(WRONG_PASSES[name], examples=1000, seed=0)
    assert not report.ok and report.guilty == name
    assert len(all_nodes(report.graph)) <= 10
    assert not gd.validate(report.graph)
    if report.after is not None and not gd.validate(report.after):
        exact = "changes how a result is rounded" in str(report)
        assert testing.compare(report.graph, report.after, feeds=report.feeds, exact=exact).status == "different"


def through_a_file(graph):
    return gd.loads(gd.dumps(gd.optimize(graph), binary=True))


@pytest.mark.parametrize(
    "correct",
    [
        wrong_passes.fold_batch_norm,
        wrong_passes.folding(),
        wrong_passes.merging(wrong_passes.whole),
        wrong_passes.inline,
        through_a_file,
    ],
)
def test_the_wrong_passes_raise_no_alarm_without_their_faults(correct):
    report = testing.check_pass(correct, examples=120)
    assert report.ok, str(report)
    assert report.changed > 0 and report.graph is None


def test_exact_takes_away_the_licence_to_fold_into_weights():
    assert not testing.check_pass(wrong_passes.fold_batch_norm, exact=True).ok


def test_tolerant_allows_other_rounding():
    @wrong_passes.rule("Tanh")
    def one_bit_off(tanh):
        return tanh.dtype.name == "float32" and tanh.build.op("Mul", tanh.build.op("Tanh", tanh[0]), 1 + 2**-23)

    options = {"ops": ["Tanh", "Identity"], "examples": 30}
    assert "changes how a result is rounded" in str(testing.check_pass(one_bit_off, **options))
    assert testing.check_pass(one_bit_off, tolerant=True, **options).ok


def test_the_same_seed_gives_the_same_report():
    first, again, other = (testing.check_pass(matmul_loses_transpose_a, seed=seed) for seed in (1, 1, 2))
    assert str(first) == str(again) != str(other)
    assert first.graph == again.graph


def test_feeds_are_shrunk_too():
    report = testing.check_pass(floor_division_by_one_does_nothing)
    assert sum(np.size(value) for value in report.feeds.values()) <= 1


def test_a_pipeline_names_its_first_guilty_pass():
    report = testing.check_pass(["prune", passes.remove_identities, matmul_loses_transpose_a, "merge_duplicates"])
    assert report.guilty == "matmul_loses_transpose_a"


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (lambda graph: 1 / 0, "crashes: ZeroDivisionError"),
        (lambda graph: sys.exit(3), "crashes: SystemExit"),
        (lambda graph: None, "not a Graph"),
        (lambda graph: graph.replace(node_list=graph.node_list * 2), "the same name"),
        (lambda graph: graph.with_io(outputs=list(graph.outputs)[:1]), "lacks the output"),
        (lambda graph: graph.with_io(init=[]), "its init was"),
    ],
)
def test_a_pass_that_breaks_its_contract_is_reported(broken, words):
    assert words in str(testing.check_pass(broken))


def test_a_pass_that_changes_nothing_is_told_so():
    assert "changed 0" in str(testing.check_pass(lambda graph: graph, examples=5))


@pytest.mark.parametrize("options", [{"ops": ["Reloo"]}, {"examples": 0}, {"exact": True, "tolerant": True}])
def test_bad_options_are_refused(options):
    with pytest.raises(gd.GraphError):
        testing.check_pass("prune", **options)


def test_a_saved_fault_replays_until_the_pass_is_mended(tmp_path):
    folder = testing.check_pass(floor_division_by_one_does_nothing).write(tmp_path / "fault")
    assert {"before.pbtxt", "after.pbtxt", "feeds.npz"} < {path.name for path in folder.iterdir()}
    assert testing.replay(folder).guilty == "floor_division_by_one_does_nothing"
    assert testing.replay(folder, passes.prune).ok


def test_pytest_replays_a_fault_whose_pass_has_no_name(tmp_path):
    def hostile_names(graph):
        build = gd.Builder(matmul_loses_transpose_a(graph))
        build.add(gd.Node('"); raise SystemExit(77) #', "NoOp"))
        return build.graph()

    folder = testing.check_pass(hostile_names).write(tmp_path / "fault")
    assert "SystemExit" not in next(folder.glob("test_*.py")).read_text()
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1 and "changes a result" in done.stdout


def test_writing_never_clobbers(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(gd.GraphError, match="there already"):
        testing.check_pass(matmul_loses_transpose_a).write(tmp_path)
