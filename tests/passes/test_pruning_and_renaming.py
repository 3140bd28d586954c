import attrs
import pytest
from support.corpus import assert_gives_answer, cases, graph_of

import graphdef as gd
from graphdef import passes
from graphdef.ir import FunctionRef, Gradient, Node

WITH_FUNCTIONS = [case for case in cases("programs", "traps") if "library {\n" in case["graph"]]


def two_functions():
    build = gd.Builder()
    for name, op in ("negate", "Neg"), ("square", "Square"):
        body = gd.Builder()
        x = body.placeholder("x", "float32")
        body.op("Exp", x, name="unused")
        build.function(name, body.graph(outputs=[body.op(op, x)]))
    x = build.placeholder("x", "float32")
    build.op("negate", x, name="y")
    build.op("square", x, name="z")
    return build.graph()


def test_prune_removes_nodes_and_functions_and_looks_inside_those_that_stay():
    pruned = passes.prune(two_functions().with_io(outputs=["y"]))
    assert (list(pruned.nodes), list(pruned.functions)) == (["x", "y"], ["negate"])
    assert list(pruned.functions["negate"].nodes) == ["Neg"]
    assert passes.prune(pruned) is pruned


def test_prune_keeps_the_gradient_of_a_function_in_use():
    graph = two_functions().with_io(outputs=["y"])
    graph = graph.replace(library=attrs.evolve(graph.library, gradients=(Gradient("negate", "square"),)))
    assert len(passes.prune(graph).functions) == 2


def test_pruning_and_renaming_keep_every_answer():
    for case in WITH_FUNCTIONS:
        if case["expect"] != "error":
            assert_gives_answer(case, passes.prune(passes.rename_functions(graph_of(case), lambda name: name + "2")))


def test_two_names_can_be_swapped():
    swapped = passes.rename_functions(two_functions(), {"negate": "square", "square": "negate"})
    assert swapped.nodes["y"].op == "square"
    assert gd.run(swapped, {"x": 3.0}) == {"y": -3, "z": 9}


def test_every_kind_of_reference_follows():
    inner = FunctionRef("negate", {"g": FunctionRef("negate"), "backward_function_name": "negate"})
    holder = Node("holder", "Custom", attrs={"f": [inner], "forward_function_name": "negate"})
    graph = two_functions().with_nodes([holder])
    tables = {"gradients": (Gradient("negate", "negate"),), "registered_gradients": (Gradient("Relu", "negate"),)}
    graph = graph.replace(library=attrs.evolve(graph.library, **tables))
    graph = graph.with_functions([graph.functions["square"].replace(attrs=holder.attrs, node_list=(holder,))])
    assert gd.dumps(passes.rename_functions(graph, {"negate": "minus"})) == gd.dumps(graph).replace("negate", "minus")


@pytest.mark.parametrize(
    ("names", "complaint"),
    [({"negate": "square"}, "would all be"), ({"negate": "Relu"}, "that is an op"), ({"negat": "f"}, "Did you mean")],
)
def test_a_clash_is_an_error(names, complaint):
    with pytest.raises(gd.GraphError, match=complaint):
        passes.rename_functions(two_functions(), names)
