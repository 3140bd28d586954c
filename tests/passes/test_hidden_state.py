"""What the optimiser must leave because TensorFlow would tell the difference, though the op's signature does not."""

import numpy as np
import pytest
from support.rewrites import Sketch, op_counts, ops_of, sketch

import graphdef as gd
from graphdef import passes

ELEMENTS = {"output_types": ["int64"], "output_shapes": [[]]}


def function(b, name, draw):
    body = Sketch()
    body.add_functions(b.graph().library.function_list)
    return b.function(name, body.graph(None, [draw(body, body.input(1))]))


@pytest.mark.parametrize("pass_", [gd.optimize, passes.remove_identities])
def test_a_function_that_is_differentiated_keeps_its_body_and_so_do_its_callees(pass_):
    def draw(b):
        inner = function(b, "inner", lambda s, x: s.Mul(x, s.StopGradient(x)))
        outer = function(b, "outer", lambda s, x: s.op(inner.name, x))
        return [b.SymbolicGradient([b.input(1), b.input(1)], f=outer, Tout=["float32"])]

    graph = sketch(draw)
    assert pass_(graph).library == graph.library


def test_two_shuffles_with_one_seed_stay_in_step():
    def draw(b):
        numbers = b.RangeDataset(0, 8, 1, **ELEMENTS)
        shuffles = [b.ShuffleDataset(numbers, 8, 1, 2, **ELEMENTS) for _ in range(2)]
        return [b.ZipDataset(shuffles, output_types=["int64"] * 2, output_shapes=[[]] * 2)]

    assert op_counts(gd.optimize(sketch(draw)))["ShuffleDataset"] == 2


def test_random_pooling_is_neither_folded_nor_merged():
    def draw(b):
        image = np.ones((1, 5, 5, 1), np.float32)
        return [b.FractionalMaxPool(image, pooling_ratio=[1, 1.5, 1.5, 1]) for _ in range(2)]

    assert ops_of(gd.optimize(sketch(draw))) == "FractionalMaxPool FractionalMaxPool"


def test_tensors_that_are_overwritten_in_place_are_not_merged():
    def draw(b):
        x = b.input(1, 2)
        return [b.InplaceAdd(b.Squeeze(b.Sin(x)), [row], [1.0]) for row in range(2)]

    assert op_counts(gd.optimize(sketch(draw)))["Sin"] == 2


def test_a_buffer_that_is_overwritten_in_place_is_made_anew_in_each_run():
    graph = sketch(lambda b: [b.InplaceAdd(b.Fill([2], 0.0), [0], b.input(1))])
    assert ops_of(gd.optimize(graph)) == "Fill InplaceAdd"


VIEWS = {
    "AddN": lambda b, x: b.AddN([x]),
    "Cast": lambda b, x: b.Cast(x, DstT="float32"),
    "Pack": lambda b, x: b.Pack([x]),
    "Pad": lambda b, x: b.Pad(x, [[0, 0]]),
    "Sum": lambda b, x: b.Sum(x, np.int32([])),
    "Tile": lambda b, x: b.Tile(x, [1]),
    "call": lambda b, x: b.PartitionedCall([x], f=function(b, "same", lambda s, y: y)),
}


@pytest.mark.parametrize("view", VIEWS)
def test_the_copy_of_a_view_of_a_variable_stays(view):
    def draw(b):
        variable = b.Assign(b.VariableV2(shape=[1], dtype="float32"), b.input(1))
        copy = b.Mul(VIEWS[view](b, variable), 1.0)
        return [b.Neg(copy, control_inputs=[b.AssignAdd(variable, [5.0], control_inputs=[copy])])]

    assert op_counts(gd.optimize(sketch(draw)))["Mul"] == 1
