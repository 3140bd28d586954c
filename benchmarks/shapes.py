"""Time `infer_shapes` on deep chains, beside a bare walk of the same graph in execution order.

python benchmarks/shapes.py [NODES ...]
"""

import sys
import time

import graphdef as gd
from graphdef.ir import Builder, Node
from graphdef.ir.analysis.order import execution_order


def chain(count: int) -> gd.Graph:
    """Elementwise ops on a batch of unknown size. Like a loaded graph's, its nodes share their attributes."""
    build = Builder()
    last = build.placeholder("x", "float32", [None, 8])
    one = build.const(1.0)
    attrs = build.nodes[build.op("Neg", last)].attrs
    for index in range(count):
        steps = ("Relu", (last,)), ("AddV2", (last, one)), ("Identity", (last,)), ("Mul", (last, last))
        op, inputs = steps[index % len(steps)]
        last = build.add(Node(f"n{index}", op, inputs, attrs=attrs))
    return build.graph(["x"], [last])


def seconds(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def main() -> None:
    gd.infer_shapes(chain(4))  # The first call imports the rules.
    for count in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        graph = chain(count)
        walk, inference = seconds(execution_order, graph.nodes), seconds(gd.infer_shapes, graph)
        print(f"{count:>9,} nodes: {1e6 * inference / count:.1f} us a node, {inference / walk:.1f} times the walk")


if __name__ == "__main__":
    main()
