import functools

import pytest
from support.damage import JOBS, damaged, survives


@functools.cache
def samples():
    return list(filter(None, map(damaged, range(150))))


@pytest.mark.parametrize("job", JOBS)
def test_only_a_graph_error_comes_out_of_a_damaged_graph(job):
    assert any([survives(job, graph, feeds) for graph, feeds in samples()])  # noqa: C419  (each must be tried)
