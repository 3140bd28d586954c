"""Time a per-example MLP and a map-then-batch pipeline, before and after vectorising.

python benchmarks/vectorizing.py
"""

import itertools
import timeit

import numpy as np

import graphdef as gd
from graphdef import passes

ROWS = 1_000
WIDTHS = (32, 64, 64, 10)
ELEMENTS, BATCH_SIZE = 8_192, 256


def add_mlp(build: gd.Builder, example: str) -> str:
    rng = np.random.default_rng(0)
    x = build.op("ExpandDims", example, 0)
    for inputs, outputs in itertools.pairwise(WIDTHS):
        weights = rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)
        x = build.op("Relu", build.op("BiasAdd", build.op("MatMul", x, weights), weights[0]))
    return build.op("Softmax", build.op("Squeeze", x, squeeze_dims=[0]), name="y")


def mlp() -> gd.Graph:
    build = gd.Builder()
    add_mlp(build, build.placeholder("x", "float32", WIDTHS[:1]))
    return build.graph()


def pipeline() -> gd.Graph:
    """Slices of x, each standardised and put through the MLP, then batched and summed."""
    each = gd.Builder()
    element = each.placeholder("element", "float32")
    centered = each.op("Sub", element, each.op("Mean", element, 0))
    deviation = each.op("Sqrt", each.op("Mean", each.op("Square", centered), 0))
    add_mlp(each, each.op("RealDiv", centered, deviation))
    adder = gd.Builder()
    adder.op("AddV2", adder.placeholder("total", "float32"), adder.op("Sum", adder.placeholder("batch", "float32"), 0))

    def giving(*dims: int | None) -> dict[str, list]:
        return {"output_types": ["float32"], "output_shapes": [dims]}

    build, classes = gd.Builder(), WIDTHS[-1]
    x = build.placeholder("x", "float32", [None, WIDTHS[0]])
    dataset = build.op("TensorSliceDataset", [x], output_shapes=[WIDTHS[:1]])
    dataset = build.op("MapDataset", dataset, [], f=build.function("each", each.graph()), **giving(classes))
    dataset = build.op("BatchDatasetV2", dataset, BATCH_SIZE, False, **giving(None, classes))
    add = build.function("add", adder.graph())
    build.op("ReduceDataset", dataset, [np.zeros(classes, np.float32)], [], f=add, name="y", **giving(classes))
    return build.graph()


def report(title: str, before, after) -> None:
    np.testing.assert_allclose(after(), before(), rtol=1e-3, atol=1e-6)
    slow, fast = (min(timeit.repeat(run, number=1, repeat=5)) for run in (before, after))
    print(f"{title}: {1e3 * slow:.1f} ms before, {1e3 * fast:.2f} ms after, {slow / fast:.0f} times as fast")


def main() -> None:
    data = np.random.default_rng(1).normal(size=(ELEMENTS, WIDTHS[0])).astype(np.float32)
    one, many = gd.Interpreter(mlp()), gd.Interpreter(passes.vectorize(mlp(), ["x"], strict=True))
    report(
        f"MLP on {ROWS:,} rows",
        lambda: np.stack([one.run({"x": row})["y"] for row in data[:ROWS]]),
        lambda: many.run({"x": data[:ROWS]})["y"],
    )
    plain, swapped = gd.Interpreter(pipeline()), gd.Interpreter(passes.vectorize_maps(pipeline()))
    report(
        f"pipeline of {ELEMENTS:,} elements in batches of {BATCH_SIZE}",
        lambda: plain.run({"x": data})["y"],
        lambda: swapped.run({"x": data})["y"],
    )


if __name__ == "__main__":
    main()
