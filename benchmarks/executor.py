"""The interpreter's own overhead, as ratios to the same NumPy calls made by hand.

Usage: python benchmarks/executor.py
"""

import timeit

import numpy as np

import graphdef as gd

X = np.ones(8, np.float32)


def best_time(work):
    return min(timeit.repeat(work, number=1, repeat=7))


def chain(length):
    build = gd.Builder()
    y = x = build.placeholder("x", "float32", [8])
    for _ in range(length):
        y = build.op("AddV2", y, x)
    return build.graph()


def chain_by_hand(length):
    y = X
    for _ in range(length):
        y = np.add(y, X)


def list_filling_loop():
    """Sets each of the `n` items of a tensor list."""
    build, functions = gd.Builder(), {}
    for name in ("cond", "body"):
        inner = gd.Builder()
        arguments = [inner.placeholder(key, dtype) for key, dtype in (("i", "int32"), ("n", "int32"), ("a", "variant"))]
        i, n, items = arguments
        if name == "cond":
            results = [inner.op("Less", i, n)]
        else:
            results = [inner.op("AddV2", i, 1), inner.op("Identity", n), inner.op("TensorListSetItem", items, i, X)]
        functions[name] = build.function(name, inner.graph(arguments, results))
    n = build.placeholder("n", "int32", [])
    build.op("While", [0, n, build.op("TensorListReserve", -1, n, element_dtype="float32")], **functions)
    return build.graph()


def main():
    length = 20_000
    graph, by_hand = chain(length), best_time(lambda: chain_by_hand(length))
    interpreter = gd.Interpreter(graph, backend="reference")
    warm = best_time(lambda: interpreter.run({"x": X}))
    cold = best_time(lambda: gd.run(graph, {"x": X}, backend="reference"))
    print(f"a node: {warm / length * 1e6:.2f} us, {warm / by_hand:.1f}x a bare NumPy call")
    print(f"planning and running a node: {cold / length * 1e6:.1f} us, {cold / by_hand:.0f}x")

    loop = gd.Interpreter(list_filling_loop(), backend="reference")
    short, long = (best_time(lambda n=n: loop.run({"n": n})) / n for n in (500, 50_000))
    print(f"setting a list item in a loop: {short * 1e6:.0f} us, and {long / short:.2f}x that in a list 100x as long")


if __name__ == "__main__":
    main()
