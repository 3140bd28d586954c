import itertools
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest
from support import runtimes
from support.dying_passes import dies_on_relu, dies_once_and_is_wrong
from support.wrong_passes import fused_activation_loses_alpha, matmul_loses_transpose_a

from graphdef import GraphError, testing
from graphdef.cli import main
from graphdef.testing.fuzzing import causes
from graphdef.testing.fuzzing.workers import process_pool


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # Without these, the scheduler and each worker would still serve HTTP, the first on a fixed port.
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings, **quiet) as running:
        yield running


def assert_finds_what_one_process_finds(executor, marker):
    report = testing.check_pass(partial(dies_once_and_is_wrong, str(marker)), executor=executor)
    alone = testing.check_pass(matmul_loses_transpose_a)
    assert marker.exists()
    assert (report.examples, report.graph) == (alone.examples, alone.graph)


def test_an_executor_changes_nothing_in_the_report():
    with ThreadPoolExecutor(2) as threads:
        report = testing.check_pass(fused_activation_loses_alpha, executor=threads)
    assert str(report) == str(testing.check_pass(fused_activation_loses_alpha))


def test_a_dead_process_loses_no_finding(tmp_path):
    with process_pool(2) as pool:
        assert_finds_what_one_process_finds(pool, tmp_path / "died")


def test_a_dead_dask_worker_loses_no_finding(cluster, tmp_path):
    with cluster.get_client() as client:
        assert_finds_what_one_process_finds(client.get_executor(pure=False), tmp_path / "died")


def test_a_pass_that_kills_its_process_is_a_finding():
    with process_pool(1) as pool:
        report = testing.check_pass(dies_on_relu, ops=["Relu"], executor=pool, shrink_attempts=3)
    assert "takes down the process" in str(report) and "code 1" in str(report)
    assert any(node.op == "Relu" for node in report.graph.node_list)


def test_fuzz_uses_a_dask_scheduler(cluster, capsys):
    assert main(["fuzz", "--pass", "prune", "--examples", "20", "--scheduler", cluster.scheduler_address]) == 0
    assert "in 20 examples" in capsys.readouterr().out


TWO_FAULTS = {"ops": ["Floor", "Sin", "Neg"], "examples": 20, "keep_going": True}
FLOOR, SIN = (f"has_two_faults gives a wrong answer: {op}" for op in ("Floor", "Sin"))


def test_going_on_gives_one_finding_for_each_cause():
    report = testing.check_runtime(runtimes.has_two_faults, **TWO_FAULTS)
    assert sorted(each.cause for each in report.findings) == sorted(report.causes) == [FLOOR, SIN]
    assert report.examples == 20 and sum(report.causes.values()) > 2
    assert report.graph == report.findings[0].graph and f"new: {SIN}" in str(report)


def test_a_pass_goes_on_too():
    def swaps(graph):
        return runtimes.with_ops(graph, Floor="Ceil", Sin="Cos")

    report = testing.check_pass(swaps, **TWO_FAULTS)
    assert {"swaps changes a result: Floor", "swaps changes a result: Sin"} <= report.causes.keys()


def test_known_causes_are_skipped_and_counted(tmp_path):
    (tmp_path / "known.txt").write_bytes(f"\ufeff# Reported\r\n\r\n  {FLOOR} \r\n".encode())
    report = testing.check_runtime(runtimes.has_two_faults, known=tmp_path / "known.txt", **TWO_FAULTS)
    assert (list(report.causes), list(report.skipped)) == ([SIN], [FLOOR])
    report = testing.check_runtime(runtimes.has_two_faults, known=[FLOOR, "*: Sin"], **TWO_FAULTS)
    assert report.status == "held" and not report.findings and f"known: {SIN}" in str(report)


def test_a_crash_is_shrunk_once_and_a_known_one_never():
    calls = []

    def raises(graph, feeds):
        calls.append(graph)
        raise ValueError(f"cannot place {graph.node_list[-1].name} [of {len(graph.nodes)}]")

    options = {"ops": ["Neg"], "examples": 6, "keep_going": True}
    report = testing.check_runtime(raises, shrink_attempts=3, **options)
    assert report.causes == {report.cause: 6} and "cannot place * [of *]" in report.cause
    assert 6 < len(calls) <= 6 + 2 * 3 + 1
    calls.clear()
    report = testing.check_runtime(raises, known=[report.cause], **options)
    assert report.status == "unchecked" and len(calls) == 6


@pytest.mark.parametrize("threads", [0, 2])
def test_the_search_ends_when_the_time_is_up(threads, monkeypatch):
    monkeypatch.setattr(causes, "time", SimpleNamespace(time=itertools.count().__next__))
    with ThreadPoolExecutor(threads) if threads else nullcontext() as executor:
        report = testing.check_runtime(runtimes.right, ops=["Neg"], seconds=7, executor=executor)
    assert report.status == "held" and 1 <= report.examples <= 7


def test_a_crash_in_a_worker_is_a_finding_with_its_stderr(tmp_path):
    others = multiprocessing.active_children()
    report = testing.check_runtime(runtimes.aborts, ops=["Relu"], worker=True, shrink_attempts=0)
    assert "signal 15" in str(report) and report.stderr.startswith("loading\nF0000")
    assert report.cause == "aborts crashes: Check failed: no kernel for *"
    folder = report.write(tmp_path / "fault")
    assert (folder / "stderr.txt").read_text().strip() == report.stderr
    assert testing.replay(folder).cause == report.cause
    assert set(multiprocessing.active_children()) <= set(others)


def test_a_hang_in_a_worker_is_a_finding():
    report = testing.check_runtime(runtimes.hangs, ops=["Neg"], worker=True, timeout=0.05, shrink_attempts=0)
    assert "hangs: there was no answer in 0.05 seconds" in str(report)


def test_a_worker_changes_nothing_in_the_report_of_a_pass():
    check = partial(testing.check_pass, matmul_loses_transpose_a, ops=["MatMul"])
    assert str(check(worker=True)) == str(check())


def test_fuzz_goes_past_a_known_abort(tmp_path, capsys):
    (tmp_path / "known.txt").write_text("* crashes: Check failed: no kernel for *\n")
    words = "fuzz --pass support.dying_passes:aborts_on_relu --ops Relu --examples 2 --worker --known"
    assert main([*words.split(), str(tmp_path / "known.txt")]) == 2
    assert "2 known: aborts_on_relu crashes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "words"),
    [({"worker": True}, "import by name"), ({"worker": True, "timeout": 0}, "timeout"), ({"seconds": 0}, "seconds")],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(GraphError, match=words):
        testing.check_runtime(lambda graph, feeds: {}, **options)
