"""Reading and writing graphs, against protobuf's own text format in the same run.

    python benchmarks/parsing.py             # needs TensorFlow, for its Keras models and its GraphDef class
    python benchmarks/parsing.py --scaling   # time and memory at 100,000 and a million nodes, and on 1 GB of weights

Building the Keras models takes a minute or two. `--cache FOLDER` keeps them for the next run.
"""

import argparse
import gc
import resource
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import graphdef as gd
from graphdef.ir import DType, Shape, Tensor

MEGABYTE = 1e6


def training_step():
    """DenseNet201 with its gradients: no weights, and the variety of attributes that Keras gives."""
    import keras
    import tensorflow as tf

    model = keras.applications.DenseNet201(weights=None)

    def step(images):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(images, training=True))
        return tape.gradient(loss, model.trainable_variables)

    return tf.function(step, autograph=False).get_concrete_function(tf.TensorSpec([1, 224, 224, 3])).graph


def frozen_mobilenet():
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = keras.applications.MobileNetV2(weights=None)
    function = tf.function(model).get_concrete_function(tf.TensorSpec([1, 224, 224, 3]))
    return convert_variables_to_constants_v2(function).graph


def best_time(function, repeats):
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def compare(job, ours, theirs, repeats):
    our_time, their_time = best_time(ours, 2 * repeats + 1), best_time(theirs, repeats)
    print(f"  {job:13} graphdef {our_time:6.3f} s   protobuf {their_time:6.3f} s   {their_time / our_time:6.2f}x")


def against_protobuf(path, repeats):
    from google.protobuf import text_format
    from tensorflow.core.framework.graph_pb2 import GraphDef

    data = path.read_bytes()
    message, graph = GraphDef.FromString(data), gd.loads(data)
    text = text_format.MessageToString(message)
    assert gd.dumps(graph) == text
    assert gd.loads(text) == graph
    print(f"{path.stem}: {len(graph.node_list):,} nodes, {len(text) / MEGABYTE:.1f} MB as text")
    compare("read text", lambda: gd.loads(text), lambda: text_format.Parse(text, GraphDef()), repeats)
    compare("write text", lambda: gd.dumps(graph), lambda: text_format.MessageToString(message), repeats)
    # Here protobuf is compiled code, and makes no Python objects.
    compare("read binary", lambda: gd.loads(data), lambda: GraphDef.FromString(data), repeats)
    compare("write binary", lambda: gd.dumps(graph, binary=True), message.SerializeToString, repeats)
    tracemalloc.start()
    gd.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"  loading the {len(data) / MEGABYTE:.1f} MB binary file allocates at most {peak / MEGABYTE:.1f} MB")


def chain(count):
    """Every tenth node is a constant of its own, so that not all attributes are shared."""
    typed = gd.Node("", "", attrs={"T": DType.float32}).attrs
    nodes = [gd.Node("layer_0/add", "Placeholder", attrs={"dtype": DType.float32, "shape": Shape([None])})]
    for index in range(1, count):
        name = f"layer_{index}/add"
        if index % 10 == 0:
            nodes.append(constant(name, np.float32(index)))
        else:
            nodes.append(gd.Node(name, "AddV2", (nodes[-1].name, nodes[index // 2].name), attrs=typed))
    return gd.Graph(nodes)


def weights(megabytes):
    random = np.random.default_rng(0)
    return gd.Graph(constant(f"w_{i}", random.random(2_500_000, np.float32)) for i in range(megabytes // 10))


def constant(name, value):
    return gd.Node(name, "Const", attrs={"dtype": DType.float32, "value": Tensor.of(value)})


def timed_save(make, size, path):
    graph = make(size)
    return best_time(lambda: gd.save(graph, path), 1)


def timed_load(path):
    """Seconds, and the growth of the process in bytes."""
    unit = 1 if sys.platform == "darwin" else 1024
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = best_time(lambda: gd.load(path), 1)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * unit


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def scaling(folder):
    jobs = [(chain, count, "nodes", suffix) for suffix in (".pb", ".pbtxt") for count in (100_000, 1_000_000)]
    jobs += [(weights, megabytes, "MB of weights", ".pb") for megabytes in (100, 1000)]
    for make, size, unit, suffix in jobs:
        path = folder / f"scaling{suffix}"
        saving = in_new_process(timed_save, make, size, path)
        loading, memory = in_new_process(timed_load, path)
        print(
            f"{size:9,} {unit:13} {suffix:6} {path.stat().st_size / MEGABYTE:6.0f} MB file   "
            f"save {saving:5.2f} s   load {loading:5.2f} s, {memory / MEGABYTE:5.0f} MB"
        )
        path.unlink()


def main():
    models = {make.__name__: make for make in (training_step, frozen_mobilenet)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--cache", type=Path, metavar="FOLDER")
    parser.add_argument("--model", choices=models)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if options.scaling:
            scaling(folder)
            return
        for name in [options.model] if options.model else models:
            path = folder / f"{name}.pb"
            if not path.exists():
                path.write_bytes(models[name]().as_graph_def().SerializeToString())
            against_protobuf(path, options.repeats)


if __name__ == "__main__":
    main()
