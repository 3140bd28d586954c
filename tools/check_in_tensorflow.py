"""Run what a pass makes in TensorFlow itself, which must load it and give the same answers.

    python tools/check_in_tensorflow.py                                # optimize, on the corpus programs and traps
    python tools/check_in_tensorflow.py --pass fold_constants --corpus ops --match 'ops:Conv2D/*'
    python tools/check_in_tensorflow.py --generated 1000               # against TensorFlow's answers for the originals
    TF_ENABLE_ONEDNN_OPTS=1 python tools/check_in_tensorflow.py --pass rewrite_for_onednn

A pass is any name in `graphdef.passes`, or `module:function`. Graphs that it leaves as they are do not count.
"""

import argparse
import fnmatch
import pkgutil
import sys
from pathlib import Path

import attrs
from recording import ask_tensorflow, tolerance

import graphdef as gd
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import generate

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support import corpus


@attrs.frozen
class Question:
    """A graph with its feeds, TensorFlow's answers, and the relative and absolute tolerance."""

    name: str
    graph: gd.Graph
    feeds: dict
    answers: list
    bounds: tuple


def corpus_questions(folders, pattern):
    for case in corpus.cases(*folders):
        if case["expect"] != "error" and fnmatch.fnmatchcase(case["name"], pattern):
            answers = dict(zip(case["fetches"], map(corpus.decode_tensor, case["expect"]), strict=True))
            bounds = case["rtol"], case["atol"]
            yield Question(case["name"], corpus.graph_of(case), corpus.feeds_of(case), [*answers.values()], bounds)


def generated_questions(count, seed):
    """Those that draw no random numbers and that TensorFlow can run: it lacks kernels for some types."""
    examples = [generate(Choices.seeded(f"{seed}/{index}")) for index in range(count)]
    jobs = [(example.graph, example.feeds) for example in examples]
    for index, ((graph, feeds), answers) in enumerate(zip(jobs, ask_tensorflow(jobs), strict=True)):
        if isinstance(answers, list) and not any("seed" in graph.attrs_of(node) for node in all_nodes(graph)):
            yield Question(f"generated:{seed}/{index}", graph, feeds, answers, tolerance(graph, answers))


def objection(question, results):
    """What is wrong with TensorFlow's results for the rewritten graph, if anything."""
    if not isinstance(results, list):
        return results or "TensorFlow crashed"
    rtol, atol = question.bounds
    try:
        for name, got, want in zip(question.graph.outputs, results, question.answers, strict=True):
            corpus.assert_close(got, want, rtol=rtol, atol=atol, label=name)
    except AssertionError as error:
        return str(error)
    return None


def check(pass_, questions):
    """Print each failure and a summary, and give the number of failures."""
    pairs = [(question, pass_(question.graph)) for question in questions]
    pairs = [(question, after) for question, after in pairs if after is not question.graph]
    all_results = ask_tensorflow([(after, question.feeds) for question, after in pairs])
    failures = 0
    for (question, _), results in zip(pairs, all_results, strict=True):
        if problem := objection(question, results):
            print(f"FAIL {question.name}: {problem}")
            failures += 1
    print(f"{len(pairs) - failures} of {len(pairs)} changed graphs give the same answers in TensorFlow")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pass", dest="name", default="optimize")
    parser.add_argument("--corpus", nargs="+", default=["programs", "traps"], choices=corpus.RUNNABLE)
    parser.add_argument("--match", default="*", metavar="PATTERN")
    parser.add_argument("--generated", type=int, metavar="COUNT")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pass_ = pkgutil.resolve_name(options.name if ":" in options.name else f"graphdef.passes:{options.name}")
    if options.generated:
        return check(pass_, generated_questions(options.generated, options.seed)) > 0
    return check(pass_, corpus_questions(options.corpus, options.match)) > 0


if __name__ == "__main__":
    sys.exit(main())
