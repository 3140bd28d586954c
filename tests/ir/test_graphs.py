import pytest
from support.corpus import assert_gives_answer, cases, graph_of

import graphdef as gd
from graphdef.ir import AttrPlaceholder, DType, Node, function_body, make_function, map_bodies


def small():
    build = gd.Builder()
    x = build.placeholder("x", "float64", [None])
    build.placeholder("unused", "int32")
    build.op("Neg", build.op("AddV2", x, 1, name="sum"), name="y")
    return build.graph()


def problems(*nodes):
    return [str(problem) for problem in gd.validate(small().with_nodes(nodes))]


def test_the_builder_infers_types_and_counts():
    build = gd.Builder()
    x = build.placeholder("x", "float16")
    node = build.nodes[build.op("ConcatV2", [x, x, [1, 2]], 0)]
    assert node.attrs == {"T": DType.float16, "N": 3, "Tidx": DType.int32}
    assert build.nodes[build.op("ConcatV2", x, x, 0)].attrs["N"] == 2
    assert gd.validate(build.graph()) == []


@pytest.mark.parametrize(
    ("add", "complaint"),
    [
        (lambda op: op("Rleu", "x"), "Did you mean 'Relu'"),
        (lambda op: op("LeakyRelu", "x", alfa=1), "Did you mean 'alpha'"),
        (lambda op: op("AddV2", "x", "unused"), "must be float64, but 'unused' is int32"),
        (lambda op: op("AddV2", "x"), "but got 1 inputs"),
        (lambda op: op("Cast", "x"), "'DstT' is missing"),
        (lambda op: op("Neg", "x:1"), "has 1 outputs"),
    ],
)
def test_the_builder_says_what_is_wrong(add, complaint):
    with pytest.raises(gd.GraphError, match=complaint):
        add(gd.Builder(small()).op)


def test_an_undeclared_interface_is_what_is_read_and_what_is_not():
    assert (small().inputs, small().outputs, small().init) == ({"x": "x"}, {"y": "y"}, ())


def test_an_edit_pins_the_interface():
    assert small().with_nodes([small().nodes["y"].replace(inputs=["x"])]).outputs == {"y": "y"}


def test_an_interface_changes_no_saved_byte():
    graph = small().with_io({"in": "sum:0"}, ["y:0"])
    assert (graph.inputs, graph.outputs) == ({"in": "sum:0"}, {"y:0": "y:0"})
    assert gd.dumps(graph) == gd.dumps(small())
    assert gd.run(graph, {"in": [1.0]})["y:0"] == -1


def test_an_interface_names_only_what_exists():
    with pytest.raises(gd.GraphError, match="Did you mean 'sum'"):
        small().with_io(outputs=["summ"])


@pytest.mark.parametrize(
    ("node", "complaint"),
    [
        (Node("y", "Neg", ["sun"], attrs={"T": DType.float64}), "reads 'sun', but no node has that name. Did you mean"),
        (Node("y", "Neg", ["unused"], attrs={"T": DType.float64}), "must be float64, but 'unused' is int32"),
        (Node("y", "Neg", ["sum:1"], attrs={"T": DType.float64}), "that node has 1 outputs"),
        (Node("y", "Neg", ["sum", "x"], attrs={"T": DType.float64}), "takes 1 inputs, but has 2"),
        (Node("y", "Neg", ["sum"]), "attribute 'T' is missing"),
        (Node("y", "Neg", ["y"], attrs={"T": DType.float64}), "cycle at 'y'"),
        (Node("y", "Neg", ["sum"], attrs={"T": AttrPlaceholder("T")}), "'T' must be of type type"),
        (Node("y", "Nge", ["sum"]), "not one of TensorFlow's"),
        (Node("y", "NoOp", (), ["gone"]), "waits for 'gone'"),
    ],
)
def test_validate_names_the_node_and_its_problem(node, complaint):
    (problem,) = problems(node)
    assert problem.startswith("node 'y'")
    assert complaint in problem


def test_validate_finds_duplicate_names():
    twice = gd.Graph([Node("a", "NoOp")] * 2)
    assert [problem.node for problem in gd.validate(twice)] == ["a"]


def test_validate_looks_inside_functions():
    build = gd.Builder()
    build.function("f", small())
    graph = build.graph()
    function = graph.functions["f"]
    looped = tuple(n.replace(inputs=["y:y:0", "x"]) if n.name == "sum" else n for n in function.node_list)
    (problem,) = gd.validate(graph.with_functions([function.replace(node_list=looped)]))
    assert (problem.function, "cycle" in problem.message) == ("f", True)


def test_loops_and_all_other_programs_are_valid():
    for case in cases("programs", "traps"):
        assert gd.validate(graph_of(case)) == [], case["name"]


def test_a_chain_deeper_than_the_stack_is_validated():
    nodes = [Node(f"n{i}", "NoOp", (), [f"n{i + 1}"]) for i in range(5000)]
    assert len(gd.validate(gd.Graph(nodes))) == 1


def test_a_body_goes_back_into_the_function_that_it_came_from():
    for case in cases("programs"):
        graph = graph_of(case)
        if graph.functions:
            assert map_bodies(graph, lambda body: body) is graph
            assert_gives_answer(case, map_bodies(graph, lambda body: body.replace()))


def test_a_body_runs_like_any_graph():
    graph = small().with_functions([make_function("f", small())])
    assert list(gd.run(function_body(graph, "f"), {"x": [1.0]}).values()) == [-2]


def test_replace_sets_the_interface_by_its_public_names():
    graph = gd.Graph([gd.Node("a", "NoOp"), gd.Node("b", "NoOp")]).with_io(outputs=["a"], init=["b"])
    assert (graph.replace(init=()).init, graph.replace(init=()).outputs) == ((), {"a": "a"})
    assert graph.replace(node_list=[gd.Node("c", "NoOp")], outputs={"y": "c"}, init=["c"]).outputs == {"y": "c"}
