"""How to describe cases. Each file in this folder has a `cases()` like this one."""

import numpy as np
from recording import Case, Fed, op

import graphdef as gd


def cases():
    x = np.random.default_rng(0).normal(size=(2, 3)).astype(np.float32)
    yield op("LeakyRelu", x, alpha=0.3)
    yield op("ConcatV2", [x, x], -1)
    yield op("ConcatV2", [x, x.T], 0)  # TensorFlow's refusal is an answer too.
    yield op("Dequantize", Fed([0, 7, 255], "quint8"), -1.0, 1.0)

    build = gd.Builder()
    fed = build.placeholder("x", "float32", [None, 3])
    total = build.op("Sum", build.op("Square", fed), [0, 1])
    yield Case("sum_of_squares", build.graph(outputs=[total]), {"x": x})
