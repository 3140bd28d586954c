import json
import os
import random
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import CORPUS, assert_close, decode_tensor, feeds_of

import graphdef as gd
from graphdef.parser.models import checkpoint, crc32c, snappy

EXPORTS = CORPUS / "exports"
FUZZ_ROUNDS = int(os.environ.get("GRAPHDEF_FUZZ_ROUNDS", 40))
VARIABLE_OPS = {"VarHandleOp", "VariableV2", "ReadVariableOp"}


def calls(name):
    return json.loads((EXPORTS / name / "calls.json").read_text())


def assert_answers(interpreter, call, prefix=""):
    feeds = {prefix + name: value for name, value in feeds_of(call).items()}
    results = interpreter.run(feeds, [prefix + name for name in call["expect"]])
    for name, spec in call["expect"].items():
        assert_close(results[prefix + name], decode_tensor(spec), rtol=1e-4, atol=1e-5, label=name)


def ops_in(graph):
    return {node.op for holder in (graph, *graph.functions.values()) for node in holder.node_list}


def saved_and_loaded(graph):
    return gd.loads(gd.dumps(graph, binary=True))


@pytest.fixture
def copy_of(tmp_path):
    return lambda name: shutil.copytree(EXPORTS / name, tmp_path / name)


@pytest.mark.parametrize("folder", sorted((CORPUS / "saved_models").iterdir()), ids=lambda folder: folder.name)
def test_a_frozen_file_has_the_signatures_interface_and_answers(folder):
    case = json.loads((folder / "case.json").read_text())
    frozen = saved_and_loaded(gd.load(folder))
    assert (set(frozen.inputs), set(frozen.outputs)) == (set(case["feeds"]), set(case["expect"]))
    assert gd.validate(frozen) == []
    assert_answers(gd.Interpreter(frozen), case)


def test_variables_read_in_loops_branches_and_calls_become_constants():
    graph = gd.load(EXPORTS / "control_flow")
    assert not ops_in(graph) & VARIABLE_OPS
    assert graph.init == ()
    assert gd.validate(graph) == []
    for call in calls("control_flow"):
        assert_answers(gd.Interpreter(graph), call)


def test_signatures_loaded_together_share_state_in_the_saved_file_too():
    graph = saved_and_loaded(gd.load(EXPORTS / "shared_state", signature=["add", "read", "look_up"]))
    assert graph.init == ("graphdef/init",)
    assert sum(node.op == "VarHandleOp" for node in graph.node_list) == 1
    interpreter = gd.Interpreter(graph)
    for call in calls("shared_state"):
        assert_answers(interpreter, call, prefix=call["signature"] + "/")


def test_a_variable_that_only_another_signature_writes_is_frozen():
    graph = gd.load(EXPORTS / "shared_state", signature="read")
    assert not ops_in(graph) & VARIABLE_OPS
    assert gd.run(graph, {"x": 1.0})["sum"] == 11


def test_shards_partitions_and_an_asset_are_read():
    graph = saved_and_loaded(gd.load(EXPORTS / "partitioned"))
    assert not ops_in(graph) & VARIABLE_OPS
    assert_answers(gd.Interpreter(graph), calls("partitioned")[0])


def test_nested_dense_and_anonymous_tables_are_filled_and_a_function_reads_its_assets():
    graph = saved_and_loaded(gd.load(EXPORTS / "nested"))
    assert gd.check(graph) == []
    assert_answers(gd.Interpreter(graph), calls("nested")[0])
    assert_answers(gd.Interpreter(gd.optimize(graph)), calls("nested")[0])


def test_a_dense_table_is_saved_without_its_free_buckets():
    graph = gd.load(EXPORTS / "nested")
    inserts = [node for node in graph.node_list if node.op == "LookupTableInsertV2"]
    keys = [sorted(graph.nodes[node.inputs[1]].attrs["value"].array) for node in inserts]
    assert sorted(keys) == [[b"apple", b"pear"], [b"kiwi"]]


def test_local_variables_start_from_their_initialisers():
    folder = EXPORTS / "evaluation"
    interpreter = gd.Interpreter(gd.load(folder / "model.meta", checkpoint=folder, outputs=["y"]))
    for call in calls("evaluation"):
        assert_answers(interpreter, call)


def test_a_model_without_a_saver_or_tags_is_restored_from_its_collection_of_variables():
    graph = gd.load(EXPORTS / "hub_module")
    assert not ops_in(graph) & VARIABLE_OPS
    assert_answers(gd.Interpreter(graph), calls("hub_module")[0])


def test_tags_pick_the_meta_graph():
    assert list(gd.load(EXPORTS / "partitioned", tags="train").outputs) == ["gain"]
    with pytest.raises(gd.GraphError, match=r"Choose among \['serve'\], \['train'\]"):
        gd.load(EXPORTS / "partitioned", tags=["gpu"])


@pytest.mark.parametrize("signature", [None, "reed"])
def test_a_missing_signature_lists_those_that_exist(signature):
    with pytest.raises(gd.GraphError, match="'add', 'look_up', 'read'"):
        gd.load(EXPORTS / "shared_state", signature=signature)


@pytest.mark.parametrize(("meta", "prefix"), [("model.meta", "model"), ("model.meta", "."), ("old.meta", "old")])
def test_a_checkpoint_is_frozen_for_the_given_outputs(meta, prefix):
    graph = gd.load(EXPORTS / "training" / meta, checkpoint=EXPORTS / "training" / prefix, outputs=["y"])
    assert not ops_in(graph) & VARIABLE_OPS
    assert_answers(gd.Interpreter(graph), calls("training")[0])


def test_training_goes_on_from_a_checkpoint():
    interpreter = gd.Interpreter(gd.load(EXPORTS / "training/model.meta", checkpoint=EXPORTS / "training/model"))
    before, after = calls("training")
    assert_answers(interpreter, before)
    interpreter.run(feeds_of(before), ["train"])
    assert_answers(interpreter, after)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-1]), "is cut short"),
        (lambda file: file.write_bytes(b"\1" * file.stat().st_size), "is damaged"),
    ],
)
def test_a_bad_shard_is_named(copy_of, damage, complaint):
    folder = copy_of("partitioned")
    damage(folder / "variables/variables.data-00001-of-00002")
    with pytest.raises(gd.GraphError, match=f"variables.data-00001-of-00002 {complaint}"):
        gd.load(folder)


def test_an_asset_cannot_lie_outside_the_model(copy_of):
    folder = copy_of("shared_state")
    (folder.parent / "w.t").write_text("secret\n")
    model = folder / "saved_model.pb"
    model.write_bytes(model.read_bytes().replace(b"words.txt", b"../../w.t"))
    with pytest.raises(gd.GraphError, match="outside the model's folder"):
        gd.load(folder, signature="look_up")


@pytest.mark.parametrize(
    ("name", "file", "signature"),
    [
        ("partitioned", "variables/variables.index", None),
        ("partitioned", "saved_model.pb", None),
        ("control_flow", "variables/variables.index", None),
        ("control_flow", "saved_model.pb", None),
        ("shared_state", "saved_model.pb", ["add", "look_up"]),
        ("nested", "saved_model.pb", None),
    ],
)
def test_a_damaged_model_loads_or_raises_a_graph_error(copy_of, monkeypatch, name, file, signature):
    folder, chance = copy_of(name), random.Random(0)
    whole, refusals = (folder / file).read_bytes(), 0
    # Without this, the checksum would stop each change before it reached the code behind.
    monkeypatch.setattr("graphdef.parser.models.sstable.masked_crc32c", lambda data: AnyNumber())
    for _ in range(FUZZ_ROUNDS):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 48, 49, 127, 255, chance.randrange(256)])
        (folder / file).write_bytes(damaged)
        try:
            gd.load(folder, signature=signature)
        except gd.GraphError:
            refusals += 1
    assert refusals


class AnyNumber:
    def __ne__(self, other):
        return False


def test_the_checksum_is_crc32c():
    assert crc32c._short_crc(b"123456789") ^ 0xFFFFFFFF == 0xE3069283


@given(st.integers(256, 70_000))
def test_the_checksum_of_long_data_is_that_of_one_byte_at_a_time(size):
    data = np.random.default_rng(size).bytes(size)
    assert crc32c._long_crc(data) == crc32c._short_crc(data)


def test_snappy_spells_literals_and_each_kind_of_copy():
    literals = b"\x04ab" + b"\xf0\x45" + bytes(range(70))
    copies = b"\x01\x48" + b"\x1a\x02\x00" + b"\x03\x53\x00\x00\x00"
    plain = b"ab" + bytes(range(70)) + b"ab\0\1" + b"\0\1\0\1\0\1\0" + b"a"
    assert snappy.decompress(literals + copies, 0, len(plain)) == plain
    with pytest.raises(gd.GraphError, match="damaged"):
        snappy.decompress(copies, 0, 12)


def test_a_missing_tensor_gets_a_suggestion():
    with pytest.raises(gd.GraphError, match="Did you mean 'weights'"):
        checkpoint.open_checkpoint(EXPORTS / "training").read("weight")
