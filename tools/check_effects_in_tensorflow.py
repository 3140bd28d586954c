"""Run generated graphs with control flow and state in TensorFlow, before and after a pass.

    python tools/check_effects_in_tensorflow.py 2000
    python tools/check_effects_in_tensorflow.py 300 --pass fold_branches --seed 1

Each graph runs twice on each of two sets of feeds, and its outputs, variables and failed checks are compared. That is
done with control flow lowered, and again with calls inlined too. What `graphdef.testing` expects TensorFlow to give for
the first graph is held against the same answers.
"""

import argparse
import itertools
import pkgutil
import sys
from pathlib import Path

import numpy as np
from recording import ask_tensorflow, run_in_session, session_config, session_of, tolerance

import graphdef as gd
from graphdef.interp.errors import CheckFailedError
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir import DType
from graphdef.ir.analysis.lowering import lowering_may_show, needed_nodes
from graphdef.ir.ops.traits import CALLS, PRODUCTS
from graphdef.passes import rename_nodes
from graphdef.testing.feeds.values import all_nodes
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.examples import generate
from graphdef.testing.generator.moves import all_moves
from graphdef.testing.readings.dataflow import Schedule
from graphdef.testing.readings.lowering import lowered

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support import corpus

FAMILIES = ("functions", "branches", "state", "lowering")
CHECK_FAILS, OTHER_ERROR = "a check fails", "an error"
BATCH = 100


def changed_examples(pass_, seed):
    """Each (name, graph, what the pass makes of it, sets of feeds). None draws random numbers."""
    focus = [move.name for move in all_moves() if move.name.split(".")[-2] in FAMILIES]
    for index in itertools.count():
        example = generate(Choices.seeded(f"{seed}/{index}"), focus=focus)
        graph = example.graph
        has_state = any(map(graph.library.is_stateful, needed_nodes(graph)))
        is_random = any("seed" in graph.attrs_of(node) for node in all_nodes(graph))
        if has_state and lowering_may_show(graph) and not is_random and (after := pass_(graph)) is not graph:
            yield f"{seed}/{index}", graph, after, [example.feeds, {k: moved(x) for k, x in example.feeds.items()}]


def moved(value):
    """A feed that takes the other branch, or breaks a bound."""
    return ~value if value.dtype == bool else value + value.dtype.type(2) if value.dtype.kind == "f" else value


def is_computed_alike(graph):
    """TensorFlow flushes subnormal numbers to zero, and sums a float16 product in float16. Our kernels do neither."""
    for node in all_nodes(graph):
        if node.op in PRODUCTS and node.attrs.get("T") is DType.float16:
            return False
        x = node.attrs["value"].array if node.op == "Const" else np.zeros(())
        if x.dtype.kind == "f" and ((x != 0) & (np.abs(x) < np.finfo(x.dtype).tiny)).any():
            return False
    return True


def with_variables_as_outputs(graph):
    build = gd.Builder(graph)
    nodes = [node for node in graph.node_list if node.op in ("VarHandleOp", "VariableV2")]
    nodes.sort(key=lambda node: node.attrs.get("shared_name") or node.name.encode())  # As `Interpreter.variables` does.
    reads = [
        build.op("ReadVariableOp", n.name, dtype=n.attrs["dtype"]) if n.op == "VarHandleOp" else n.name for n in nodes
    ]
    return build.graph([], reads, graph.init)


def shielded(graph):
    """The graph, out of reach of two faults of TensorFlow's own.

    Grappler optimises the function of a PartitionedCall even where the session says not to, and may lose a control edge
    there. And an inlined node `f` of `call` takes the place of a node that is named `call/f`.
    """
    config = session_config().SerializeToString()

    def unoptimised(scope):
        return [node.with_attrs(config_proto=config) if node.op in CALLS else node for node in scope.node_list]

    functions = [function.replace(node_list=unoptimised(function)) for function in graph.library.function_list]
    graph = graph.with_functions(functions).with_nodes(unoptimised(graph))
    return rename_nodes(graph, {name: name.replace("/", ".") for name in graph.nodes if "/" in name})


def tensorflow_story(written, many_feeds, inline_calls):
    """For each set of feeds: the outputs of two runs and then the variables, or how a run fails."""
    import tensorflow as tf

    graph = shielded(written)
    names = dict(zip(written.inputs, graph.inputs, strict=True))
    many_feeds = [{names[name]: value for name, value in feeds.items()} for feeds in many_feeds]
    story, state = [], with_variables_as_outputs(graph)
    with session_of(state, inline_calls=inline_calls) as session:
        for feeds in many_feeds:
            for name in graph.init:
                session.run(name)
            try:
                outputs = [value for _ in range(2) for value in run_in_session(session, graph, feeds)]
                story.append(outputs + (run_in_session(session, state, {}) if state.outputs else []))
            except tf.errors.OpError as error:
                is_check = "assertion failed" in error.message or "Tensor had" in error.message
                story.append(CHECK_FAILS if is_check else f"{OTHER_ERROR}: {' '.join(error.message.split()):.300}")
    return story


def expected_story(graph, many_feeds, inline_calls):
    story = []
    for feeds in many_feeds:
        interpreter = Schedule().imposed_on(PlainInterpreter(lowered(graph, inline_calls=inline_calls)))
        try:
            outputs = [np.asarray(value) for _ in range(2) for value in interpreter.run(feeds).values()]
            story.append(outputs + list(interpreter.variables().values()))
        except gd.GraphError as error:
            story.append(CHECK_FAILS if isinstance(error, CheckFailedError) else f"{OTHER_ERROR}: {error}")
    return story


def difference(graph, wanted, got):
    """How two outcomes differ, if they do. An error that is not a check's may go away."""
    if isinstance(wanted, str) or isinstance(got, str):
        if isinstance(wanted, str) and (wanted != CHECK_FAILS or isinstance(got, str)):
            return None
        return got if isinstance(got, str) else "a check no longer fails"
    rtol, atol = tolerance(graph, wanted)
    try:
        for index, (one, other) in enumerate(zip(wanted, got, strict=True)):
            if one.dtype != object or one.shape or one.item() is not None:
                corpus.assert_close(other, one, rtol=rtol, atol=atol, label=f"value {index}")
    except AssertionError as error:
        return " ".join(str(error).split())
    return None


def objections(graph, many_feeds, before, after):
    """`before` and `after` are TensorFlow's stories, without and with inlining."""
    for inline_calls, how in enumerate(("lowered", "inlined")):
        if not isinstance(after[inline_calls], list):
            yield f"{how}: {after[inline_calls] or 'TensorFlow crashed'}"
            continue
        expected = expected_story(graph, many_feeds, inline_calls)
        for whole, old, new, ours in zip(before[0], before[inline_calls], after[inline_calls], expected, strict=True):
            if is_computed_alike(graph) and (problem := difference(graph, old, ours)):
                yield f"{how}, the first graph is not run here as TensorFlow runs it: {problem}"
            # Where inlining changes the first graph's own results, a pass keeps those of the calls run whole.
            is_settled = not (difference(graph, whole, old) or difference(graph, old, whole))
            if is_settled and (problem := difference(graph, old, new)):
                yield f"{how}: {problem}"


def check(examples, count):
    """Print each failure and a summary, and give the number of failures."""
    checked = failures = refused = 0
    while checked < count and (batch := list(itertools.islice(examples, min(BATCH, count - checked)))):
        jobs = [(graph, feeds, inline) for _, *pair, feeds in batch for graph in pair for inline in (False, True)]
        stories = iter(ask_tensorflow(jobs, tensorflow_story))
        had_checked = checked
        for name, graph, _, many_feeds in batch:
            before, after = ([next(stories), next(stories)] for _ in range(2))
            if not all(isinstance(story, list) for story in before) or isinstance(before[0][0], str):
                refused += 1  # TensorFlow lacks kernels for some types.
                continue
            checked += 1
            if problem := next(objections(graph, many_feeds, before, after), None):
                print(f"FAIL {name}: {problem}", flush=True)
                failures += 1
        if checked == had_checked and len(batch) == BATCH:
            sys.exit(f"TensorFlow ran none of {BATCH} graphs. Of the last it said: {before[0]}")
        print(f"{checked} checked, {failures} failed", file=sys.stderr, flush=True)
    print(f"{checked - failures} of {checked} changed graphs do the same in TensorFlow, which refused {refused} more")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("--pass", dest="name", default="optimize", help="a name in graphdef.passes, or module:function")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pass_ = pkgutil.resolve_name(options.name if ":" in options.name else f"graphdef.passes:{options.name}")
    return check(changed_examples(pass_, options.seed), options.count) > 0


if __name__ == "__main__":
    sys.exit(main())
