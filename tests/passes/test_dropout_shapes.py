import itertools

import numpy as np
import pytest
from support.rewrites import op_counts, sketch

import graphdef as gd
from graphdef import passes

APPLIED = {
    "Mul": lambda b, x, kept: b.Mul(b.RealDiv(x, 0.5), b.Cast(kept, DstT="float32")),
    "Mul by a vector": lambda b, x, kept: b.Mul(b.Mul(x, [2.0]), b.Cast(kept, DstT="float32")),
    "SelectV2": lambda b, x, kept: b.SelectV2(kept, b.Mul(x, 2.0), 0.0),
    "BroadcastTo": lambda b, x, kept: b.SelectV2(b.BroadcastTo(kept, [2, 4, 3]), b.Mul(x, 2.0), 0.0),
}


def dropout(applied, declared, noise_shape):
    def draw(b):
        x = b.placeholder("x", "float32", declared)
        draws = b.RandomUniform(noise_shape(b, x), dtype="float32")
        return {"y": APPLIED[applied](b, x, b.GreaterEqual(draws, 0.5))}

    return sketch(draw)


@pytest.mark.parametrize("applied", APPLIED)
def test_without_dropout_the_result_has_the_same_shape(applied):
    for shape, noise in itertools.product([(), (1, 3), (4, 3)], [(), (4, 1)]):
        x, mask_shape = np.arange(np.prod(shape), dtype=np.float32).reshape(shape), np.int64(noise)
        makers = [lambda b, x, known=mask_shape: known, lambda b, x: b.placeholder("noise", "int64", [None])]
        for declared, maker in itertools.product([shape, [None] * len(shape), None], makers):
            before = dropout(applied, declared, maker)
            after, feeds = passes.strip_dropout(before), {"x": x, "noise": mask_shape}
            old, new = (gd.run(each, {key: feeds[key] for key in each.inputs})["y"] for each in (before, after))
            assert not op_counts(after)["RandomUniform"]
            np.testing.assert_array_equal(new, np.broadcast_to(x, old.shape), strict=True)


@pytest.mark.parametrize("declared", [None, [None, 3]])
def test_a_mask_of_the_tensors_own_shape_leaves_no_broadcast(declared):
    after = passes.strip_dropout(dropout("Mul", declared, lambda b, x: b.Shape(x)))
    assert set(op_counts(after)) == {"Placeholder", "Identity"}
