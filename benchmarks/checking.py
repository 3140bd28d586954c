"""How many examples `check_pass` tries in a second, beside how many graphs can be generated and run once.

python benchmarks/checking.py [EXAMPLES]
"""

import sys
import time

import graphdef as gd
from graphdef import passes, testing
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
        gd.run(example.graph, example.feeds, backend="reference")


def check(function, examples: int) -> None:
    report = testing.check_pass(function, examples=examples)
    assert report.ok, str(report)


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


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
