import itertools

import numpy as np
import pytest
from support.programs import function

import graphdef as gd
from graphdef.interp import RunLimitError

INTEGERS = {"output_types": ["int64"], "output_shapes": [[]]}


def pipeline(*stages):
    """The fed `x` as a dataset, through stages that are each an op and its other inputs, to `y`."""
    build = gd.Builder()
    dataset = build.op("TensorSliceDataset", [build.placeholder("x", "int64", [None])], output_shapes=[[]])
    for op, *inputs in stages:
        attributes = {}
        if op == "MapDataset":
            attributes["f"] = function(build, "f", ["int64"], lambda b, n: [b.op("FloorDiv", 60, n, name="share")])
        dataset = build.op(op, dataset, *inputs, **INTEGERS, **attributes)
    build.op("Identity", dataset, name="y")
    return build


def values(build, x, **options):
    return (int(n) for (n,) in gd.Interpreter(build.graph(), **options).iterate("y", {"x": x}))


def test_an_endless_dataset_is_read_lazily():
    endless = values(pipeline(("RepeatDataset", -1), ("MapDataset", [])), [1, 2])
    assert list(itertools.islice(endless, 5)) == [60, 30, 60, 30, 60]


def test_an_error_comes_with_its_element_and_names_the_stage():
    shares = values(pipeline(("MapDataset", [])), [3, 0])
    assert next(shares) == 20
    with pytest.raises(gd.GraphError, match=r"(?s)'share'.*called from node 'MapDataset'"):
        next(shares)


def test_a_dataset_does_not_see_later_changes_to_a_feed():
    x = np.int64([1, 2])
    elements = values(pipeline(("FinalizeDataset",)), x)
    x[:] = 0
    assert list(elements) == [1, 2]


def test_the_iteration_limit_stops_an_endless_dataset():
    with pytest.raises(RunLimitError):
        list(values(pipeline(("RepeatDataset", -1)), [1], max_iterations=10))


def test_only_a_dataset_can_be_iterated():
    with pytest.raises(gd.GraphError, match="'x' is not a dataset"):
        gd.Interpreter(pipeline().graph()).iterate("x", {"x": [1]})


def test_shuffling_is_repeatable_and_differs_between_epochs():
    build = pipeline(("ShuffleDataset", 100, 1, 2), ("RepeatDataset", 2))
    order = list(values(build, range(20)))
    assert order == list(values(build, range(20)))
    assert sorted(order[:20]) == sorted(order[20:]) == list(range(20))
    assert order[:20] != order[20:]


def test_shuffling_looks_no_further_ahead_than_its_buffer():
    order = list(values(pipeline(("ShuffleDataset", 3, 1, 2)), range(50)))
    assert max(n - place for place, n in enumerate(order)) == 2


def test_a_cache_stays_in_memory(tmp_path):
    build = pipeline(("CacheDataset", bytes(tmp_path / "cache")), ("RepeatDataset", 2))
    assert list(values(build, [1, 2])) == [1, 2, 1, 2]
    assert not list(tmp_path.iterdir())


def test_a_parallel_filter_keeps_the_order():
    build = gd.Builder()
    numbers = build.op("TensorSliceDataset", [build.placeholder("x", "int64", [None])], output_shapes=[[]])
    positive = function(build, "f", ["int64"], lambda b, n: [b.op("Greater", n, 0)])
    build.op("ParallelFilterDataset", numbers, [], 2, predicate=positive, name="y", **INTEGERS)
    assert list(values(build, [3, -1, 0, 2])) == [3, 2]


def reader(x, *later):
    build = pipeline(("MapDataset", []), *later)
    iterator = build.op("IteratorV2", shared_name="", container="", **INTEGERS)
    start = build.op("MakeIterator", "y", iterator)
    interpreter = gd.Interpreter(build.graph(outputs={"next": build.op("IteratorGetNext", iterator, **INTEGERS)}))
    interpreter.run({"x": x}, start)
    return lambda: interpreter.run()["next"]


def test_an_iterator_keeps_its_place_between_runs():
    read = reader([1, 2])
    assert [read(), read()] == [60, 30]
    with pytest.raises(gd.GraphError, match="end of sequence"):
        read()


def test_a_map_goes_on_after_the_element_that_failed():
    read = reader([0, 1])
    with pytest.raises(gd.GraphError, match="'share'"):
        read()
    assert read() == 60


def test_a_failed_iterator_does_not_pretend_to_have_ended():
    read = reader([0, 1], ("CacheDataset", b""))
    for message in ("'share'", "has failed"):
        with pytest.raises(gd.GraphError, match=message):
            read()
