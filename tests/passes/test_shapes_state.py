"""Facts through variables, tensor lists, TensorArrays, optionals and datasets."""

import numpy as np
import pytest
from support.shapes import add_function, assert_sound, inferred

import graphdef as gd
from graphdef.ir import Builder, Node, Shape, function_body

ONES = np.ones((2, 3), np.float32)
TALLER = np.ones((4, 3), np.float32)


def variable(build, name="v"):
    return build.op("VarHandleOp", dtype="float32", shape=[2, 3], shared_name=name)


def read(build, handle):
    return build.op("ReadVariableOp", handle, dtype="float32")


def assign(build, handle, value):
    return build.op("AssignVariableOp", handle, value, dtype="float32")


def test_a_variable_has_its_declared_shape_through_a_call():
    build = Builder()
    add_function(build, "F", ["resource"], lambda b, v: [read(b, v)])
    assign(build, variable(build), ONES)
    y = build.op("F", variable(build))
    assert inferred(build)[y].shape == (2, 3)


def test_a_later_assignment_through_another_handle_widens_a_variable():
    build = Builder()
    add_function(build, "F", ["resource"], lambda b, v: [assign(b, v, TALLER)])
    y, other = read(build, variable(build)), read(build, variable(build, "other"))
    build.op("F", variable(build))
    shapes = inferred(build)
    assert (shapes[y].shape, shapes[other].shape) == ((None, 3), (2, 3))


def test_an_assignment_through_an_unknown_handle_widens_every_variable():
    build = Builder()
    y = read(build, variable(build))
    assign(build, build.placeholder("handle", "resource", []), TALLER)
    assert inferred(build)[y].shape == (None, 3)


def test_an_unknown_op_may_reshape_the_variable_that_it_gets():
    build = Builder()
    handle = variable(build)
    y = read(build, handle)
    build.add(Node("odd", "Mystery", [handle]))
    assert inferred(build)[y].shape is None


def test_a_long_chain_of_widenings_stays_sound():
    build = Builder()
    handles = [variable(build, f"v{number}") for number in range(12)]
    reads = [read(build, handle) for handle in handles]
    for handle, value in zip(handles, [*reads[1:], TALLER], strict=True):
        assign(build, handle, value)
    assert inferred(build)[reads[0]].shape in ((None, 3), None)


def test_a_checkpoint_is_taken_to_fit():
    build = Builder()
    restored = build.op("RestoreV2", b"path", np.array([b"v"]), np.array([b""]), dtypes=["float32"])
    assign(build, variable(build), build.op("Identity", restored))
    y = read(build, variable(build))
    assert inferred(build)[y].shape == (2, 3)


def test_a_function_body_alone_knows_nothing_of_a_shared_variable():
    build = Builder()
    add_function(build, "F", [], lambda b: [read(b, variable(b))])
    assert gd.infer_shapes(function_body(build.graph(), "F"))["ReadVariableOp"].shape is None


@pytest.mark.parametrize(("validate_shape", "shape"), [(True, (2, 3)), (False, None)])
def test_a_ref_variable_changes_shape_only_without_validation(validate_shape, shape):
    build = Builder()
    ref = build.op("VariableV2", dtype="float32", shape=[2, 3])
    y = build.op("Identity", ref)
    build.op("Assign", ref, build.placeholder("x", "float32"), validate_shape=validate_shape)
    assert inferred(build)[y].shape == shape


def test_two_reads_of_a_ref_that_changes_shape_are_not_equal():
    build = Builder()
    ref = build.op("VariableV2", dtype="float32", shape=[2, 3])
    first, second = build.op("Identity", ref), build.op("Identity", ref)
    build.op("Assign", ref, TALLER, validate_shape=False)
    shapes = inferred(build)
    assert shapes[first].shape == (None, 3)
    assert not shapes[first].same_shape(shapes[second])


def filled_in_a_loop(build, count, element_shape):
    """Stacks a list to which a loop pushes `count` matrices."""
    dtypes = ["int32", "variant"]
    cond = add_function(build, "Cond", dtypes, lambda b, n, items: [b.op("Greater", n, 0)])
    body = add_function(
        build, "Body", dtypes, lambda b, n, items: [b.op("Sub", n, 1), b.op("TensorListPushBack", items, ONES)]
    )
    empty = build.op("EmptyTensorList", -1, -1, element_dtype="float32")
    loop = build.op("While", [count, empty], cond=cond, body=body)
    return build.op("TensorListStack", f"{loop}:1", element_shape, element_dtype="float32")


def test_a_list_takes_its_element_shape_from_what_a_loop_puts_in():
    build = Builder()
    y = filled_in_a_loop(build, build.placeholder("n", "int32", []), -1)
    assert inferred(build)[y].shape == (None, 2, 3)


def test_a_list_that_may_stay_empty_may_take_another_element_shape():
    build = Builder()
    y = filled_in_a_loop(build, build.placeholder("n", "int32", []), build.placeholder("shape", "int32", [2]))
    checker = assert_sound(build.graph(), {"n": np.int32(0), "shape": np.array([7, 7], np.int32)})
    assert checker.shapes[y].shape == (None, None, None)


def test_an_unset_element_may_differ_from_those_that_are_set():
    build = Builder()
    items = build.op("TensorListSetItem", build.op("TensorListReserve", -1, 2, element_dtype="float32"), 0, ONES)
    y = build.op("TensorListGetItem", items, build.placeholder("i", "int32", []), [4, 3], element_dtype="float32")
    assert inferred(build)[y].shape == (None, 3)


def test_a_tensor_array_read_covers_writes_that_come_later_in_the_file():
    build = Builder()
    handle, flow = build.outputs(build.op("TensorArrayV3", 2, dtype="float32"))
    first, second = (build.op("TensorArrayReadV3", handle, index, flow, dtype="float32") for index in (0, 1))
    build.op("TensorArrayWriteV3", handle, 0, ONES, flow)
    assert inferred(build)[first].shape == (2, 3)
    build.op("TensorArrayWriteV3", handle, 1, TALLER, flow)
    shapes = inferred(build)
    assert shapes[first].shape == (None, 3)
    assert not shapes[first].same_shape(shapes[second])


def test_an_optional_keeps_its_shape_when_joined_with_none():
    build = Builder()
    either = build.op("Merge", [build.op("OptionalNone"), build.op("OptionalFromValue", [ONES])])
    y = build.op("OptionalGetValue", either, output_types=["float32"], output_shapes=[None])
    assert inferred(build)[y].shape == (2, 3)


@pytest.mark.parametrize(("drop_remainder", "first"), [(True, 2), (False, None)])
def test_a_pipeline_is_followed_and_its_hints_are_not(drop_remainder, first):
    build = Builder()
    hints = {"output_types": ["float32"], "output_shapes": [Shape((9, 9, 9))]}
    function = add_function(build, "F", ["float32"], lambda b, x: [b.op("ConcatV2", [x, x], 0, name="inner")])
    rows = build.op("TensorSliceDataset", [TALLER], output_shapes=hints["output_shapes"])
    mapped = build.op("MapDataset", rows, [], f=function, **hints)
    batches = build.op("BatchDatasetV2", mapped, 2, drop_remainder, **hints)
    y = build.op("DatasetToSingleElement", batches, output_types=["float32"], output_shapes=[None])
    shapes = inferred(build)
    assert shapes[y].shape == (first, 6)
    assert shapes.in_function("F")["inner"].shape == (6,)
