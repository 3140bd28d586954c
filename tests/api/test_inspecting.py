import json
import shutil
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from support.corpus import CORPUS, cases, graph_of

import graphdef as gd
from graphdef import passes

HOSTILE = 'a"]; <b>&amp;\\N\x1b[2J\n<script>'
needs_dot = pytest.mark.skipif(shutil.which("dot") is None, reason="Graphviz is not installed")


def network(alpha=0.2, scale=1.0):
    build = gd.Builder()
    x = build.placeholder("x", "float32", [None, 8, 8, 3])
    kernel = build.const(np.arange(108, dtype=np.float32).reshape(3, 3, 3, 4) * scale, name="conv/kernel")
    x = build.op("Conv2D", x, kernel, strides=[1, 2, 2, 1], padding="SAME", name="conv/Conv2D")
    x = build.op("Reshape", build.op("LeakyRelu", x, alpha=alpha, name="conv/act"), [-1, 64], name="flat")
    build.op("MatMul", x, build.const(np.ones((64, 10), np.float32), name="dense/kernel"), name="y")
    return build.graph()


def test_a_summary_counts_parameters_and_flops():
    found = gd.summary(network())
    assert (found.parameters, found.flops, found.flops_complete) == (108 + 640, 2 * (64 * 27 + 640), True)
    assert "y: float32[?, 10]" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["inputs"][0]["shape"] == [None, 8, 8, 3]


def test_flops_are_counted_for_each_call():
    build = gd.Builder()
    x, net = build.placeholder("x", "float32", [2, 8, 8, 3]), build.function("net", network())
    build.op("AddV2", build.op("net", x), build.op("PartitionedCall", [x], f=net))
    assert gd.summary(build.graph()).flops == 4 * gd.summary(network()).flops


def test_a_summary_names_the_ops_that_cannot_run():
    assert gd.summary(gd.loads('node { name: "a" op: "MyOp" }')).unsupported_ops == ("MyOp",)


def test_a_training_graphs_leftovers_are_no_likely_outputs():
    graph = gd.load(CORPUS / "exports/training/model.meta")
    likely = {output.name for output in gd.summary(graph).outputs}
    assert {"save/control_dependency", "bias/IsInitialized/VarIsInitializedOp"} <= graph.outputs.keys() - likely


def test_a_model_without_a_default_signature_is_still_summarised():
    found = gd.summary(CORPUS / "exports/shared_state")
    assert (found.kind, [signature.name for signature in found.signatures]) == (
        "SavedModel",
        ["add", "look_up", "read"],
    )
    assert "no default signature" in str(found)


def test_check_gives_structural_and_shape_problems_with_their_lines():
    text = gd.dumps(network()).replace("size: 64", "size: 32") + 'node { name: "z" op: "NoOp" input: "^flot" }\n'
    structural, shape = gd.check(gd.loads(text))
    assert (structural.line, shape.node) == (text.count("\n"), "y")
    assert "Did you mean 'flat'" in str(structural)
    assert text.splitlines()[shape.line] == '  name: "y"'


def test_show_gives_one_line_to_a_node():
    lines = gd.show(network()).splitlines()
    assert len(lines) == len(network().nodes)
    assert (
        lines[2] == "conv/Conv2D = Conv2D(x, conv/kernel, padding='SAME', strides=[1, 2, 2, 1]) -> float32[?, 4, 4, 4]"
    )


def test_diff_tells_attributes_and_weights():
    assert list(map(str, gd.diff(network(), network(alpha=0.5, scale=2)))) == [
        "~ conv/kernel: value: 107 of 108 elements differ, by at most 107",
        "~ conv/act: alpha: 0.2 -> 0.5",
    ]


def test_diff_ignores_defaults_and_on_request_the_order():
    backwards = passes.add_default_attrs(network().replace(node_list=network().node_list[::-1]))
    assert list(map(str, gd.diff(network(), backwards))) == ["~ the graph: its nodes are in another order"]
    assert gd.diff(network(), backwards, ignore_order=True) == []


def test_diff_without_names_finds_just_the_node_that_went():
    other = passes.rename_scope(passes.bypass_nodes(network(), "conv/act"), "", "other")
    changes = gd.diff(network(), other, ignore_names=True)
    assert [(change.kind, change.node) for change in changes] == [("removed", "conv/act"), ("changed", "flat")]


@pytest.mark.parametrize("case", [c for c in cases("programs") if c["name"].endswith("_000")], ids=lambda c: c["name"])
def test_every_kind_of_program_can_be_looked_at(case):
    graph = graph_of(case)
    renamed = passes.rename_functions(passes.rename_scope(graph, "", "other"), lambda name: name + "x")
    assert gd.diff(graph, renamed, ignore_names=True) == gd.diff(graph, graph) == []
    assert gd.diff(graph, renamed)
    assert gd.check(graph) == []
    assert len(gd.show(graph).splitlines()) >= len(graph.nodes)
    assert gd.summary(graph).unsupported_ops == ()
    assert gd.draw(graph).source.startswith("digraph")


def test_scopes_fold_and_a_focus_cuts():
    folded = gd.draw(network(), depth=1).source
    assert ("conv/\\nConv2D, LeakyRelu" in folded, "[?, 4, 4, 4]" in folded) == (True, True)
    near = gd.draw(network(), focus="y", radius=1).source
    assert ("dense/kernel" in near, "conv" in near) == (True, False)


@needs_dot
def test_a_hostile_name_stays_text_in_a_picture(tmp_path):
    graph = gd.Graph([gd.Node(HOSTILE, "<b>"), gd.Node("<x>", HOSTILE, [HOSTILE])])
    gd.draw(graph, tmp_path / "picture.svg")
    elements = list(ElementTree.parse(tmp_path / "picture.svg").iter())
    assert 'a"]; <b>&amp;\\N\\x1b[2J\\n<script>' in [element.text for element in elements]
    assert {e.tag.partition("}")[2] for e in elements} <= {"svg", "g", "title", "polygon", "path", "text"}


def test_a_hostile_name_stays_text_in_reports():
    graph = gd.Graph([gd.Node(HOSTILE, HOSTILE, [HOSTILE + "x"])])
    reports = gd.show(graph), gd.summary(graph), *gd.check(graph), *gd.diff(graph, gd.Graph()), *graph.node_list
    assert all("\x1b" not in str(report) and "\n<script>" not in str(report) for report in reports)


@needs_dot
def test_a_notebook_gets_the_picture():
    assert "<svg" in network()._repr_svg_()


def test_a_summary_leaves_out_the_work_and_the_inputs_of_training_and_saving():
    build = gd.Builder(network())
    build.op("MatMul", "flat", "flat", transpose_b=True, name="gradients/MatMul")
    build.op("Identity", build.placeholder("save/filename", "string"), name="save/Const")
    found = gd.summary(gd.loads(gd.dumps(build.graph())))
    assert ([tensor.name for tensor in found.inputs], found.flops) == (["x"], gd.summary(network()).flops)


def test_diff_sees_nodes_that_a_namesake_hides():
    plain, hiding = network().node_list, [gd.Graph([gd.Node("x", op), *network().node_list]) for op in ("A", "B")]
    assert list(map(str, gd.diff(gd.Graph(plain), hiding[0]))) == ["~ x: nodes of this name: 1 -> 2"]
    assert list(map(str, gd.diff(*hiding))) == ["~ x: an earlier node of this name differs"]


def test_diff_counts_the_elements_of_a_tensor_that_one_value_fills():
    text = 'node { name: "c" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT %s } } } }'
    first, second = (gd.loads(text % f"tensor_shape {{ dim {{ size: 20 }} }} float_val: {n}") for n in (1, 3))
    assert str(gd.diff(first, second)[0]) == "~ c: value: 20 of 20 elements differ, by at most 2"


@pytest.mark.parametrize("call", [gd.show, gd.check, gd.draw, gd.Builder, lambda path: gd.diff(network(), path)])
def test_a_path_in_place_of_a_graph_is_named(call):
    with pytest.raises(TypeError, match=r"graphdef\.load"):
        call("model.pb")


def test_options_for_loading_are_not_ignored_on_a_graph():
    with pytest.raises(TypeError, match="with_io"):
        gd.summary(network(), outputs=["flat"])
