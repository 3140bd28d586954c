import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from support.corpus import cases, graph_of

import graphdef as gd
from graphdef.ir import DType, Node, Shape, Tensor, op_signature
from graphdef.ir.ops.signatures import op_names

NUMERIC = arrays.boolean_dtypes() | arrays.integer_dtypes(endianness="=") | arrays.floating_dtypes(endianness="=")


@given(
    arrays.arrays(NUMERIC | arrays.complex_number_dtypes(endianness="="), arrays.array_shapes(min_dims=0, min_side=0))
)
def test_a_tensor_gives_back_the_bits_that_it_was_made_of(array):
    back = Tensor.of(array).array
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_a_repeated_value_is_stored_once():
    tensor = Tensor.of(np.full((100, 100), -0.0, np.float16))
    assert (tensor.content, len(tensor.packed["half_val"])) == (b"", 4)
    assert np.signbit(tensor.array).all()


def test_strings_keep_their_final_zero_bytes():
    assert Tensor.of([b"a\0", "é"]).array.tolist() == [b"a\0", "é".encode()]


@pytest.mark.parametrize(
    ("value", "dtype"), [(1.5, "int32"), (300, "uint8"), ("a", "float32"), (1, "string"), (1j, "float32"), (None, None)]
)
def test_a_value_that_its_dtype_cannot_hold_is_refused(value, dtype):
    with pytest.raises(gd.GraphError):
        Tensor.of(value, dtype)


def test_a_huge_declared_tensor_is_refused_at_an_adjustable_limit():
    def tensor():
        return Tensor(DType.float32, Shape([1000]))

    assert tensor().array.shape == (1000,)
    with gd.limits(tensor_bytes=100), pytest.raises(gd.GraphError, match="past the limit of 100"):
        _ = tensor().array


def test_nothing_can_be_changed_in_place():
    graph = graph_of(cases("programs")[0])
    node = next(node for node in graph.node_list if node.op == "Const")
    for mapping in (graph.nodes, graph.functions, graph.outputs, node.attrs):
        with pytest.raises(TypeError):
            mapping["new"] = 1
    with pytest.raises(AttributeError):
        node.name = "other"
    with pytest.raises(ValueError, match="read-only"):
        node.attrs["value"].array[...] = 0


def test_graphs_hash_pickle_and_copy():
    for case in cases("programs")[::10]:
        graph = graph_of(case)
        assert len({graph, pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph), graph_of(case)}) == 1


def test_attributes_compare_by_kind_and_by_bits():
    values = [0, False, 0.0, -0.0, float("nan"), (0.0,), (-0.0,), DType.invalid]
    assert len({Node("a", "Op", attrs={"v": value}) for value in values * 2}) == len(values)


def test_a_spelling_lapses_when_the_inputs_change():
    node = Node.from_input_list("a", "Op", ["^c", "b:0"])
    assert (node.inputs, node.control_inputs, node.input_list) == (("b",), ("c",), ("^c", "b:0"))
    assert node.replace(inputs=["d"]).input_list == ("d", "^c")


def test_every_signature_accepts_its_own_defaults():
    for op in op_names():
        for spec in op_signature(op).attrs:
            assert spec.default is None or spec.objection(spec.default) is None, (op, spec)
