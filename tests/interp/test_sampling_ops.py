"""Random crops, sampled classes, shuffling queues and random datasets, whose values are not TensorFlow's."""

import numpy as np
import pytest
from support.shapes import assert_sound

import graphdef as gd

SEEDS = {"seed": 1, "seed2": 2}
CLASSES = np.array([[0], [3]])
BOX = np.array([[[0.1, 0.1, 0.4, 0.5]]], np.float32)


def runs(count, op, *inputs, **attributes):
    """For each output of the op, its values in that many runs."""
    build = gd.Builder()
    outputs = build.outputs(build.op(op, *inputs, **attributes))
    graph = build.graph(outputs=outputs)
    assert_sound(graph, {})
    interpreter = gd.Interpreter(graph, backend="reference")
    return list(map(np.array, zip(*(interpreter.run().values() for _ in range(count)), strict=True)))


@pytest.mark.parametrize(
    ("op", "attributes", "chances"),
    [
        ("UniformCandidateSampler", {}, [0.25] * 4),
        ("LogUniformCandidateSampler", {}, np.diff(np.log(np.arange(1, 6))) / np.log(5)),
        ("FixedUnigramCandidateSampler", {"unigrams": [1.0, 0.0, 4.0, 5.0]}, [0.1, 0, 0.4, 0.5]),
    ],
)
def test_classes_are_drawn_as_often_as_expected(op, attributes, chances):
    settings = {"num_true": 1, "range_max": 4, **SEEDS, **attributes}
    (drawn,), _, (expected,) = runs(1, op, CLASSES, num_sampled=10_000, unique=False, **settings)
    np.testing.assert_allclose(np.bincount(drawn) / 10_000, chances, atol=0.02)
    np.testing.assert_allclose(expected, np.take(chances, drawn) * 10_000, rtol=1e-6)
    assert all(len(set(row)) == 3 for row in runs(20, op, CLASSES, num_sampled=3, unique=True, **settings)[0])
    with pytest.raises(gd.GraphError, match="fewer than 5 classes"):
        runs(1, op, CLASSES, num_sampled=5, unique=True, **settings)


def test_a_sampler_never_opens_its_vocabulary_file():
    settings = {"num_true": 1, "range_max": 4, "num_sampled": 1, "unique": False}
    with pytest.raises(gd.GraphError, match="never opens a file"):
        runs(1, "FixedUnigramCandidateSampler", CLASSES, vocab_file=b"words.txt", **settings)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("SampleDistortedBoundingBox", [], {"min_object_covered": 0.5, **SEEDS}),
        ("SampleDistortedBoundingBoxV2", [0.5], SEEDS),
        ("StatelessSampleDistortedBoundingBox", [0.5, [3, 4]], {}),
    ],
)
def test_a_distorted_box_keeps_to_its_constraints(op, inputs, attributes):
    begin, size, relative = runs(50, op, [100, 200, 3], BOX, *inputs, area_range=[0.1, 0.3], **attributes)
    start, stop = begin[:, :2], begin[:, :2] + size[:, :2]
    np.testing.assert_allclose(relative[:, 0, 0] * [100, 200, 100, 200], np.hstack([start, stop]), atol=1e-4)
    assert (start >= 0).all() and (stop <= [100, 200]).all()
    assert (abs(size[:, :2].prod(axis=1) - 4000) <= 2000).all()
    assert (abs(size[:, 1] / size[:, 0] - 1.04) < 0.31).all()
    assert ((np.minimum(stop, [40, 100]) - np.maximum(start, [10, 20])).prod(axis=1) >= 1200).all()


def test_a_random_crop_reaches_every_position():
    (crops,) = runs(60, "RandomCrop", np.arange(12.0).reshape(3, 4, 1), np.array([2, 3]), **SEEDS)
    assert set(crops[:, 0, 0, 0]) == {0, 1, 4, 5}


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_is_padded_with_noise_in_the_range_of_the_image(noise):
    image, settings = np.arange(3, 7, dtype=np.float32).reshape(1, 2, 2, 1), {"centered": False, "normalized": False}
    (glimpses,) = runs(1, "ExtractGlimpseV2", image, [9, 9], [[0.0, 0.0]], noise=noise, uniform_noise=False, **settings)
    np.testing.assert_array_equal(glimpses[0, :, :2, :2], image)
    assert glimpses.min() == 3 and glimpses.max() == 6 and len(np.unique(glimpses)) > 40


def test_fractional_windows_move_unless_they_are_deterministic():
    x, ratio = np.zeros((1, 40, 2, 1), np.float32), [1, 1.5, 1, 1]
    for deterministic in True, False:
        rows = runs(3, "FractionalMaxPool", x, pooling_ratio=ratio, deterministic=deterministic)[1]
        assert (rows == rows[0]).all() == deterministic


@pytest.mark.parametrize(("op", "version"), [("RandomShuffleQueue", ""), ("RandomShuffleQueueV2", "V2")])
def test_a_shuffling_queue_holds_some_back_until_it_is_closed(op, version):
    build, types = gd.Builder(), {"component_types": ["int32"]}
    queue = build.op(op, shapes=[[]], min_after_dequeue=5, capacity=25, **types, **SEEDS)
    fill = build.op(f"QueueEnqueueMany{version}", queue, [np.arange(20, dtype=np.int32)])
    take, close = build.op(f"QueueDequeueMany{version}", queue, 10, **types), build.op(f"QueueClose{version}", queue)
    interpreter = gd.Interpreter(build.graph(outputs=[take], init=[fill]))
    with pytest.raises(gd.GraphError, match="is full"):
        interpreter.run(fetches=[fill])
    taken = list(interpreter.run()[take])
    with pytest.raises(gd.GraphError, match="nothing fills it"):
        interpreter.run()
    interpreter.run(fetches=[close])
    taken += list(interpreter.run()[take])
    assert taken != sorted(taken) == list(range(20))


@pytest.mark.parametrize("op", ["RandomDataset", "RandomDatasetV2"])
def test_a_random_dataset_can_be_repeated(op):
    build, types = gd.Builder(), {"output_types": ["int64"], "output_shapes": [[]]}
    numbers = build.op(op, 1, 2, *[build.op("DummySeedGenerator")] * op.endswith("V2"), **types)
    taken = build.op("TakeDataset", build.op("NonSerializableDataset", numbers, **types), 500, **types)
    graph = build.graph(outputs=[taken])
    first, second = (np.ravel(list(gd.Interpreter(graph).iterate(taken))) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert abs(first.mean() / 2**32 - 0.5) < 0.05


def test_a_generator_draws_binomials_and_moves_on():
    build = gd.Builder()
    state = build.op("VarHandleOp", dtype="int64", shape=[3])
    start = build.op("AssignVariableOp", state, np.array([1, 2, 3]))
    drawn = build.op("StatefulRandomBinomial", state, 1, [5000], 10.0, 0.3)
    interpreter = gd.Interpreter(build.graph(outputs=[drawn], init=[start]))
    first, second = interpreter.run()[drawn], interpreter.run()[drawn]
    assert abs(first.mean() - 3) < 0.1 and (first != second).any()
