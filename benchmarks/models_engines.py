"""One engine on one model, in a process of its own, for `models.py`.

    python benchmarks/models_engines.py ENGINE FOLDER/NAME

It checks the first answer and prints its peak memory. Then, for each line that it reads, it runs the model for that
many seconds and prints the median time of a run.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np


def graphdef(stem, backend):
    import graphdef as gd

    interpreter = gd.Interpreter(gd.load(f"{stem}.pb"), backend=backend)
    return lambda x: interpreter.run({"x": x}, ["y"])["y"]


def tensorflow(stem):
    """A session's callable costs less per call than `Session.run` or a `tf.function`. Grappler is on."""
    import tensorflow as tf
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(f"{stem}.pb").read_bytes()), name="")
    session = tf.compat.v1.Session(graph=graph)
    call = session._make_callable_from_options(CallableOptions(feed=["x:0"], fetch=["y:0"]))
    return lambda x: call(x)[0]


def onnxruntime(stem):
    import onnxruntime

    session = onnxruntime.InferenceSession(f"{stem}.onnx", providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x:0": x})[0]


def load(engine, stem):
    if engine.startswith("tensorflow"):
        return tensorflow(stem)
    return onnxruntime(stem) if engine == "onnxruntime" else graphdef(stem, backend=engine)


def check(got, want):
    error = np.abs(got - want).max() / np.abs(want).max()
    if got.shape != want.shape or not error < 1e-3:
        sys.exit(f"wrong answer: shape {got.shape}, off by {error:.2g} of the largest value")


def median_time(run, x, seconds):
    times = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 3:
        run(x)
        times.append(time.perf_counter() - start)
    return np.median(times)


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(engine, stem):
    with np.load(f"{stem}.npz") as example:
        x, want = example["x"], example["y"]
    run = load(engine, stem)
    check(run(x), want)
    print(peak_memory(), flush=True)
    for line in sys.stdin:
        seconds = median_time(run, x, float(line))
        check(run(x), want)
        print(seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
