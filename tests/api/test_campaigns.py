from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from support.dying_passes import dies_on_relu, dies_once_and_is_wrong
from support.wrong_passes import fused_activation_loses_alpha, matmul_loses_transpose_a

from graphdef import testing
from graphdef.cli import main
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
    assert "takes down the process" in str(report)
    assert any(node.op == "Relu" for node in report.graph.node_list)


def test_fuzz_uses_a_dask_scheduler(cluster, capsys):
    assert main(["fuzz", "--pass", "prune", "--examples", "20", "--scheduler", cluster.scheduler_address]) == 0
    assert "in 20 examples" in capsys.readouterr().out
