"""Small graphs for the tests of `graphdef.testing`."""

import numpy as np

import graphdef as gd


def graph_of(compute, dtype="float32", shape=(None,)):
    """A graph from the input "x" to the output "y"."""
    build = gd.Builder()
    build.op("Identity", compute(build, build.placeholder("x", dtype, shape)), name="y")
    return build.graph()


def network(scale=1.3, layers=3, last=lambda build, x: x):
    """Layers of a product, a scale that can be folded into it, and an activation."""
    rng = np.random.default_rng(0)

    def compute(build, x):
        for layer in range(layers):
            weights = build.const(rng.standard_normal((8, 8), np.float32) / 3, name=f"w{layer}")
            x = build.op("MatMul", x, weights, name=f"product{layer}")
            x = build.op(
                "Mul", x, (scale if layer == layers - 1 else 1.1) * rng.uniform(0.9, 1.1, 8).astype(np.float32)
            )
            x = build.op("LeakyRelu", x, name=f"act{layer}")
        return last(build, x)

    return graph_of(compute, shape=[None, 8])


def counter(write="AssignAddVariableOp"):
    """Gives its input back, and adds it to a variable on the way."""
    build = gd.Builder()
    x = build.placeholder("x", "int32", [])
    total = build.op("VarHandleOp", dtype="int32", shape=[], shared_name="total")
    start = build.op("AssignVariableOp", total, 0, name="start")
    build.op("Identity", x, control_inputs=[build.op(write, total, x)], name="y")
    return build.graph(init=[start])
