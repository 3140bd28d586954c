from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.programs import accumulator

import graphdef as gd
from graphdef.interp.kernels._persistent import PersistentList

both_kinds = pytest.mark.parametrize("is_resource", [True, False], ids=["resource", "ref"])


@both_kinds
def test_a_variable_is_initialised_once_and_kept_between_runs(is_resource):
    interpreter = gd.Interpreter(accumulator(is_resource=is_resource))
    results = [interpreter.run({"x": [1, 2]})["y"] for _ in range(2)]
    assert np.array(results).tolist() == [[1, 2], [2, 4]]
    assert gd.run(interpreter.graph, {"x": [1, 2]})["y"].tolist() == [1, 2]


@both_kinds
def test_a_variable_shares_no_memory_with_a_feed_or_a_snapshot(is_resource):
    interpreter, x = gd.Interpreter(accumulator(is_resource=is_resource)), np.float32([3, 4])
    interpreter.run({"x": x}, "set")
    x[:] = interpreter.variables()["total"][:] = 0
    assert interpreter.variables()["total"].tolist() == [3, 4]


@both_kinds
def test_reading_before_initialising_names_the_variable(is_resource):
    with pytest.raises(gd.GraphError, match="variable 'total' is not initialised"):
        gd.run(accumulator(is_resource=is_resource).with_io(init=[]), {"x": [1, 2]})


def test_no_thread_loses_an_update():
    interpreter = gd.Interpreter(accumulator())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: interpreter.run({"x": [1, 1]}), range(400)))
    assert interpreter.variables()["total"].tolist() == [400, 400]


def test_init_nodes_run_in_order():
    build = gd.Builder()
    variable = build.op("VariableV2", dtype="int32", shape=[], name="v")
    steps = [build.op("Assign", variable, build.op("Mul", variable, 10)), build.op("Assign", variable, 4)]
    assert gd.Interpreter(build.graph(init=steps[::-1])).variables() == {"v": 40}


def test_handles_with_one_shared_name_are_one_variable():
    build = gd.Builder(accumulator())
    other = build.op("VarHandleOp", dtype="float32", shape=[2], shared_name="total")
    build.op("ReadVariableOp", other, dtype="float32", control_inputs=["y"], name="z")
    assert gd.run(build.graph(), {"x": [5, 6]}, "z")["z"].tolist() == [5, 6]


def test_assigning_to_a_constant_is_refused():
    build = gd.Builder()
    build.op("Assign", build.const(1.0), 2.0)
    with pytest.raises(gd.GraphError, match="needs a reference to a variable"):
        gd.run(build.graph())


def test_a_table_is_never_filled_from_a_file(tmp_path):
    (tmp_path / "words").write_text("a\n")
    build = gd.Builder()
    table = build.op("HashTableV2", key_dtype="string", value_dtype="int64")
    fill = build.op("InitializeTableFromTextFileV2", table, bytes(tmp_path / "words"), key_index=-2, value_index=-1)
    with pytest.raises(gd.GraphError, match="never opens a file"):
        gd.run(build.graph(), {}, fill)


def test_a_dense_table_imports_buckets_without_the_empty_ones():
    build = gd.Builder()
    table = build.op("MutableDenseHashTable", np.int64(-1), value_dtype="float32")
    load = build.op("LookupTableImport", table, np.int64([[-1], [8], [-1]]), np.float32([[0], [2], [0]]))
    exported = build.outputs(build.op("LookupTableExport", table, Tkeys="int64", Tvalues="float32"))
    keys, values = gd.run(build.graph([], exported, [load])).values()
    assert (keys.tolist(), values.tolist()) == ([[8]], [[2]])


def test_a_huge_tensor_list_is_refused():
    build = gd.Builder()
    build.op("TensorListReserve", -1, 2**31 - 1, element_dtype="float32")
    with pytest.raises(gd.GraphError, match="tensor_bytes"):
        gd.run(build.graph())


SIZES = st.integers(0, 40) | st.integers(1020, 1030)


@given(SIZES, st.lists(st.tuples(st.sampled_from(["set", "resize", "pop"]), SIZES), max_size=8))
def test_every_version_of_a_persistent_list_stays_like_a_plain_one(size, changes):
    versions = [(PersistentList.of(range(size)), list(range(size)))]
    for change, index in changes:
        ours, plain = versions[-1]
        if change == "set":
            versions.append((ours.set(index, change), [*(plain + [None] * index)[:index], change, *plain[index + 1 :]]))
        else:
            length = index if change == "resize" else max(len(plain) - 1, 0)
            versions.append((ours.resized(length), (plain + [None] * length)[:length]))
    for ours, plain in versions:
        assert list(ours) == list(map(ours.get, range(ours.size))) == plain
