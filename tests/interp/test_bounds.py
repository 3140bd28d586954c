"""A small graph must not take all the memory or all the time."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import graphdef as gd
from graphdef.interp.budgets import metered
from graphdef.interp.errors import RunLimitError

MEGABYTE = 1 << 20
BACKENDS = ["reference", "auto"]


def unary(body, dtype="float32", shape=(None,)):
    build = gd.Builder()
    build.op("Identity", body(build, build.placeholder("x", dtype, shape)), name="y")
    return build.graph(["x"], ["y"])


def doubled(build, x):
    for _ in range(40):
        x = build.op("ConcatV2", [x, x], 0)
    return x


def there_and_back(build, x):
    chain = [build.op("Tile", x, [MEGABYTE // 8])]
    for _ in range(30):
        chain.append(build.op("Sin", chain[-1]))
    total = chain.pop()
    while chain:
        total = build.op("Sub", total, chain.pop())
    return total


def only_forward(build, x):
    x = build.op("Tile", x, [MEGABYTE // 8])
    for _ in range(60):
        x = build.op("Reshape", build.op("Sin", x), [-1])
    return x


def many_strings(build, x):
    for _ in range(19):
        x = build.op("StringJoin", [x, x])
    return build.op("StringLength", build.op("Pack", [build.op("StringJoin", [x, b"%d" % n]) for n in range(30)]))


def many_fills(build, x):
    return build.op("AddN", [build.const(np.full(MEGABYTE // 8, n, np.float32)) for n in range(30)])


def listed_in_a_loop(size):
    def body(build, x):
        inner = gd.Builder()
        held, item = inner.placeholder("held", "variant"), inner.placeholder("item", "float32")
        pushed = inner.op("TensorListPushBack", held, inner.op("Tile", item, [size]))
        step = build.function("step", inner.graph([held, item], [pushed, item]))
        always = build.function("always", inner.graph([held, item], [inner.const(True)]))
        empty = build.op("EmptyTensorList", -1, -1, element_dtype="float32")
        return build.outputs(build.op("StatelessWhile", [empty, x], cond=always, body=step))[1]

    return body


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("graph", "feed", "limit"),
    [
        (unary(doubled), [1], "tensor_bytes"),
        (unary(there_and_back), [1], "live_bytes"),
        (unary(many_strings, "string", []), b"a", "live_bytes"),
        (unary(many_fills), [1], "live_bytes"),
        (unary(listed_in_a_loop(10_000)), [1], "live_bytes"),
        (unary(listed_in_a_loop(200)), [1], "tensor_bytes"),
    ],
)
def test_a_run_stops_at_the_limit_that_it_names(graph, feed, limit, backend):
    with gd.limits(tensor_bytes=MEGABYTE), pytest.raises(gd.GraphError, match=rf"limits\({limit}="):
        gd.run(graph, {"x": feed}, backend=backend)


def test_what_has_been_freed_does_not_count_and_the_limit_can_be_raised():
    with gd.limits(tensor_bytes=MEGABYTE):
        assert not gd.run(unary(only_forward), {"x": [0]})["y"].any()
    with gd.limits(live_bytes=64 * MEGABYTE), gd.limits(tensor_bytes=MEGABYTE):
        assert not gd.run(unary(there_and_back), {"x": [0]})["y"].any()


def test_feeds_and_stored_weights_do_not_count():
    weights = np.arange(MEGABYTE, dtype=np.float32)
    graph = unary(lambda b, x: b.op("Mul", *(b.op("Max", b.op("Identity", each), 0) for each in (x, weights))))
    with gd.limits(live_bytes=MEGABYTE):
        assert gd.run(graph, {"x": np.ones(MEGABYTE, np.float32)})["y"] == MEGABYTE - 1


@pytest.mark.skipif(sys.platform != "linux", reason="memory is capped in Linux's way")
def test_the_command_refuses_under_a_cap_on_memory_and_time(tmp_path):
    gd.save(unary(doubled), tmp_path / "model.pb")
    cap = "import resource as r, runpy; r.setrlimit(r.RLIMIT_DATA, (1 << 30,) * 2); r.setrlimit(r.RLIMIT_CPU, (20, 20))"
    command = [sys.executable, "-c", f"{cap}; runpy.run_module('graphdef', run_name='__main__')", "run", "model.pb"]
    options = ["--feed", "x=[1]", "--max-tensor-bytes", str(MEGABYTE)]
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([*command, *options], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "--max-tensor-bytes" in done.stderr


def skipping_for_ever(build, x):
    kinds = {"output_types": ["int64"], "output_shapes": [[]]}
    numbers = build.op("RangeDataset", *np.int64([0, 2**62, 1]), **kinds)
    rest = build.op("SkipDataset", build.op("UniqueDataset", numbers, **kinds), np.int64(2**61), **kinds)
    return build.op("DatasetToSingleElement", rest, **kinds)


def one_large_product(build, x):
    square = build.op("Fill", [1000, 1000], build.op("Max", x, 0))
    return build.op("MatMul", square, square)


@pytest.mark.parametrize("body", [listed_in_a_loop(1), skipping_for_ever, one_large_product])
def test_metered_work_runs_out(body):
    with gd.limits(work=10**7), metered(), pytest.raises(RunLimitError, match="--max-work"):
        gd.run(unary(body), {"x": [1]})


def test_a_plain_run_has_no_bound_on_work():
    with gd.limits(work=1):
        assert gd.run(unary(lambda build, x: build.op("Neg", x)), {"x": [1]})["y"] == -1


def test_folding_leaves_what_it_cannot_afford():
    build, matrix = gd.Builder(), np.random.default_rng(0).random((200, 200))
    graph = build.graph(outputs=[build.op("MatrixInverse", matrix), build.op("Neg", 1.0)])
    with gd.limits(work=10**6):
        assert {node.op for node in gd.optimize(graph).node_list} == {"Const", "MatrixInverse"}
    assert {node.op for node in gd.optimize(graph).node_list} == {"Const"}


def run_regex(op, text, **attrs):
    build = gd.Builder()
    return gd.run(build.graph(outputs=[build.op(op, text, name="y", **attrs)]))["y"].item()


@pytest.mark.parametrize("pattern", [b"(a*)*b", b"(a|aa)+b", b"a*" * 30 + b"b", b"(a?){200}a{200}b"])
def test_no_pattern_backtracks_for_ever(pattern):
    assert not run_regex("StaticRegexFullMatch", b"a" * 200, pattern=pattern)
    assert run_regex("StaticRegexFullMatch", b"a" * 200 + b"b", pattern=pattern)


@pytest.mark.parametrize("pattern", [b"(a*)*", b"(a*)+", b"(a|b*)*"])
def test_an_empty_round_of_a_repetition_captures_nothing(pattern):
    replaced = run_regex("StaticRegexReplace", b"a", pattern=pattern, rewrite=rb"<\1>", replace_global=False)
    assert replaced == b"<a>"


@pytest.mark.parametrize("backend", [*BACKENDS, "numpy"])
def test_a_pickled_interpreter_goes_on_from_its_state(backend):
    build = gd.Builder()
    total = build.op("VariableV2", dtype="float32", shape=[], name="total")
    build.op("Assign", total, 10.0, name="start")
    build.op("AssignAdd", total, build.placeholder("x", "float32", []), name="y")
    build.op("RandomUniform", [2], dtype="float32", name="noise")
    vm = gd.Interpreter(build.graph(["x"], ["y", "noise"], init=["start"]), backend=backend, seed=1)
    for turn in range(1, 5):
        copy = pickle.loads(pickle.dumps(vm))
        theirs, ours = copy.run({"x": 1}), vm.run({"x": 1})
        assert copy.backend is vm.backend and theirs["y"] == ours["y"] == 10 + turn
        np.testing.assert_array_equal(theirs["noise"], ours["noise"])
