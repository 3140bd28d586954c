"""Random ops whose values are not TensorFlow's: their distributions, and that they can be repeated."""

import numpy as np
import pytest

import graphdef as gd

COUNT = 20_000
SEED = [3, 4]
KEYED = (np.array([5], np.uint64), np.array([6, 7], np.uint64), 1)
SEEDS = {"seed": 1, "seed2": 2}


def graph_of(op, *inputs, **attributes):
    build = gd.Builder()
    build.op(op, *inputs, name="y", **attributes)
    return build.graph(outputs=["y"])


def draw(op, *inputs, **attributes):
    return gd.run(graph_of(op, *inputs, **attributes), backend="reference")["y"]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "mean", "variance"),
    [
        ("RandomUniform", [[COUNT]], {"dtype": "float32", **SEEDS}, 1 / 2, 1 / 12),
        ("RandomUniform", [[COUNT]], {"dtype": "float64", **SEEDS}, 1 / 2, 1 / 12),
        ("RandomUniformInt", [[COUNT], -2, 4], SEEDS, 1 / 2, 35 / 12),
        ("RandomStandardNormal", [[COUNT]], {"dtype": "float32", **SEEDS}, 0, 1),
        (
            "ParameterizedTruncatedNormal",
            [[COUNT], 1.0, 2.0, 1.0, np.inf],
            SEEDS,
            1 + (8 / np.pi) ** 0.5,
            4 - 8 / np.pi,
        ),
        ("StatelessParameterizedTruncatedNormal", [[COUNT], SEED, 0.0, 1.0, -1.0, 1.0], {}, 0, 0.2911),
        ("StatelessParameterizedTruncatedNormal", [[COUNT], SEED, -2500.0, 50.0, 0.0, np.inf], {}, 1, 1),
        ("TruncatedNormal", [[COUNT]], {"dtype": "float32", **SEEDS}, 0, 0.7737),
        ("Multinomial", [np.log([[3.0, 1.0]]), COUNT], SEEDS, 1 / 4, 3 / 16),
        ("RandomGamma", [[COUNT], 2.5], SEEDS, 2.5, 2.5),
        ("StatelessRandomGammaV2", [[COUNT], SEED, 2.5], {}, 2.5, 2.5),
        ("StatelessRandomGammaV3", [[COUNT], *KEYED, 2.5], {}, 2.5, 2.5),
        ("RandomPoissonV2", [[COUNT], 4.0], SEEDS, 4, 4),
        ("StatelessRandomPoisson", [[COUNT], SEED, 4.0], {"dtype": "int32"}, 4, 4),
        ("StatelessRandomBinomial", [[COUNT], SEED, 10.0, 0.2], {}, 2, 1.6),
    ],
)
def test_samples_have_the_mean_and_variance_of_their_distribution(op, inputs, attributes, mean, variance):
    samples = draw(op, *inputs, **attributes)
    assert samples.size == COUNT
    assert samples.mean() == pytest.approx(mean, abs=4 * np.sqrt(variance / COUNT))
    assert samples.var() == pytest.approx(variance, rel=0.06)
    np.testing.assert_array_equal(draw(op, *inputs, **attributes), samples)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_narrow_uniform_sample_is_never_rounded_up_to_one(dtype):
    assert draw("RandomUniform", [COUNT], dtype=dtype, **SEEDS).max() < 1


def test_a_truncated_normal_sample_stays_within_two_deviations():
    assert 1.99 < np.abs(draw("TruncatedNormal", [COUNT], dtype="float64", **SEEDS)).max() < 2


def test_each_run_of_one_interpreter_draws_anew():
    interpreter = gd.Interpreter(graph_of("RandomUniform", [8], dtype="float32", **SEEDS))
    assert not np.array_equal(interpreter.run()["y"], interpreter.run()["y"])


def test_the_axes_of_a_parameter_come_last():
    samples = draw("RandomGamma", [COUNT], [[1.0, 50.0]], **SEEDS)
    np.testing.assert_allclose(samples.mean(axis=0), [[1, 50]], rtol=0.03)


@pytest.mark.parametrize(("op", "more", "attributes"), [("RandomShuffle", (), SEEDS), ("StatelessShuffle", KEYED, {})])
def test_a_shuffle_moves_whole_rows(op, more, attributes):
    rows = np.arange(40).reshape(20, 2)
    shuffled = draw(op, rows, *more, **attributes)
    assert shuffled.tolist() != rows.tolist()
    assert sorted(shuffled.tolist()) == rows.tolist()


def test_a_huge_sample_is_refused_before_it_is_drawn():
    with pytest.raises(gd.GraphError, match="tensor_bytes"):
        draw("RandomUniform", [1 << 20, 1 << 20], dtype="float32")
