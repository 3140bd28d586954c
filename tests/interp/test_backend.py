import subprocess
import sys

import numpy as np
import pytest
from support.programs import custom, function

import graphdef as gd
from graphdef.interp import Backend, register_backend, register_kernel


@pytest.fixture(autouse=True)
def private_registries():
    with gd.ir.registration_scope():
        yield


def negated(x, backend):
    """Through a function, where a backend applies too."""
    build = gd.Builder()
    function(build, "f", ["int32"], lambda b, x: [b.op("Neg", x, name="neg")])
    build.op("f", build.placeholder("x", "int32"), name="y")
    return gd.run(build.graph(), {"x": x}, backend=backend)["y"].tolist()


def test_a_backend_overrides_some_kernels_and_falls_back_for_the_rest():
    assert negated(3, Backend("mine", {"Neg": lambda x: x * 10})) == 30


def test_a_backend_can_decline_while_planning():
    assert negated(3, Backend("mine", {"Neg": lambda x: x}, accepts=lambda node, attrs: attrs["T"].is_floating)) == -3


def test_a_kernel_can_decline_while_running():
    vectors = Backend("vectors", {"Neg": lambda x: x * 10 if x.ndim == 1 else NotImplemented})
    matrices = Backend("matrices", {"Neg": lambda x: x * 100 if x.ndim == 2 else NotImplemented}, fallback=vectors)
    assert [negated(x, matrices) for x in (1, [1], [[1]])] == [-1, [10], [[100]]]


def test_auto_is_the_backend_of_the_highest_priority():
    register_backend(Backend("best", {"Neg": lambda x: x}, priority=10**6))
    assert (negated(3, "auto"), negated(3, "best"), negated(3, "reference")) == (3, 3, -3)


def test_a_backend_has_its_passes_run_first():
    build = gd.Builder()
    build.op("Neg", build.const(1), name="y")

    def to_abs(graph):
        return graph.with_nodes([graph.nodes["y"].replace(op="Abs")])

    assert gd.run(build.graph(), backend=Backend("rewriting", passes=(to_abs,)))["y"] == 1


def test_a_backend_is_replaced_only_on_purpose():
    register_backend(Backend("mine"))
    with pytest.raises(ValueError, match="override=True"):
        register_backend(Backend("mine"))
    register_backend(Backend("mine", {"Neg": lambda x: x}), override=True)
    assert negated(3, "mine") == 3


def test_an_unknown_backend_gets_a_suggestion():
    with pytest.raises(gd.GraphError, match="Did you mean 'reference'"):
        negated(3, "refrence")


def test_backends_are_found_by_entry_point_and_a_broken_one_is_passed_over(tmp_path):
    (tmp_path / "plugin.py").write_text("from graphdef.interp import Backend\nFAST = Backend('fast', priority=10**6)")
    info = tmp_path / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[graphdef.backends]\nbroken = absent_module:X\nfast = plugin:FAST\n")
    script = "import graphdef as gd; print(gd.Interpreter(gd.Graph()).backend.name)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "fast\n"


def test_a_kernel_for_an_unknown_op_gets_attributes_and_may_give_several_outputs():
    @register_kernel("Bounds")
    def bounds(x, *, margin, label, raw: bytes, missing=0):
        assert (label, raw, missing) == ("text", b"text", 0)
        return x - margin, x + margin

    build = gd.Builder()
    custom(build, "Bounds", build.const(5), name="b", margin=2, label="text", raw="text")
    custom(build, "Mul", "b", "b:1", name="y", T=np.int32)
    assert gd.run(build.graph())["y"] == 21


def test_a_kernel_is_replaced_only_on_purpose():
    with pytest.raises(ValueError, match="override=True"):
        register_kernel("Neg")(np.abs)
    register_kernel("Neg", override=True)(np.abs)
    assert negated(3, "reference") == 3
