"""TensorFlow's Grappler as a pass, for graphdef to test. It needs TensorFlow. From the root of the checkout:

    graphdef fuzz --pass examples.grappler:optimize --tolerant --keep-going --jobs 2 --save findings
    python examples/grappler.py confirm findings/*

The first hunts for graphs that Grappler gets wrong, and the second runs each of them in TensorFlow itself, before and
after. Grappler aborts on some graphs, so `--jobs` keeps it out of the main process. Any tool can also be tested through
files, though here each start of TensorFlow takes seconds:

    graphdef fuzz --tolerant --command 'python examples/grappler.py optimize {in} {out} {inputs} {outputs} {init}'
"""

import json
import os
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.grappler import tf_optimizer

import graphdef as gd


def to_proto(graph):
    return tf.GraphDef.FromString(gd.dumps(graph, binary=True))


def node_of(tensor):
    return tensor.partition(":")[0]


def tensor_of(name):
    return name if ":" in name else f"{name}:0"


def optimize(graph):
    """The graph after Grappler's default optimisers, with the nodes of its interface kept."""
    with tf.Graph().as_default():
        tf.import_graph_def(to_proto(graph), name="")
        meta = tf.train.export_meta_graph()
    meta.collection_def["train_op"].node_list.value.extend([*map(node_of, graph.outputs.values()), *graph.init])
    for name, tensor in graph.inputs.items():
        feed = meta.signature_def["feeds"].inputs[name]
        feed.name, feed.dtype, feed.tensor_shape.unknown_rank = tensor_of(tensor), graph.dtype_of(tensor).value, True
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.min_graph_nodes = -1  # By default it leaves small graphs alone.
    return gd.loads(tf_optimizer.OptimizeGraph(config, meta).SerializeToString())


def run_in_tensorflow(graph, feeds):
    """The outputs of the graph exactly as it is written, or the error that it gives."""
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    try:
        with tf.Graph().as_default(), tf.Session(config=config) as session:
            tf.import_graph_def(to_proto(graph), name="")
            for name in graph.init:
                session.run(name)
            fetches = [tensor_of(name) if graph.dtype_of(name) else name for name in graph.outputs]
            return session.run(fetches, {tensor_of(name): value for name, value in feeds.items()})
    except (tf.errors.OpError, ValueError, gd.GraphError) as error:
        return f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"


def confirm(folder):
    """Say whether TensorFlow, too, gets other results from the two graphs of a saved finding."""
    notes = json.loads((folder / "case.json").read_text())
    if not (folder / "after.pbtxt").exists():
        return "there is no second graph to run"
    with np.load(folder / "feeds.npz") as saved:
        feeds = dict(saved)
    graphs = (gd.load(folder / name) for name in ("before.pbtxt", "after.pbtxt"))
    interface = {
        "declared_inputs": notes["inputs"],
        "declared_outputs": notes["outputs"],
        "declared_init": notes["init"],
    }
    before, after = (run_in_tensorflow(graph.replace(**interface), feeds) for graph in graphs)
    if isinstance(before, str):
        return f"TensorFlow cannot run the first graph: {before}"
    # Unlike ==, the text of an array tells its type and the sign of a zero, and takes a NaN for a NaN.
    verdict = "NOT confirmed" if repr(before) == repr(after) else "confirmed"
    return " ".join(f"{verdict}: {before!r} became {after!r}".split())


def main(action, *arguments):
    if action == "confirm":
        for folder in arguments:
            print(f"{folder}: {confirm(Path(folder))}")
    else:
        source, target, *names = arguments
        inputs, outputs, init = (text.split(",") if text else [] for text in names)
        gd.save(optimize(gd.load(source).with_io(inputs, outputs, init)), target)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["confirm"], ["optimize"]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
