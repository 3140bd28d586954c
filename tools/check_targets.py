"""Hold `check --for` and `convert --for` against the real program. What passes the check must give our answers there.

    python tools/check_targets.py opencv model.pb ...           # needs opencv-python-headless 4
    python tools/check_targets.py opencv --generated 1000       # random networks
    python tools/check_targets.py tf1.15 --python PATH --corpus programs ops

`--python` is an interpreter that has the program. Each graph is tried as it stands, lowered, and optimised and lowered.
"""

import argparse
import contextlib
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from random_networks import random_network
from run_in_target import as_array, plain

import graphdef as gd
from graphdef.ir.ops.traits import NOT_UNIQUE, RANDOM_OPS
from graphdef.ir.refs import split_ref
from graphdef.targets import lower
from graphdef.targets.opencv.layouts import is_transposed

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support import corpus

TOLERANCE = 1e-3  # As a share of the largest element of a result.


class Program:
    def __init__(self, target, python):
        self.command, self.process = [python, str(Path(__file__).with_name("run_in_target.py")), target], None
        self.target = target

    def run(self, graph, feeds):
        """Its results, or its error message."""
        feeds = {graph.feed_ref(name): value for name, value in feeds.items()}
        fetches = [graph.fetch_ref(name) for name in graph.outputs]
        if self.target == "opencv":
            feeds = {
                ref: x.transpose(0, 3, 1, 2) if is_transposed(graph, ref, x.ndim) else x for ref, x in feeds.items()
            }
            names = fetches
        else:
            feeds = {"{}:{}".format(*split_ref(ref)): x for ref, x in feeds.items()}
            names = ["{}:{}".format(*split_ref(ref)) if graph.dtype_of(ref) else ref for ref in fetches]
        results = self._ask((gd.dumps(graph, binary=True), {k: plain(x) for k, x in feeds.items()}, names, graph.init))
        if isinstance(results, str):
            return results
        results = [result and as_array(*result) for result in results]
        if self.target == "opencv":
            pairs = zip(fetches, results, strict=True)
            results = [y.transpose(0, 2, 3, 1) if is_transposed(graph, ref, y.ndim) else y for ref, y in pairs]
        return results

    def _ask(self, job):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = self.process or subprocess.Popen(self.command, **pipes)
        try:
            pickle.dump(job, self.process.stdin, 4)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            self.process = None
            return "it crashed"


def objection(results, answers):
    if isinstance(results, str):
        return results
    for got, (name, want) in zip(results, answers.items(), strict=True):
        if want is None:
            continue
        if want.ndim == 1 and want.dtype.kind == "i" and got.dtype.kind == "f":
            got = got.reshape(-1)  # OpenCV has neither vectors nor integers.
        if got.shape != want.shape:
            return f"{name} has the shape {got.shape}, not {want.shape}"
        if want.dtype.kind in "fc":
            share = 2e-2 if want.dtype.itemsize == 2 else TOLERANCE
            bound = share * np.abs(want[np.isfinite(want)]).max(initial=1e-3)
            if not np.allclose(got, want, rtol=0, atol=bound, equal_nan=True):
                return f"{name} is off by {np.abs(got - want).max():.3g}, where {bound:.3g} is allowed"
        elif not np.array_equal(got, want):
            return f"{name} differs"
    return None


def made_up_feeds(graph, random):
    """An unknown size is 2 for the batch, 1 for the channels of an image, and 12 for any other."""
    facts, feeds = gd.infer_shapes(graph), {}
    for name, ref in graph.inputs.items():
        shape = [size or {0: 2, 3: 1}.get(axis, 12) for axis, size in enumerate(facts[ref].shape or ())]
        feeds[name] = random.uniform(-1, 1, shape).astype(facts[ref].dtype.numpy)
    return feeds


def questions(options):
    for path in options.models:
        yield path, gd.load(path), None
    for case in corpus.cases(*options.corpus)[:: options.every]:
        if case["expect"] != "error":
            graph = corpus.graph_of(case)
            ops = {node.op for part in (graph, *graph.functions.values()) for node in part.node_list}
            feeds = corpus.feeds_of(case)
            is_ordinary = all(x.size and (x.dtype.kind not in "fc" or np.isfinite(x).all()) for x in feeds.values())
            if is_ordinary and not ops & (NOT_UNIQUE | RANDOM_OPS) and "bfloat16" not in case["graph"].lower():
                yield case["name"], graph, feeds
    for seed in range(options.seed, options.seed + options.generated):
        yield f"generated:{seed}", random_network(seed), None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=["opencv", "tf1.15"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--corpus", nargs="+", default=[], choices=corpus.RUNNABLE)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case of the corpus")
    parser.add_argument("--generated", type=int, default=0, metavar="COUNT")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="say why a lowered graph is refused")
    options = parser.parse_intermixed_args()
    program, tally = Program(options.target, options.python), Counter()
    for name, graph, given in questions(options):
        forms = {"as it stands": graph, "lowered": lower(graph, options.target, strict=False)}
        forms["optimised"] = lower(gd.optimize(graph), options.target, strict=False)
        for form, candidate in forms.items():
            if problems := gd.check(candidate, target=options.target):
                tally[form, "refused"] += 1
                if options.verbose and form == "lowered":
                    print(f"refused {name}: {problems[0]}")
                continue
            feeds = made_up_feeds(candidate, np.random.default_rng(0)) if given is None else given
            outcome = "unchecked"
            with contextlib.suppress(gd.GraphError):
                answers = gd.run(graph, feeds, backend="reference")
                fault = objection(program.run(candidate, feeds), answers)
                outcome = "wrong" if fault else "right"
                if fault:
                    print(f"FAIL {name}, {form}: {fault}", flush=True)
            tally[form, outcome] += 1
    for (form, outcome), count in sorted(tally.items()):
        print(f"{form}: {count} {outcome}")
    return any(outcome == "wrong" for _, outcome in tally)


if __name__ == "__main__":
    sys.exit(main())
