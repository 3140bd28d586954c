"""TensorFlow's Grappler as a pass, for graphdef to test. It needs TensorFlow. From the root of the checkout:

    graphdef fuzz --pass examples.grappler:optimize --tolerant --worker --keep-going --seconds 600 --save findings \\
        --known examples/known.txt
    python examples/grappler.py confirm findings/*

The first hunts for graphs that Grappler gets wrong, and the second runs each of them in TensorFlow itself, before and
after. Grappler aborts on some graphs, so `--worker` keeps it out of the main process. Any tool can also be tested
through files, though here each start of TensorFlow takes seconds:

    graphdef fuzz --tolerant --command 'python examples/grappler.py optimize {in} {out} {inputs} {outputs} {init}'
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

import graphdef as gd

sys.path.append(str(Path(__file__).parents[1]))  # For when it is run as a script.
from examples.runtimes import node_of, run_session, start_session, tensor_of, tf, to_proto


def optimize(graph):
    """The graph after Grappler's default optimisers, with the nodes of its interface kept."""
    from tensorflow.python.grappler import tf_optimizer

    with tf.Graph().as_default():
        tf.import_graph_def(to_proto(graph), name="")
        meta = tf.compat.v1.train.export_meta_graph()
    meta.collection_def["train_op"].node_list.value.extend([*map(node_of, graph.outputs.values()), *graph.init])
    for name, tensor in graph.inputs.items():
        feed = meta.signature_def["feeds"].inputs[name]
        feed.name, feed.dtype, feed.tensor_shape.unknown_rank = tensor_of(tensor), graph.dtype_of(tensor).value, True
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.min_graph_nodes = -1  # By default it leaves small graphs alone.
    return gd.loads(tf_optimizer.OptimizeGraph(config, meta).SerializeToString())


def run_in_tensorflow(graph, feeds):
    """The outputs and the variables after each of two runs, or the error that the graph gives."""
    found = {}
    try:
        with start_session(graph) as session:
            readers = variable_readers(session.graph)
            for run, init in ("first", graph.init), ("second", []):
                values = run_session(session, graph.with_io(init=init), feeds) | read_variables(session, readers)
                found |= {f"{name} after the {run} run": value for name, value in values.items()}
    except (tf.errors.OpError, NotImplementedError, gd.GraphError) as error:
        return {"the run": f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"}
    return found


def variable_readers(graph):
    readers = {}
    for op in graph.get_operations():
        if op.type in ("VarHandleOp", "Variable", "VariableV2"):
            value = op.outputs[0]
            if value.dtype == tf.resource:
                value = tf.raw_ops.ReadVariableOp(resource=value, dtype=op.get_attr("dtype"))
            readers[f"variable {op.get_attr('shared_name').decode() or op.name}"] = value
    return readers


def read_variables(session, readers):
    values = dict.fromkeys(readers)
    for name, reader in readers.items():
        with suppress(tf.errors.FailedPreconditionError):  # It has no value yet.
            values[name] = session.run(reader)
    return values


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
    if "the run" in before and "the run" in after:
        return f"TensorFlow can run neither graph: {before['the run']}"
    # Unlike ==, the text of an array tells its type and the sign of a zero, and takes a NaN for a NaN.
    with np.printoptions(floatmode="unique", threshold=sys.maxsize):
        for name in ["the run"] if "the run" in before | after else before:
            if repr(before.get(name)) != repr(after.get(name)):
                return " ".join(f"confirmed: {name} was {before.get(name)!r} and is {after.get(name)!r}".split())
    return "NOT confirmed: both graphs give the same outputs and variables"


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
