import gc
import os
import platform
import subprocess
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import corpus
from support.backends import NO_FALLING_BACK
from support.networks import Network, random_network
from support.onednn import Spy, assert_agrees, needs_onednn, warmed_up
from support.programs import function

import graphdef as gd
from graphdef import testing
from graphdef.interp.backends import onednn
from graphdef.interp.backends.onednn import chunking, library, locating, primitives, specializing
from graphdef.interp.backends.onednn.locating import PATH_VARIABLE
from graphdef.interp.backends.onednn.operations import Declined

pytestmark = [needs_onednn, NO_FALLING_BACK]

SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}


@pytest.fixture
def spy(monkeypatch):
    return Spy(monkeypatch)


def finished(net, *outputs):
    return net.build.graph(list(net.feeds), list(outputs)), net.feeds


def residual_block(size=6, channels=8):
    net = Network()
    x = net.op("Conv2D", net.fed(net.numbers(1, size, size, 3)), net.numbers(3, 3, 3, channels), **SAME)
    x = net.op("Relu", x)
    y = net.op("BiasAdd", net.op("Conv2D", x, net.numbers(3, 3, channels, channels), **SAME), net.numbers(channels))
    y = net.op("Pad", net.op("Relu", net.op("AddV2", y, x)), [[0, 0], [1, 1], [1, 1], [0, 0]])
    return finished(net, net.op("MaxPool", y, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="VALID"))


def after_a_product(layer):
    net = Network()
    product = net.op("MatMul", net.fed(net.numbers(5, 7)), net.numbers(7, 20))
    return finished(net, layer(net, product))


def in_new_process(script, folder, **environment):
    graph, feeds = residual_block(size=32, channels=32)
    gd.save(graph, folder / "block.pb")
    prelude = f"""
        import os, sys, numpy as np, graphdef as gd
        graph, feeds = gd.load("block.pb"), {{"x0": np.ones({feeds["x0"].shape}, np.float32)}}
        def is_loaded():
            return bool(getattr(sys.modules.get("graphdef.interp.backends.onednn.library"), "_loaded", None))
    """
    command = [sys.executable, "-c", textwrap.dedent(prelude) + textwrap.dedent(script)]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


def test_bias_sum_activation_and_padding_cost_no_pass_of_their_own(spy):
    graph, feeds = residual_block()
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["convolution", "convolution", "pooling"]
    assert len(spy.finished) == 1


def test_the_first_run_is_native_too(spy):
    graph, feeds = residual_block()
    assert spy.kinds(gd.Interpreter(graph, backend="onednn"), feeds) == ["convolution", "convolution", "pooling"]


@pytest.mark.parametrize("layer", [Network.erf_gelu, Network.tanh_gelu, Network.swish, Network.hard_swish])
def test_an_activation_that_is_spelt_out_joins_the_product(spy, layer):
    graph, feeds = after_a_product(layer)
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["matmul"]
    assert {row.backend for row in warmed_up(graph, feeds).profile(feeds).rows} == {"onednn"}


def test_a_gelu_by_erfc_between_the_products_of_a_wide_layer_joins_the_first(spy):
    net = Network()
    x = net.op("MatMul", net.fed(net.numbers(5, 7)), net.numbers(7, 128))
    graph, feeds = finished(net, net.op("MatMul", net.erfc_gelu(x), net.numbers(128, 3)))
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["matmul", "matmul"]
    assert {row.backend for row in warmed_up(graph, feeds).profile(feeds).rows} == {"onednn"}


@pytest.mark.parametrize("backend", ["numpy", "onednn"])
def test_a_gelu_by_erfc_keeps_the_digits_of_tiny_results_that_can_be_seen(spy, backend):
    net, x = Network(), np.linspace(-12, -3, 256, dtype=np.float32)[None]
    graph, feeds = finished(net, net.erfc_gelu(net.op("MatMul", net.fed(x), np.eye(256, dtype=np.float32))))
    [got], [want] = warmed_up(graph, feeds, backend).run(feeds).values(), gd.run(graph, feeds).values()
    np.testing.assert_allclose(got, want, rtol=1e-4)


def test_a_layer_norm_that_is_spelt_out_is_one_primitive(spy):
    graph, feeds = after_a_product(Network.layer_norm)
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["matmul", "layer_normalization"]


def test_a_formula_that_only_looks_like_gelu_keeps_its_value(spy):
    def lookalike(net, x):
        return net.op("Mul", net.op("Mul", 0.5, x), net.op("AddV2", 1.0, net.op("Erf", net.op("Mul", x, 0.72))))

    graph, feeds = after_a_product(lookalike)
    assert "matmul" in spy.kinds(warmed_up(graph, feeds), feeds)


def test_a_step_within_an_idiom_can_be_fetched(spy):
    net = Network()
    x = net.op("MatMul", net.fed(net.numbers(5, 7)), net.numbers(7, 20))
    gate = net.op("Sigmoid", x)
    graph, feeds = finished(net, net.op("Mul", x, gate), gate)
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["matmul", "eltwise", "binary"]


def test_a_sum_does_not_overwrite_an_addend_that_is_still_needed(spy):
    net = Network()
    x = net.fed(net.numbers(4, 4))
    first = net.op("MatMul", x, net.numbers(4, 4))
    total = net.op("AddV2", net.op("MatMul", x, net.numbers(4, 4)), first)
    graph, feeds = finished(net, net.op("Mul", total, first))
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["matmul", "matmul", "binary"]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_values_that_onednn_would_lose_go_to_numpy_for_that_run_only(spy, value):
    graph, feeds = residual_block()
    vm, hard = warmed_up(graph, feeds), feeds["x0"].copy()
    hard[0, 2, 2, 0] = value
    assert spy.kinds(vm, {"x0": hard}) == []
    assert spy.kinds(vm, feeds) != []


def test_nan_in_the_first_feeds_does_not_keep_later_runs_from_onednn(spy):
    graph, feeds = after_a_product(Network.swish)
    vm = warmed_up(graph, {"x0": feeds["x0"] * np.nan})
    assert_agrees(vm, feeds)
    assert spy.kinds(vm, feeds) == ["matmul"]


def test_a_graph_of_mkl_ops_runs_natively(spy):
    graph, feeds = residual_block()
    graph = gd.passes.rewrite_for_onednn(gd.passes.fuse_for_onednn(graph))
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["convolution", "convolution", "pooling"]


def test_a_scale_and_a_shift_are_one_primitive(spy):
    net = Network()
    x = net.op("MaxPool", net.fed(net.numbers(2, 4, 4, 5)), ksize=[1, 2, 2, 1], **SAME)
    graph, feeds = finished(net, net.op("Relu", net.op("AddV2", net.op("Mul", x, net.numbers(5)), net.numbers(5))))
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["pooling", "batch_normalization", "eltwise"]


def test_a_maximum_of_both_zeros_has_the_references_sign():
    net = Network()
    x = net.fed(np.float32([0.0, -0.0, -0.0, 0.0]).reshape(2, 1, 2, 1))
    pooled = net.op("MaxPool", x, ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding="VALID")
    warmed_up(*finished(net, net.op("RealDiv", 1.0, pooled)))


def test_an_infinite_mask_keeps_only_its_own_steps_from_onednn(spy):
    mask = np.where(np.arange(20) < 9, 0, -np.inf).astype(np.float32)
    graph, feeds = after_a_product(lambda net, x: net.op("Softmax", net.op("AddV2", x, mask)))
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["matmul"]


def test_shapes_that_depend_on_values_are_checked_in_every_run(spy):
    build = gd.Builder()
    x, count = build.placeholder("x", "float32", [6, 4]), build.placeholder("count", "int32", [1])
    rows = build.op("StridedSlice", x, [0], count, [1])
    shape = build.placeholder("shape", "int32", [2])
    y = build.op("Reshape", build.op("MatMul", rows, np.eye(4, dtype=np.float32) * 2), shape)
    feeds = {"x": Network().numbers(6, 4), "count": [4], "shape": [2, -1]}
    vm = warmed_up(build.graph(list(feeds), [y]), feeds)
    assert spy.kinds(vm, feeds) == ["matmul"]
    for change in {"count": [6]}, {"count": [0], "shape": [0, 4]}, {"shape": [8, 2]}:
        assert spy.kinds(vm, feeds | change) == []
    with pytest.raises(gd.GraphError, match="Reshape"):
        vm.run(feeds | {"shape": [5, 5]})


def test_feeds_may_lie_anyhow_in_memory(spy):
    graph, feeds = residual_block()
    vm, x = warmed_up(graph, feeds), feeds["x0"]
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    for other in np.asfortranarray(x), x[:, ::-1], np.broadcast_to(x[:, :1], x.shape), unaligned:
        assert spy.kinds(vm, {"x0": other}) != []


def test_a_result_outlives_later_runs(spy):
    graph, feeds = residual_block()
    vm = warmed_up(graph, feeds)
    [first] = vm.run(feeds).values()
    kept = first.copy()
    vm.run({"x0": -feeds["x0"]})
    np.testing.assert_array_equal(first, kept)


def test_threads_share_an_interpreter():
    graph, feeds = residual_block(size=24, channels=16)
    vm = gd.Interpreter(graph, backend="onednn")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda scale: assert_agrees(vm, {"x0": feeds["x0"] * scale}), range(60)))


def test_versions_are_bounded_share_their_weights_and_are_freed(spy, monkeypatch):
    monkeypatch.setattr(specializing, "MOST_VERSIONS", 8)
    graph, _ = after_a_product(lambda net, x: x)
    vm, made = gd.Interpreter(graph, backend="onednn"), weakref.WeakSet()
    for rows in range(20, 44):
        for _ in range(4):
            vm.run({"x0": np.ones((rows, 7), np.float32)})
    made.update(spy.finished)
    assert len(made) > 8
    assert len({each.instructions[0].buffers[primitives.PrimitiveArg.WEIGHTS].data.ctypes.data for each in made}) == 1
    spy.finished.clear()
    gc.collect()
    assert len(made) == 8
    del vm
    gc.collect()
    assert not made


def test_a_profile_credits_each_op_to_onednn():
    graph, feeds = residual_block()
    rows = gd.Interpreter(graph, backend="onednn").profile(feeds).rows
    assert {("Conv2D", "onednn", 2), ("MaxPool", "onednn", 1)} <= {(row.op, row.backend, row.nodes) for row in rows}


def test_an_array_that_is_too_small_never_reaches_the_library():
    layout = primitives.Layout.strided([8, 8], [8, 1])
    arrays = {
        primitives.PrimitiveArg.SRC: np.zeros(63, np.float32),
        primitives.PrimitiveArg.DST: np.zeros(64, np.float32),
    }
    with pytest.raises(Declined, match="does not fit"):
        primitives.BoundPrimitive(primitives.Primitive("reorder", layout, layout), primitives.new_stream(), arrays)


def test_small_dense_networks_are_left_to_numpy():
    graph, feeds = after_a_product(Network.swish)
    assert "onednn" not in gd.Interpreter(graph, backend="onednn").profile(feeds).by_backend


def test_auto_loads_the_library_only_once_that_pays(tmp_path):
    script = """
        vm = gd.Interpreter(graph)
        assert vm.backend.name == "onednn"
        for count in range(40):
            vm.run(feeds)
            assert count > 5 or not is_loaded()
        assert is_loaded()
    """
    in_new_process(script, tmp_path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_runs_with_threads_of_its_own(tmp_path):
    script = """
        import signal
        vm = gd.Interpreter(graph, backend="onednn")
        [want] = [vm.run(feeds) for _ in range(4)][-1].values()
        child = os.fork()
        signal.alarm(60)
        assert np.allclose(*vm.run(feeds).values(), want, rtol=1e-4, atol=1e-3)
        assert not child or os.waitpid(child, 0)[1] == 0
    """
    in_new_process(script, tmp_path, OMP_NUM_THREADS="2")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs GCC's OpenMP")
def test_a_child_that_is_forked_after_another_library_used_openmp_does_not_hang(tmp_path):
    script = """
        import ctypes, signal
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
        [want] = gd.run(graph, feeds, backend="reference").values()
        for generation in range(2):
            if os.fork():
                sys.exit(os.wait()[1] != 0)
            signal.alarm(30)
            assert np.allclose(*gd.run(graph, feeds, backend="onednn").values(), want, rtol=1e-4, atol=1e-3)
            assert is_loaded()
    """
    in_new_process(script, tmp_path, OMP_NUM_THREADS="2")


@pytest.mark.parametrize("setting", ["OMP_THREAD_LIMIT=1", "OMP_DYNAMIC=true", "OMP_MAX_ACTIVE_LEVELS=0"])
def test_no_work_is_left_undone_when_openmp_gives_fewer_threads(tmp_path, setting):
    script = """
        rng, build = np.random.default_rng(0), gd.Builder()
        weights = rng.standard_normal((512, 512), np.float32)
        build.op("MatMul", build.placeholder("x", "float32", [128, 512]), weights, name="y")
        vm = gd.Interpreter(build.graph(), backend="onednn")
        for x in rng.standard_normal((4, 128, 512), np.float32):
            assert np.allclose(vm.run({"x": x})["y"], x @ weights, atol=1e-3)
        assert is_loaded()
    """
    threads = str(os.cpu_count() + 1)
    in_new_process(script, tmp_path, OMP_NUM_THREADS=threads, OMP_WAIT_POLICY="passive", **dict([setting.split("=")]))


def test_a_broken_library_is_reported_by_name_and_passed_over_by_auto(tmp_path):
    (tmp_path / "broken.so").write_bytes(b"not a library")
    script = """
        vm = gd.Interpreter(graph)
        for _ in range(40):
            vm.run(feeds)
        try:
            gd.run(graph, feeds, backend="onednn")
        except gd.GraphError as error:
            sys.exit("broken.so cannot be used" not in str(error))
        sys.exit("it ran")
    """
    in_new_process(script, tmp_path, **{PATH_VARIABLE: str(tmp_path / "broken.so")})


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the setting is for x86")
def test_auto_passes_over_the_kernels_for_old_processors(tmp_path):
    script = """
        vm = gd.Interpreter(graph)
        for _ in range(40):
            vm.run(feeds)
        assert not is_loaded()
    """
    in_new_process(script, tmp_path, ONEDNN_MAX_CPU_ISA="SSE41")


def test_a_missing_library_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv(PATH_VARIABLE, str(tmp_path / "absent.so"))
    with pytest.raises(gd.GraphError, match=r"graphdef\[onednn\]"):
        onednn.load()


def test_another_major_version_is_refused(monkeypatch):
    path = library.library().path
    monkeypatch.setattr(library, "MAJOR_VERSION", 4)
    with pytest.raises(OSError, match=r"it is version 3\.\d+, not 4"):
        library.NativeLibrary(path)


def test_a_release_older_than_those_that_were_tested_is_refused(monkeypatch):
    found = library.library()
    monkeypatch.setattr(library, "OLDEST_MINOR_VERSION", found.version[1] + 1)
    with pytest.raises(OSError, match="too old"):
        library.NativeLibrary(found.path)


@pytest.mark.skipif(sys.platform != "linux", reason="the names are those of Linux")
def test_a_library_is_found_without_its_usual_link(monkeypatch, tmp_path):
    for name in "libdnnl.so.3.2", "libdnnl.so.3.10.1", "libdnnl.so.30", "libdnnl.so.3.2.debug":
        (tmp_path / name).touch()
    monkeypatch.delenv(PATH_VARIABLE, raising=False)
    monkeypatch.setattr(locating, "_folders", lambda: [str(tmp_path), str(tmp_path / "absent")])
    assert [os.path.basename(path) for path in locating.candidates()] == ["libdnnl.so.3.10.1", "libdnnl.so.3.2"]


@pytest.mark.parametrize("channels", [1, 5, 16])
@pytest.mark.parametrize(("divisor", "kind"), [(41, ["binary"]), (-8, [])])
def test_a_division_is_native_and_exact(spy, channels, divisor, kind):
    net = Network()
    x = np.arange(36 * channels, dtype=np.float32).reshape(1, 6, 6, channels) * 41
    copy = net.op("DepthwiseConv2dNative", net.fed(x), np.ones((1, 1, channels, 1), np.float32), **SAME)
    graph, feeds = finished(net, net.op("RealDiv", copy, np.float32(divisor)))
    vm = warmed_up(graph, feeds)
    assert spy.kinds(vm, feeds) == ["convolution", *kind]
    np.testing.assert_array_equal(*vm.run(feeds).values(), x / np.float32(divisor))


def test_a_scale_and_a_shift_before_a_ceil_are_rounded_one_by_one(spy):
    net = Network()
    x = net.op("MaxPool", net.fed(np.full((1, 4, 4, 8), 10, np.float32)), ksize=[1, 2, 2, 1], **SAME)
    y = net.op("AddV2", net.op("Mul", x, np.full(8, 0.1, np.float32)), np.full(8, -1, np.float32))
    graph, feeds = finished(net, net.op("Ceil", y))
    assert not next(iter(warmed_up(graph, feeds).run(feeds).values())).any()


def test_a_node_in_a_function_is_not_taken_for_its_namesake_outside(spy):
    def rows(build, x):
        return [build.op("Shape", build.op("Transpose", x, [1, 0]), name="sizes")]

    build = gd.Builder()
    x = build.placeholder("x", "float32", [None, 7])
    sizes = build.op("Shape", build.op("MatMul", x, Network().numbers(7, 3), name="product"), name="sizes")
    branch = function(build, "rows", ["float32"], rows)
    inner = build.op("StatelessIf", build.op("Sum", sizes, 0), [x], then_branch=branch, else_branch=branch)
    feeds = {"x": Network().numbers(5, 7)}
    vm = gd.Interpreter(build.graph([x], ["product", sizes, inner]), backend="onednn")
    assert [vm.run(feeds)["sizes"].tolist() for _ in range(4)] == [[5, 3]] * 4
    assert spy.finished


def test_random_networks_agree_with_the_reference_and_run_natively(spy):
    kinds = set()
    for seed in range(60):
        graph, feeds = random_network(seed)
        kinds.update(spy.kinds(warmed_up(graph, feeds), {name: np.flip(x) * 0.7 for name, x in feeds.items()}))
    products = {"convolution", "deconvolution", "matmul"}
    norms = {"batch_normalization", "layer_normalization", "softmax"}
    assert kinds == products | norms | {"pooling", "eltwise", "binary", "concat"}


def test_it_passes_the_conformance_tests(spy):
    report = testing.check_backend("onednn", examples=100)
    assert report.ok, report
    assert len(spy.finished) > 50


@pytest.mark.parametrize("word", ["Conv", "Pool", "MatMul", "Einsum"])
def test_later_runs_give_tensorflows_answers(spy, word):
    for case in corpus.cases("ops", "recorded"):
        if word in case["name"].partition("/")[0] and case["expect"] != "error":
            vm, feeds = gd.Interpreter(corpus.graph_of(case), backend="onednn"), corpus.feeds_of(case)
            for _ in range(3):
                for got, spec in zip(vm.run(feeds).values(), case["expect"], strict=True):
                    want = corpus.decode_tensor(spec)
                    corpus.assert_close(got, want, rtol=case["rtol"], atol=case["atol"], label=case["name"])
    assert spy.finished


def test_a_stage_of_a_resnet_computes_only_the_pixels_that_the_next_reads(spy):
    net = Network()
    x = net.op("Conv2D", net.fed(net.numbers(2, 7, 10, 3)), net.numbers(1, 1, 3, 20), **SAME)
    y = net.op("Relu", net.op("AddV2", net.op("Conv2D", x, net.numbers(3, 3, 20, 20), **SAME), x))
    graph, feeds = finished(net, net.op("Conv2D", y, net.numbers(1, 1, 20, 4), strides=[1, 2, 3, 1], padding="VALID"))
    vm = warmed_up(graph, feeds)
    assert spy.kinds(vm, feeds) == ["convolution", "pooling", "convolution", "convolution"]


def test_a_large_batch_runs_in_chunks_wherever_its_rows_are_independent(spy, monkeypatch):
    monkeypatch.setattr(chunking, "_CACHED_ELEMENTS", 1)
    monkeypatch.setattr(chunking, "_FEWEST_USES_OF_A_WEIGHT", 0)
    counts = set()
    for seed in range(100, 130):
        graph, feeds = random_network(seed, batch=6)
        spy.kinds(warmed_up(graph, feeds), {name: np.flip(x) for name, x in feeds.items()})
        counts.update(routine.chunks for routine in spy.finished)
    assert {1, 6} <= counts


def test_nan_in_the_last_chunk_sends_the_whole_run_to_numpy(spy, monkeypatch):
    monkeypatch.setattr(chunking, "_CACHED_ELEMENTS", 1)
    graph, _ = residual_block()
    x = Network().numbers(64, 6, 6, 3)
    vm = warmed_up(graph, {"x0": x})
    assert spy.kinds(vm, {"x0": x}) and spy.finished[0].chunks > 1
    x[-1, 2, 2, 0] = np.nan
    assert spy.kinds(vm, {"x0": x}) == []


def test_lengths_that_take_turns_are_all_native_in_one_arena(spy):
    graph, _ = after_a_product(Network.layer_norm)
    vm, net = gd.Interpreter(graph, backend="onednn"), Network()
    for turn in range(3):
        for rows in 3, 50, 7, 400, *range(8, 20):
            assert spy.kinds(vm, {"x0": net.numbers(rows, 7)}) or turn < 2


@pytest.mark.parametrize("window", [5, 6, 7])
@pytest.mark.parametrize("pads", [(0, 0), (3, 3), (2, 3), (1, 0), (0, 1), (4, 4)])
def test_the_first_convolution_of_a_resnet_agrees_whatever_its_padding(spy, window, pads):
    net = Network()
    geometry = {"strides": [1, 2, 2, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, *pads, 0, 0]}
    y = net.op("Conv2D", net.fed(net.numbers(2, 9, 12, 3)), net.numbers(4, window, 3, 20), **geometry)
    graph, feeds = finished(net, y)
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["convolution"]


def test_a_wide_block_of_a_mobilenet_changes_its_layout_on_the_way(spy):
    net = Network()
    x = net.op("DepthwiseConv2dNative", net.fed(net.numbers(1, 7, 7, 24)), net.numbers(3, 3, 24, 1), **SAME)
    y = net.op("Relu6", net.op("Conv2D", x, net.numbers(1, 1, 24, 520), **SAME))
    y = net.op("DepthwiseConv2dNative", y, net.numbers(3, 3, 520, 1), **SAME)
    graph, feeds = finished(net, net.op("AddV2", net.op("Conv2D", y, net.numbers(1, 1, 520, 24), **SAME), x))
    assert spy.kinds(warmed_up(graph, feeds), feeds) == ["convolution"] * 4


def test_a_logarithm_of_a_probability_is_never_above_zero():
    graph, feeds = after_a_product(lambda net, x: net.op("LogSoftmax", net.op("Mul", x, 30.0)))
    interpreter = gd.Interpreter(graph, backend="onednn")
    assert max(result.max() for _ in range(4) for result in interpreter.run(feeds).values()) <= 0


def test_a_relu_behind_a_batch_norm_gives_no_negative_zero():
    build, half = gd.Builder(), np.float32([0.5])
    x = build.placeholder("x", "float32", [1, 1, 1, 1])
    product = build.op("Conv2D", x, np.float32([[[[3]]]]), strides=[1, 1, 1, 1], padding="VALID")
    norm = build.op("FusedBatchNormV2", product, half, half, half, half, is_training=False, epsilon=1.0)
    interpreter = gd.Interpreter(build.graph(outputs={"y": build.op("Relu", norm), "z": product}), backend="onednn")
    assert not any(np.signbit(interpreter.run({"x": [[[[-1]]]]})["y"]).any() for _ in range(4))
