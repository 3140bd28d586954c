import pytest

import graphdef as gd
from graphdef import testing
from graphdef.cli import main


def difference(first="a", second="b", result="y"):
    build = gd.Builder()
    build.op("Sub", build.placeholder(first, "float32", [2]), build.placeholder(second, "float32", [2]), name=result)
    return build.graph()


def test_inputs_and_outputs_are_paired_by_the_given_names():
    other = difference("p", "q", "z")
    assert not testing.compare(difference(), other).ok
    assert testing.compare(difference(), other, pairs={"a": "p", "b:0": "q", "y": "z:0"}).ok
    assert testing.compare(difference(), other, pairs={"a": "q", "b": "p", "y": "z"}).status == "different"


def test_a_pair_overrules_equal_names():
    swap = {"a": "b", "b": "a"}
    assert testing.compare(difference(), difference(), pairs=swap).status == "different"
    assert testing.compare(difference(), difference("b", "a"), pairs=swap).ok


def test_a_namesake_of_a_paired_input_is_another_input():
    assert not testing.compare(difference(), difference("p", "a"), pairs={"a": "p"}).ok


def test_public_names_are_paired_and_feeds_go_by_the_first():
    first = difference().with_io({"left": "a", "right": "b"}, {"out": "y"})
    second = difference("p", "q", "z").with_io({"one": "p", "right": "q"}, {"result": "z"})
    assert testing.compare(first, second, pairs={"left": "one", "out": "result"}, feeds={"left": [1, 2]}).ok


def test_an_output_may_be_another_port():
    def halves(port):
        build = gd.Builder()
        build.op("Unpack", build.placeholder("x", "float32", [2]), num=2, name="both")
        build.op("Identity", f"both:{port}", name="y")
        return build.graph()

    assert testing.compare(halves(1), halves(0), pairs={"y": "both:1"}).ok
    assert testing.compare(halves(1), halves(1), pairs={"y": "both:0"}).status == "different"


@pytest.mark.parametrize(
    ("pairs", "message"),
    [({"c": "a"}, "'c' is not in"), ({"a": "c"}, "in the second graph.*'c'"), ({"a": "a", "b": "a"}, "two inputs")],
)
def test_a_bad_pair_is_an_error(pairs, message):
    with pytest.raises(gd.GraphError, match=message):
        testing.compare(difference(), difference(), pairs=pairs)


def test_the_command_suggests_pairs_and_takes_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gd.save(difference(), "a.pb")
    gd.save(difference("p", "b", "z"), "b.pb")
    assert main(["compare", "a.pb", "b.pb"]) == 1 and "--pair" in capsys.readouterr().out
    assert main(["compare", "a.pb", "b.pb", "--pair", "a=p", "--pair", "y=z"]) == 0
