import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.corpus import CORPUS

import graphdef as gd
from graphdef.cli import main
from graphdef.parser.npz import load_arrays, save_arrays

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MODEL, PICTURES = str(EXAMPLES / "digits.pb"), str(EXAMPLES / "digits.npy")


@pytest.fixture
def graphdef(tmp_path, monkeypatch, capsys):
    """Runs a command line, checks its exit code, and gives all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        result = main([word.format(model=MODEL, pictures=PICTURES, corpus=CORPUS) for word in line.split()])
        printed = "".join(capsys.readouterr())
        assert result == code, printed
        return printed

    return run


def digits(path):
    return gd.run(gd.load(path), {"image": np.load(PICTURES)})["digit"].tolist()


def test_convert_goes_to_text_and_back(graphdef):
    graphdef("convert {model} a.pbtxt")
    graphdef("convert a.pbtxt b.pb")
    assert gd.load("b.pb") == gd.load(MODEL)


def test_convert_freezes_a_checkpoint_for_the_given_outputs(graphdef):
    graphdef("convert {corpus}/exports/training/model.meta f.pb --checkpoint {corpus}/exports/training --output y")
    assert {node.op for node in gd.load("f.pb").node_list} == {"Placeholder", "Const", "Identity", "MatMul", "AddV2"}


def test_run_prints_or_saves(graphdef):
    assert "[3 1 4]" in graphdef("run {model} --feed image={pictures}")
    graphdef("run {model} --feed image={pictures} --output digit --save out.npz")
    assert {name: value.tolist() for name, value in np.load("out.npz").items()} == {"digit": [3, 1, 4]}


def test_run_takes_json_feeds(graphdef):
    assert "[ 1 -1]" in graphdef('run {corpus}/exports/shared_state --signature look_up --feed words=["pear","x"]')


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("run missing.pb", "no such file"),
        ("run {model}", "image"),
        ("run {model} --feed imag={pictures}", "Did you mean 'image'"),
        ("run {model} --feed image={model}", "not a .npy file"),
        ("run {model} --feed {pictures}", "say which tensor"),
        ("run {model} --feed image=[1,2]", "shape"),
        ("run {model} --output scorse", "Did you mean 'scores'"),
        ("convert {model} no/such/folder.pb", "cannot write"),
        ("convert {model} a.pb --max-file-bytes 10", "--max-file-bytes"),
        ("edit {model} a.pb", "at least one edit"),
        ("edit {model} a.pb --input-shape image=1,x", "not a size"),
        ("edit {model} a.pb --input-shape image=1,20,20,1", "cannot take that shape"),
        ("draw {model} a.gif", "must end in"),
        ("draw {model} a.dot --focus image --radius -1", "at least 0"),
        ("edit {model} a.pb --input-shape image=1,,12", "not a size"),
        ("edit {model} a.pb --rename image=a image=b", "given twice"),
        ("edit {model} a.pb --bypass-op Relu", "first inline the calls"),
        ("weights {model} -", "standard output"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(graphdef, line, complaint):
    assert complaint in graphdef(line, code=2)
    assert not list(Path().iterdir())


def test_arrays_never_replace_a_model(graphdef):
    graphdef("convert {model} a.pb")
    graphdef("weights a.pb a.pb", code=2)
    assert digits("a.pb") == [3, 1, 4]


def test_summary_prints_json(graphdef):
    assert json.loads(graphdef("summary {model} --json"))["parameters"] == 2770


def test_check_and_diff_exit_with_1_for_a_finding(graphdef):
    Path("bad.pbtxt").write_text('node { name: "a\\033[2J" op: "NoOp" input: "^b" }')
    assert graphdef("check {model}") == "no problems\n"
    assert graphdef("check bad.pbtxt", code=1).startswith("bad.pbtxt:1: node 'a\\x1b[2J'")
    assert graphdef("diff {model} {model}") == ""
    assert "+ a\\x1b[2J" in graphdef("diff {model} bad.pbtxt", code=1)


def test_edits_apply_in_order(graphdef):
    graphdef("edit {model} a.pb --rename image=in --input-shape in=3,12,12,1 --rename in=image --optimize --sort")
    assert gd.infer_shapes(gd.load("a.pb"))["scores"].shape == (3, 10)
    assert digits("a.pb") == [3, 1, 4]


def test_a_model_cut_in_two_joins_up_again(graphdef):
    graphdef("edit {model} flat.pb --optimize")
    graphdef("edit flat.pb front.pb --output digits/dense/Softmax --extract")
    graphdef("edit flat.pb back.pb --input digits/dense/Softmax --output digit --extract")
    graphdef("edit front.pb whole.pb --join back.pb")
    assert digits("whole.pb") == [3, 1, 4]


def test_replace_pairs_names(graphdef):
    build = gd.Builder()
    build.op("ArgMin", build.op("Neg", build.placeholder("x", "float32")), 1, name="y")
    gd.save(build.graph(), "part.pb")
    graphdef("edit {model} a.pb --replace part.pb x=scores y=digit")
    assert (gd.load("a.pb").nodes["digit"].inputs, digits("a.pb")) == (("y",), [3, 1, 4])


def test_weights_go_out_and_in(graphdef):
    graphdef("weights {model} w.npz")
    np.savez("new.npz", **{"digits/dense/bias": np.load("w.npz")["digits/dense/bias"] + 1000 * np.eye(10)[7]})
    graphdef("edit {model} a.pb --weights new.npz")
    assert digits("a.pb") == [7, 7, 7]


def test_compressing_reports_its_error(graphdef):
    printed = graphdef("edit {model} a.pb --compress-weights int8 --feed image={pictures}")
    assert "digit: errors of up to 0 " in printed
    assert 0 < gd.testing.measure_error(gd.load(MODEL), gd.load("a.pb"))["scores"].largest_error < 0.2


def test_hostile_names_stay_inside_an_archive_and_come_back(tmp_path):
    names = ["../../up", "/root", "a/../../b", "C:\\x", "a\0b", "100%", "dense/kernel", "y:0"]
    save_arrays(dict.fromkeys(names, np.zeros(1)), tmp_path / "a.npz")
    members = np.load(tmp_path / "a.npz").files
    assert members[-2:] == names[-2:]
    assert all(".." not in member.split("/") and member[0] != "/" and "\\" not in member for member in members)
    assert list(load_arrays(tmp_path / "a.npz")) == names


def test_commands_work_in_a_pipe_whatever_the_locale():
    def graphdef(*words, given):
        env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
        command = [sys.executable, "-m", "graphdef", *words]
        return subprocess.run(command, input=given, env=env, capture_output=True, check=True).stdout

    text = graphdef("convert", "-", "-", given='node { name: "é" op: "NoOp" }'.encode())
    assert graphdef("show", "-", given=text) == b"\\xe9 = NoOp()\n"


def test_an_edit_that_makes_shapes_conflict_writes_nothing(graphdef):
    build = gd.Builder()
    flat = build.op("Reshape", build.placeholder("x", "float32", [1, 2, 2]), [1, 4], name="flat")
    build.op("MatMul", flat, np.ones((4, 1), np.float32))
    gd.save(build.graph(), "net.pb")
    assert "would break the graph" in graphdef("edit net.pb net.pb --bypass flat", code=2)
    assert gd.load("net.pb") == build.graph()


def test_edit_tells_when_the_file_will_have_other_outputs(graphdef):
    assert "also have 'digit'" in graphdef("edit {model} a.pb --output scores --sort")
    assert "note" not in graphdef("edit {model} a.pb --output scores --prune")


def test_extract_follows_an_earlier_renaming(graphdef):
    graphdef("edit {model} flat.pb --optimize")
    graphdef("edit flat.pb a.pb --input digits/dense/Softmax --output digit --rename digits/dense/Softmax=s --extract")
    assert list(gd.load("a.pb").inputs) == ["s"]


def test_weights_warns_of_variables_that_it_leaves_out(graphdef):
    assert "--checkpoint" in graphdef("weights {corpus}/exports/training/model.meta w.npz")


def test_a_message_clears_the_status_line_first(graphdef, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "--compress-weights\r\x1b[K" in graphdef("edit {model} a.pb --compress-weights float16")


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.startswith("graphdef ")


def test_inlining_brings_the_nodes_of_a_call_within_reach(graphdef):
    inner = "digits/block1_conv/convolution"
    assert "first inline the calls" in graphdef(f"edit {{model}} a.pb --output {inner} --extract", code=2)
    graphdef("edit {model} a.pb --inline --bypass-op Relu")
    assert "Relu" not in gd.summary("a.pb").ops


def test_commands_keep_comments_and_on_request_the_layout(graphdef):
    typed = "# Mine.\nnode { name: 'a' op: 'NoOp' }\n"
    Path("a.pbtxt").write_text(typed)
    assert graphdef("convert a.pbtxt -") == '# Mine.\nnode {\n  name: "a"\n  op: "NoOp"\n}\n'
    graphdef("edit a.pbtxt a.pbtxt --rename a=b --keep-layout")
    assert Path("a.pbtxt").read_text() == typed.replace("'a'", '"b"')
