"""`optimize` on a deep chain, half of it redundant, against Grappler in the same run.

    python benchmarks/optimizing.py             # 100,000 nodes; needs TensorFlow
    python benchmarks/optimizing.py --scaling   # time and memory at 100,000 and a million nodes

Times are CPU seconds. Each measurement has a process to itself, and starts from the graph as it is loaded.
"""

import argparse
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import graphdef as gd
from graphdef.ir import DType, Shape, Tensor, Versions

CHAINS = ("identities", "mixed")


def chain(kind, count):
    """Real work, by turns with Identity nodes, or with a mixture of things that the optimiser knows to be idle."""
    typed = gd.Node("", "", attrs={"T": DType.float32}).attrs
    indexed = gd.Node("", "", attrs={"T": DType.float32, "Tshape": DType.int32}).attrs
    nodes = [constant("one", 1.0), constant("shape", [4, 8])]
    nodes.append(gd.Node("x", "Placeholder", attrs={"dtype": DType.float32, "shape": Shape([4, 8])}))

    def add(op, *inputs, attrs=typed):
        nodes.append(gd.Node(f"n{len(nodes)}", op, inputs, attrs=attrs))
        return nodes[-1].name

    last = "x"
    while len(nodes) < count:
        if kind == "identities":
            last = add("Identity", add("Sin", last))
        else:
            last = add("Mul", add("Sin", add("Identity", last)), "one")
            last = add("AddV2", add("Tanh", last), add("Tanh", last))
            last = add("Cos", add("Neg", add("Neg", add("Sigmoid", last))))
            last = add("Softsign", add("Reshape", last, "shape", attrs=indexed))
    return gd.Graph(nodes, versions=Versions(175)).with_io(["x"], [last])


def constant(name, value):
    tensor = Tensor.of(value)
    return gd.Node(name, "Const", attrs={"dtype": tensor.dtype, "value": tensor})


def ours(kind, count):
    """Seconds, the nodes left, and the peak memory of the whole process in bytes."""
    graph = chain(kind, count)
    gd.optimize(chain(kind, 20))  # Imports are not timed, here or for Grappler.
    start = time.process_time()
    left = len(gd.optimize(graph).node_list)
    seconds = time.process_time() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, left, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def grappler(kind, count):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf
    from tensorflow.python.grappler import tf_optimizer

    graph = chain(kind, count)
    meta = tf.compat.v1.MetaGraphDef()
    meta.graph_def.ParseFromString(gd.dumps(graph, binary=True))
    meta.collection_def["train_op"].node_list.value.extend(graph.outputs)
    start = time.process_time()
    left = len(tf_optimizer.OptimizeGraph(tf.compat.v1.ConfigProto(), meta).node)
    return time.process_time() - start, left


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def against_grappler(kind, count):
    our_seconds, our_left, _ = in_new_process(ours, kind, count)
    their_seconds, their_left = in_new_process(grappler, kind, count)
    print(
        f"{kind:10} {count:,} nodes   graphdef {our_seconds:5.2f} s, {our_left:,} left   "
        f"Grappler {their_seconds:5.2f} s, {their_left:,} left   ratio {our_seconds / their_seconds:.2f}"
    )


def scaling(kind, count):
    small = in_new_process(ours, kind, count)[0]
    large, _, memory = in_new_process(ours, kind, 10 * count)
    print(
        f"{kind:10} {count:,} nodes {small:5.2f} s   {10 * count:,} nodes {large:5.2f} s, {memory / 1e9:.2f} GB   "
        f"ratio {large / small:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--chain", choices=CHAINS)
    parser.add_argument("--nodes", type=int, default=100_000)
    options = parser.parse_args()
    for kind in [options.chain] if options.chain else CHAINS:
        (scaling if options.scaling else against_grappler)(kind, options.nodes)


if __name__ == "__main__":
    main()
