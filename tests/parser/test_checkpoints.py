import numpy as np
import pytest
from support.corpus import CORPUS

import graphdef as gd
from graphdef.cli import main
from graphdef.ir import Tensor
from graphdef.parser.models.export.bundle import write_checkpoint

TRAINING = CORPUS / "exports" / "training"


def checkpoint_at(prefix, **arrays):
    with open(f"{prefix}.data-00000-of-00001", "wb") as shard, open(f"{prefix}.index", "wb") as index:
        write_checkpoint({key: Tensor.of(np.float32(value)) for key, value in arrays.items()}, shard, index)
    return prefix


def variable(build, name, shape=()):
    return build.op("VariableV2", dtype="float32", shape=shape, name=name)


def loaded(build, folder, **options):
    gd.save(build.graph(), folder / "graph.pbtxt")
    return gd.load(folder / "graph.pbtxt", checkpoint=folder, outputs=["y"], **options)


@pytest.mark.parametrize("has_saver", [True, False])
def test_a_plain_graph_freezes_as_its_meta_graph_does(has_saver, tmp_path):
    plain = gd.load(TRAINING / "model.meta")
    gd.save(plain if has_saver else gd.passes.prune(plain.with_io(outputs=["y"])), tmp_path / "graph.pb")
    got, want = (
        gd.load(path, checkpoint=TRAINING, outputs=["y"]) for path in (tmp_path / "graph.pb", TRAINING / "model.meta")
    )
    assert got.init == () and got.nodes["weights"].attrs["value"] == want.nodes["weights"].attrs["value"]
    assert gd.testing.compare(got, want, exact=True).ok


def test_the_parts_of_a_variable_are_slices_of_its_tensor(tmp_path):
    build = gd.Builder()
    first, second = variable(build, "w/part_0", [2, 2]), variable(build, "w/part_1", [1, 2])
    build.op("ConcatV2", [second, first], 0, name="y")
    checkpoint_at(tmp_path / "model", w=[[1, 2], [3, 4], [5, 6]])
    assert gd.run(loaded(build, tmp_path))["y"].tolist() == [[5, 6], [1, 2], [3, 4]]


def test_a_variable_that_the_checkpoint_lacks_is_named_and_init_can_give_it(tmp_path):
    build = gd.Builder()
    build.op("Add", variable(build, "saved"), variable(build, "other"), name="y")
    build.op("Assign", "other", 10.0, name="start")
    checkpoint_at(tmp_path / "model", saved=1)
    with pytest.raises(gd.GraphError, match="get no value: 'other'"):
        loaded(build, tmp_path)
    assert gd.run(loaded(build, tmp_path, init=["start"]))["y"] == 11


def test_init_may_name_a_node_that_no_output_needs(tmp_path):
    build = gd.Builder()
    build.op("Neg", variable(build, "w"), name="y")
    build.op("Assert", False, [build.const("it ran")], name="apart")
    checkpoint_at(tmp_path / "model", w=1)
    with pytest.raises(gd.GraphError, match="it ran"):
        gd.run(loaded(build, tmp_path, init=["apart"]))


def test_a_vocabulary_is_found_beside_the_graph_and_becomes_an_asset(tmp_path):
    build = gd.Builder()
    table = build.op("HashTableV2", key_dtype="string", value_dtype="int64")
    build.op("InitializeTableFromTextFileV2", table, build.const("/far/away/words.txt"), key_index=-2, value_index=-1)
    build.op("LookupTableFindV2", table, build.const(["b"]), np.int64(-1), name="y")
    checkpoint_at(tmp_path / "model")
    (tmp_path / "words.txt").write_text("a\nb\n")
    gd.save(loaded(build, tmp_path), tmp_path / "out", format="saved_model")
    assert (tmp_path / "out/assets/words.txt").read_text() == "a\nb\n"
    assert gd.run(gd.load(tmp_path / "out"))["y"].tolist() == [1]


@pytest.mark.parametrize(
    ("state", "value"),
    [
        ('# model_checkpoint_path: "a"\nmodel_checkpoint_path:  # The best.\n  "a-2"', 2),
        ('model_checkpoint_path: "a" # And the step:\n "-2"', 2),
        ('all_model_checkpoint_paths: "a"\nmodel_checkpoint_path: "\\303\\250"', 3),
        ('model_checkpoint_path: "/another/machine/a"', 1),
    ],
)
def test_the_state_file_is_a_text_protobuf(state, value, tmp_path):
    for number, name in enumerate(["a", "a-2", "\xe8"], 1):
        checkpoint_at(tmp_path / name, w=number)
    (tmp_path / "checkpoint").write_text(state)
    assert gd.load_checkpoint(tmp_path) == {"w": value}


def test_a_bare_checkpoint_is_listed_and_exported(tmp_path, capsys):
    prefix = str(checkpoint_at(tmp_path / "model", w=[[1, 2, 3]]))
    assert main(["weights", prefix]) == main(["weights", prefix, str(tmp_path / "w.npz")]) == 0
    assert "w  float32[1, 3]" in capsys.readouterr().out
    with np.load(tmp_path / "w.npz") as arrays:
        assert arrays["w"].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("is_used", [False, True])
def test_a_seed_that_is_advanced_goes_unless_a_result_depends_on_it(is_used, tmp_path):
    build = gd.Builder()
    seed = build.op("VarHandleOp", dtype="float32", shape=[], shared_name="seed_generator_state", name="seed")
    value = build.op("ReadVariableOp", seed, dtype="float32")
    advance = build.op("AssignVariableOp", seed, build.op("Add", value, 1.0))
    build.op("Identity", value if is_used else build.const(7.0), control_inputs=[advance], name="y")
    checkpoint_at(tmp_path / "model", seed=5)
    graph = loaded(build, tmp_path)
    interpreter = gd.Interpreter(graph)
    assert [interpreter.run()["y"] for _ in range(2)] == ([5, 6] if is_used else [7, 7])
    assert any(node.op == "VarHandleOp" for node in graph.node_list) == is_used
