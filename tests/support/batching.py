"""Comparing a vectorised graph with its original, run once for each row."""

import contextlib
import re
from collections import Counter

import attrs
import numpy as np

import graphdef as gd
from graphdef import passes
from graphdef.ir import Shape
from support.corpus import assert_close, feeds_of, graph_of

BATCH_SIZES = (0, 1, 3)


def op_counts(graph):
    """How many nodes have each op, in the graph and in its functions."""
    nodes = [*graph.node_list, *(node for function in graph.functions.values() for node in function.node_list)]
    return Counter(node.op for node in nodes)


def graph_of_op(op, *inputs, **attributes):
    """A graph of one node "y", and its feeds. An array becomes the placeholder "x<place>", anything else a constant."""
    build = gd.Builder()
    feeds = {f"x{place}": x for place, x in enumerate(inputs) if isinstance(x, np.ndarray | np.generic)}
    for name, x in feeds.items():
        build.placeholder(name, x.dtype, x.shape)
    connected = [f"x{place}" if f"x{place}" in feeds else x for place, x in enumerate(inputs)]
    outputs = build.outputs(build.op(op, *connected, name="y", **attributes))
    return build.graph(list(feeds), outputs), feeds


def vectorized(graph, inputs):
    """The vectorised graph, and the report."""
    fallbacks = []
    return passes.vectorize(graph, inputs, on_fallback=fallbacks.append), fallbacks


def writes_state(graph):
    """Whether `vectorize` must refuse the graph."""
    needed = passes.prune(graph.with_io(init=[]))
    return any(
        re.search(
            "Assign|Apply|^(Resource)?Scatter(?!Nd$|NdNon)|CountUpTo|Table(Insert|Import|Remove)|^InitializeTable"
            "|DestroyResource|^Inplace",
            op,
        )
        for op in op_counts(needed)
    )


def with_vaguer_inputs(graph, unknown):
    """The graph with the "sizes" or the "ranks" of its placeholders unknown. With "nothing", as it is."""
    if unknown == "nothing":
        return graph

    def vague(node):
        dims = graph.placeholder_dims(node)
        return node.with_attrs(shape=Shape(None if unknown == "ranks" or dims is None else [None] * len(dims)))

    return graph.with_nodes(vague(node) for node in graph.node_list if node.op == "Placeholder")


@attrs.frozen
class Trial:
    """A graph, some rows of feeds that differ in the inputs `batched`, and the stacked results of those rows."""

    graph: gd.Graph
    batched: tuple
    rows: list
    results: dict

    @classmethod
    def of(cls, graph, batched, rows):
        runs = [gd.run(graph, row, backend="reference") for row in rows]
        valued = [name for name, value in runs[0].items() if value is not None]
        return cls(graph, tuple(batched), rows, {name: np.stack([run[name] for run in runs]) for name in valued})

    def feeds(self, count):
        stacked = {name: np.stack([np.asarray(row[name]) for row in self.rows])[:count] for name in self.batched}
        return {**self.rows[0], **stacked}

    def assert_matches(self, wide, got, count, *, rtol=1e-5, atol=1e-6, label=""):
        may_guess = count == 0 and any(name.startswith("one_row") for name in wide.functions)
        for name, all_rows in self.results.items():
            if not (may_guess and _has_guessed_sizes(got[name], all_rows)):
                assert_close(got[name], all_rows[:count], rtol=rtol, atol=atol, label=f"{label} {name}, {count} rows")

    def assert_holds_for(self, wide, **tolerances):
        vm = gd.Interpreter(wide, backend="reference")
        for count in (*BATCH_SIZES[:-1], len(self.rows)):
            self.assert_matches(wide, vm.run(self.feeds(count)), count, **tolerances)


def _has_guessed_sizes(empty, full):
    """From a loop over no rows, a size that only running a row could tell comes out as 0, and so does such a rank."""
    if empty.ndim != full.ndim:
        return empty.shape == (0,)
    return len(empty) == 0 and all(size in (0, real) for size, real in zip(empty.shape, full.shape, strict=True))


def assert_equals_rows(graph, batches, shared=None, **tolerances):
    """Vectorise over `batches`, compare with single runs, and give the new graph and its report."""
    count = len(next(iter(batches.values())))
    rows = [{**(shared or {}), **{name: value[i] for name, value in batches.items()}} for i in range(count)]
    wide, fallbacks = vectorized(graph, list(batches))
    Trial.of(graph, batches, rows).assert_holds_for(wide, **tolerances)
    return wide, fallbacks


def trials_of(case):
    """For a corpus case: all its inputs batched, all floats, and each alone."""
    if case["expect"] == "error":
        return
    graph, given = graph_of(case), feeds_of(case)
    floats = tuple(name for name, value in given.items() if value.dtype.kind in "fcV")
    for batched in dict.fromkeys([floats, tuple(given), *((name,) for name in given)]):
        if batched and (trial := trial_of(graph, given, batched)):
            yield trial


def trial_of(graph, feeds, batched):
    """Three rows made from one. They are all the same if changed ones fail, or give results of other shapes."""
    for changes in (np.flip, _halved), (_same, _same):
        with contextlib.suppress(gd.GraphError, ValueError):
            return Trial.of(graph, batched, [feeds, *(_changed(feeds, batched, change) for change in changes)])
    return None


def _changed(feeds, names, change):
    return {**feeds, **{name: np.array(change(feeds[name]), feeds[name].dtype) for name in names}}


def _halved(value):
    return value * value.dtype.type(0.5) if value.dtype.kind in "fcV" else np.roll(value, 1)


def _same(value):
    return value
