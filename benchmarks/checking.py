"""How many examples `check_pass` tries in a second, beside how many graphs can be generated and run once.

python benchmarks/checking.py [EXAMPLES]
"""

import sys
import time
from contextlib import suppress

import numpy as np

import graphdef as gd
from graphdef import passes, testing
from graphdef.passes.rewriting import Op, Var, rule
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import generate


def change_nothing(graph: gd.Graph) -> gd.Graph:
    """Each example is drawn five times, and nothing is run."""
    return graph


def place_on_cpu(graph: gd.Graph) -> gd.Graph:
    """Each example is changed, so both graphs are run on all its feeds."""
    return graph.with_nodes(node.replace(device="/device:CPU:0") for node in graph.node_list)


def generate_and_run(examples: int) -> None:
    for index in range(examples):
        example = generate(Choices.seeded(str(index)))
        with suppress(gd.GraphError):  # A few graphs in ten thousand fail their own checks.
            gd.run(example.graph, example.feeds, backend="reference")


def check(function, examples: int) -> None:
    report = testing.check_pass(function, examples=examples)
    assert report.status != "wrong", str(report)


def dense_gelu(width: int = 8) -> gd.Graph:
    """A dense layer, and a GELU written out."""
    build, weights = gd.Builder(), np.random.default_rng(0).normal(size=(width + 1, width)).astype(np.float32)
    x = build.op("BiasAdd", build.op("MatMul", build.placeholder("x", "float32", [2, width]), weights[1:]), weights[0])
    build.op("Mul", build.op("Mul", x, 0.5), build.op("AddV2", build.op("Erf", build.op("Mul", x, 0.5**0.5)), 1.0))
    return build.graph()


@rule(Op("Mul", Var("x"), 0.5))
def halve_by_dividing(build, x):
    return build.op("RealDiv", x, 2.0) if build.dtype_of(x).is_floating else None


def mutate_and_check(examples: int) -> None:
    report = testing.check_pass(halve_by_dividing, graphs=[dense_gelu()], examples=examples)
    assert report.status == "held", str(report)


def rate(work, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return arguments[-1] / (time.process_time() - start)


def main(examples: int = 500) -> None:
    check(gd.optimize, 50)  # Imports are no part of the rate.
    floor = rate(generate_and_run, examples)
    print(f"{'generate and run once':<24}{floor:6.0f} a second")
    for function in change_nothing, place_on_cpu, passes.simplify_arithmetic, gd.optimize:
        measured = rate(check, function, examples)
        print(f"{function.__name__:<24}{measured:6.0f} a second, {floor / measured:.1f} times the cost")
    mutate_and_check(50)
    measured = rate(mutate_and_check, examples)
    print(f"{'mutants of an example':<24}{measured:6.0f} a second, {floor / measured:.1f} times the cost")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
