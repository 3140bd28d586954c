"""How the everyday jobs grow with the graph: CPU seconds on a chain of nodes, and the ratio between two sizes.

Usage: python benchmarks/jobs.py [NODES NODES [JOB ...]]      (default: 100000 1000000, and every job)

`vectorize` gets a chain of calls instead, with one function for every 200 nodes.
"""

import resource
import sys
import time

import graphdef as gd
from graphdef import passes
from graphdef.ir import DType, Node


def chain(length):
    build = gd.Builder()
    build.placeholder("n0", "float32", [1, 4])
    attrs = Node("", "", attrs={"T": DType.float32}).attrs
    for index in range(1, length):
        build.add(Node(f"n{index}", ("Tanh", "Neg")[index % 2], [f"n{index - 1}"], attrs=attrs))
    return build.graph()


JOBS = {
    "check": gd.check,
    "summary": gd.summary,
    "show": gd.show,
    "diff": lambda graph: gd.diff(graph, graph.replace(), ignore_names=True),
    "run": lambda graph: gd.run(graph, {"n0": [[1, 2, 3, 4]]}),
    "extract": lambda graph: passes.extract(graph, ["n5"]),
    "bypass_nodes": lambda graph: passes.bypass_nodes(graph, lambda node: node.op == "Neg"),
    "rename_scope": lambda graph: passes.rename_scope(graph, "", "model"),
    "set_batch_size": lambda graph: passes.set_batch_size(graph, 8),
    "sort_nodes": passes.sort_nodes,
}


def calls(count):
    """A chain of calls, each of a function of its own."""
    build = gd.Builder()
    x = build.placeholder("x", "float32", [4])
    for index in range(count):
        body = gd.Builder()
        body.op("Tanh", body.op("AddV2", body.placeholder("a", "float32"), float(index)))
        x = build.op("PartitionedCall", [x], f=build.function(f"f{index}", body.graph()))
    return build.graph()


def seconds(job, graph):
    fresh = graph.replace()  # Without what an earlier job derived.
    start = time.process_time()
    job(fresh)
    return time.process_time() - start


def main(small=100_000, large=1_000_000, *names):
    small, large, names = int(small), int(large), names or [*JOBS, "vectorize"]
    times = []
    for length in small, large:
        graph = chain(length)
        times.append({name: seconds(JOBS[name], graph) for name in names if name in JOBS})
        del graph
        if "vectorize" in names:
            times[-1]["vectorize"] = seconds(lambda graph: passes.vectorize(graph, ["x"]), calls(length // 200))
    print(f"{'nodes':16}{small:>10,}{large:>12,}   ratio")
    for name in names:
        print(f"{name:16}{times[0][name]:8.2f} s{times[1][name]:10.2f} s{times[1][name] / times[0][name]:8.1f}")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
