import pickle

import numpy as np
import pytest
from support.programs import accumulator, custom, function

import graphdef as gd
from graphdef.interp import Backend, CheckFailedError, MissingKernelError, RunError, missing_kernels
from graphdef.ir import FunctionRef


def failure(graph, *arguments, **options):
    with pytest.raises(gd.GraphError) as caught:
        gd.run(graph, *arguments, **options)
    return caught.value


def mismatch_two_calls_deep():
    build = gd.Builder()
    inner = function(build, "inner", ["float32"], lambda b, x: [b.op("AddV2", x, [1.0, 2.0], name="sum")])
    call = {"f": inner, "Tout": ["float32"], "name": "middle"}
    function(build, "outer", ["float32"], lambda b, x: [b.op("PartitionedCall", [x], **call)])
    build.op("outer", [1.0, 2.0, 3.0], name="top")
    return build.graph()


def test_an_error_names_the_node_its_inputs_and_the_calls():
    error = failure(mismatch_two_calls_deep())
    first, *calls = str(error).splitlines()
    assert first.startswith("node 'sum' (AddV2) in function 'inner', with inputs float32[3], float32[2]: ")
    assert calls == [
        "  called from node 'middle' (PartitionedCall) in function 'outer'",
        "  called from node 'top' (outer)",
    ]
    assert error.node.name == "sum"


def test_errors_survive_pickling():
    for error in (failure(mismatch_two_calls_deep()), MissingKernelError(["B", "A"], "node 'x'")):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy)) == (type(error), str(error))


def negation():
    build = gd.Builder()
    build.op("Neg", build.const(1.0, name="x"), name="y")
    return build.graph()


@pytest.mark.parametrize("kind", [ValueError, IndexError, OverflowError, MemoryError, np.linalg.LinAlgError])
def test_what_a_kernel_raises_becomes_a_graph_error_with_its_cause(kind):
    def broken(x):
        raise kind("no")

    error = failure(negation(), backend=Backend("broken", {"Neg": broken}))
    assert (type(error), type(error.__cause__)) == (RunError, kind)


@pytest.mark.parametrize(("result", "message"), [(np.float64(1), "came out as float64"), (None, "gave 0 outputs")])
def test_a_kernel_must_give_what_the_op_declares(result, message):
    assert message in str(failure(negation(), backend=Backend("wrong", {"Neg": lambda x: result})))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attrs": {}}, "attribute 'T' is missing"),
        ({"attrs": {"T": np.bool_}}, "must be one of"),
        ({"attrs": {"T": np.int32}}, "input 0 must be int32, but 'x' is float32"),
        ({"inputs": ("x", "x")}, "takes 1 inputs, but has 2"),
        ({"inputs": ("x:1",)}, "no such output"),
        ({"inputs": ("xx",)}, "Did you mean 'x'"),
        ({"control_inputs": ("gone",)}, "no node has that name"),
        ({"inputs": ("y",)}, "has a cycle at 'y'"),
    ],
)
def test_a_malformed_node_is_named(changes, message):
    graph = negation()
    error = str(failure(graph.with_nodes([graph.nodes["y"].replace(**changes)])))
    assert message in error
    assert "'y'" in error


def test_two_nodes_of_one_name_are_refused():
    graph = negation()
    assert "two nodes are named 'x'" in str(failure(graph.replace(node_list=(*graph.node_list, graph.nodes["x"]))))


def test_a_cycle_in_a_function_names_both():
    build = gd.Builder()
    function(build, "f", ["float32"], lambda b, x: [custom(b, "Neg", "loop", name="loop", T=np.float32)])
    build.op("f", 1.0)
    assert "function 'f' has a cycle at 'loop'" in str(failure(build.graph()))


def test_a_missing_function_is_reported_though_its_branch_is_not_taken():
    build = gd.Builder()
    known = function(build, "branch", [], lambda b: [b.const(1)])
    build.op("If", True, [], then_branch=known, else_branch=FunctionRef("brunch"))
    assert "no function 'brunch'. Did you mean 'branch'?" in str(failure(build.graph()))


def test_a_call_with_the_wrong_types_is_refused():
    build = gd.Builder()
    build.op("PartitionedCall", [1], f=function(build, "f", ["float32"], lambda b, x: [b.op("Neg", x)]))
    assert "takes (float32), but is given (int32[])" in str(failure(build.graph()))


def with_missing_kernels():
    build = gd.Builder(accumulator())
    function(build, "f", [], lambda b: [b.op("ReadFile", b"name")])
    custom(build, "Mystery", "y", build.op("f"), name="z")
    custom(build, "Unneeded", name="unneeded")
    return build.graph()


def test_missing_kernels_are_all_listed_before_anything_runs():
    interpreter = gd.Interpreter(with_missing_kernels())
    with pytest.raises(MissingKernelError, match="Mystery, ReadFile") as caught:
        interpreter.run({"x": [1, 1]}, "z")
    assert caught.value.ops == ("Mystery", "ReadFile")
    assert not interpreter.variables()["total"].any()


def test_missing_kernels_can_be_listed_without_running():
    assert missing_kernels(with_missing_kernels()) == ["Mystery", "ReadFile", "Unneeded"]


@pytest.mark.parametrize("op", ["SaveV2", "RestoreV2", "ReadFile", "WriteFile", "PyFunc", "TextLineDataset"])
def test_ops_that_reach_outside_have_no_kernel(op):
    build = gd.Builder()
    custom(build, op, name="y")
    assert missing_kernels(build.graph()) == [op]


def test_failed_checks_have_their_own_type():
    build = gd.Builder()
    build.op("Assert", False, [b"too big", 7], name="assert")
    function(build, "f", [], lambda b: [b.op("CheckNumerics", np.float32("nan"), message="m")])
    errors = [failure(build.graph(), {}, "assert"), failure(build.graph(outputs=[build.op("f")]))]
    assert list(map(type, errors)) == [CheckFailedError] * 2
    assert str(errors[0]).endswith("assertion failed: [too big] [7]")


def reading_custom_outputs(op, first, second):
    return gd.loads(f"""
        node {{ name: "y" op: "f" }}
        library {{ function {{
            signature {{ name: "f" output_arg {{ name: "a" type: DT_INT64 }}
                output_arg {{ name: "b" type: DT_INT64 }} }}
            node_def {{ name: "pair" op: "{op}" }}
            ret {{ key: "a" value: "pair:{first}:0" }} ret {{ key: "b" value: "pair:{second}:0" }}
        }} }}""")


def test_a_function_around_an_unknown_op_with_several_outputs_lacks_a_kernel_and_is_not_broken():
    graph = reading_custom_outputs("Tokenize", "tokens", "splits")
    assert gd.validate(graph, allow_unknown_ops=True) == []
    with pytest.raises(gd.interp.MissingKernelError, match="Tokenize"):
        gd.run(graph)


def test_a_function_never_guesses_which_output_of_a_custom_op_it_reads():
    backend = gd.interp.Backend("pairs", {"Pair": lambda: (1, 2)})
    with pytest.raises(gd.GraphError, match="cannot be told"):
        gd.run(reading_custom_outputs("Pair", "second", "second"), backend=backend)
