"""One engine on one model, in a process of its own, for `models.py`.

    python benchmarks/models_engines.py ENGINE FOLDER/NAME

It checks the first answer and prints its peak memory. Then, for each line that it reads, it runs the model for that
many seconds, checks the answers, and prints the median time of a run. With MODELS_CPU_TIME set, that is CPU time on
one thread.
"""

import os
import resource
import sys
import time
from pathlib import Path

import numpy as np

IS_CPU_TIME = bool(os.environ.get("MODELS_CPU_TIME"))
clock = time.process_time if IS_CPU_TIME else time.perf_counter
# A backend runs a graph as written, then compiles it, and may then learn that one of its guesses was wrong.
WARM_UP_RUNS = 3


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
    threads = {"intra_op_parallelism_threads": 1, "inter_op_parallelism_threads": 1} if IS_CPU_TIME else {}
    session = tf.compat.v1.Session(graph=graph, config=tf.compat.v1.ConfigProto(**threads))
    call = session._make_callable_from_options(CallableOptions(feed=["x:0"], fetch=["y:0"]))
    return lambda x: call(x)[0]


def onnxruntime(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(IS_CPU_TIME)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def exported(stem):
    import graphdef as gd

    path = f"{stem}.exported.onnx"
    gd.save(gd.load(f"{stem}.pb").with_io(["x"], ["y"]), path)
    return onnxruntime(path)


def load(engine, stem):
    if engine.startswith("tensorflow"):
        return tensorflow(stem)
    if engine == "tf2onnx":
        return onnxruntime(f"{stem}.onnx")
    return exported(stem) if engine == "exported" else graphdef(stem, backend=engine)


def check(got, want):
    error = np.abs(got - want).max() / np.abs(want).max()
    if got.shape != want.shape or not error < 1e-3:
        sys.exit(f"wrong answer: shape {got.shape}, off by {error:.2g} of the largest value")


def median_time(run, inputs, answers, seconds):
    """Each timing covers all the inputs, one after another."""
    times = []
    end = clock() + seconds
    while (start := clock()) < end or not times:
        results = list(map(run, inputs))
        times.append(clock() - start)
    for got, want in zip(results, answers, strict=True):
        check(got, want)
    return np.median(times) / len(inputs)


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(engine, stem):
    with np.load(f"{stem}.npz") as examples:
        arrays = list(examples.values())
    inputs, answers = arrays[::2], arrays[1::2]
    run = load(engine, stem)
    median_time(run, inputs, answers, 0)
    print(peak_memory(), flush=True)
    for turn, line in enumerate(sys.stdin):
        for _ in range(0 if turn else WARM_UP_RUNS - 1):
            median_time(run, inputs, answers, 0)
        print(median_time(run, inputs, answers, float(line)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
