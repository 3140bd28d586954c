"""Run the vectorised corpus and the swapped pipelines in TensorFlow, and compare with running row by row.

python tools/check_vectorized.py [PATTERN] [--per-group N] [--unknown sizes|ranks] [--rows 0 1 3]

PATTERN is a regular expression for names such as "ops:Conv2D" or "programs:keras".
"""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from recording import ask_tensorflow
from support.batching import BATCH_SIZES, trials_of, with_vaguer_inputs, writes_state
from support.corpus import RUNNABLE, assert_close, decode_tensor, feeds_of, graph_of, grouped

from graphdef import passes


def chosen_cases(pattern, per_group):
    for group in grouped(*RUNNABLE).values():
        runnable = [case for case in group if case["expect"] != "error" and re.search(pattern, case["name"])]
        # These were recorded with oneDNN's kernels, which take more than the plain ones.
        runnable = [case for case in runnable if "with_onednn" not in case["name"]]
        # TensorFlow's Python importer cannot read a polymorphic function.
        runnable = [case for case in runnable if not any(f.is_polymorphic for f in graph_of(case).functions.values())]
        yield from runnable[:: max(1, len(runnable) // (per_group or len(group)))]


def vectorized_checks(case, unknown, batch_sizes):
    """For each run: a label, a graph, its feeds, and a function that checks the results."""
    for trial in () if writes_state(graph_of(case)) else trials_of(case):
        wide = passes.vectorize(with_vaguer_inputs(trial.graph, unknown), trial.batched)
        for count in batch_sizes:

            def check(got, trial=trial, wide=wide, count=count):
                trial.assert_matches(wide, got, count, rtol=case["rtol"], atol=case["atol"])

            yield f"{case['name']}, {count} rows of {', '.join(trial.batched)}", wide, trial.feeds(count), check


def swapped_checks(case):
    def check(got):
        for name, spec in zip(case["fetches"], case["expect"], strict=True):
            assert_close(got[name], decode_tensor(spec), rtol=case["rtol"], atol=case["atol"], label=name)

    graph = graph_of(case)
    if (swapped := passes.vectorize_maps(graph)) is not graph:
        yield f"{case['name']}, swapped", swapped, feeds_of(case), check


def disagreement(graph, answer, check):
    if not isinstance(answer, list):
        return answer or "TensorFlow crashed"
    try:
        check(dict(zip(graph.outputs, answer, strict=True)))
    except AssertionError as error:
        return str(error)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--per-group", type=int, metavar="N", help="take about N cases of each op or kind of program")
    parser.add_argument("--unknown", choices=["nothing", "sizes", "ranks"], default="nothing")
    parser.add_argument("--rows", type=int, nargs="+", choices=range(4), default=BATCH_SIZES)
    args = parser.parse_args()
    checks = []
    for case in chosen_cases(args.pattern, args.per_group):
        checks += [*vectorized_checks(case, args.unknown, args.rows), *swapped_checks(case)]
    answers = ask_tensorflow([(graph, feeds) for _, graph, feeds, _ in checks])
    failures = 0
    for (label, graph, _, check), answer in zip(checks, answers, strict=True):
        if problem := disagreement(graph, answer, check):
            failures += 1
            print(f"{label}: {problem}")
    print(f"{len(checks) - failures} of {len(checks)} runs agree")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
