"""Holding inferred facts to what a run really gives."""

import numpy as np

import graphdef as gd
from graphdef.ir import Builder, DType, Shape, make_ref
from graphdef.ir.analysis.order import ancestors
from graphdef.passes.shapes import Symbol


class FactChecker:
    """Watches one run. Each symbol must have one value among the tensors that are computed outside loops."""

    def __init__(self, graph):
        self.graph = graph
        self.shapes = gd.infer_shapes(graph)
        self.checked = 0
        self._bodies = {}
        self._symbols = {}
        self._in_loops = _downstream_of_loops(graph)

    def watch(self, node, outputs):
        self._check(self.shapes, node, outputs, {} if node.name in self._in_loops else self._symbols)

    def watch_function(self, function, node, outputs):
        if function not in self.graph.functions or self.graph.functions[function].is_polymorphic:
            return
        if function not in self._bodies:
            self._bodies[function] = self.shapes.in_function(function)
        self._check(self._bodies[function], node, outputs, {})

    def _check(self, shapes, node, outputs, symbols):
        for port, value in enumerate(outputs):
            if isinstance(value, np.ndarray):
                ref = make_ref(node.name, port)
                assert_fact_holds(shapes[ref], value, symbols, f"{ref} ({node.op})")
                self.checked += 1


def _downstream_of_loops(graph):
    found, pending = set(), [node for node in graph.node_list if node.op.endswith("Enter")]
    while pending:
        node = pending.pop()
        if node.name not in found:
            found.add(node.name)
            pending += graph.consumers[node.name]
    return found


def assert_fact_holds(fact, value, symbols, label):
    """`symbols` holds the values that symbols have had so far."""
    label = f"{label} is {value.dtype}{list(value.shape)}, but was inferred as {fact!r}"
    assert fact.dtype is None or fact.dtype.numpy == value.dtype, label
    if fact.sizes is not None:
        _assert_numbers_fit(fact.sizes, value.shape, symbols, label)
    elif fact.whole is not None:
        assert symbols.setdefault(fact.whole, value.shape) == value.shape, label
    if fact.partial is not None:
        _assert_numbers_fit(fact.partial, value.ravel().tolist(), symbols, label)
    if fact.value is not None and fact.dtype is DType.string:
        assert fact.value.tolist() == value.tolist(), label
    elif fact.value is not None:
        assert fact.value.tobytes() == value.tobytes(), label


def _assert_numbers_fit(claimed, actual, symbols, label):
    assert len(claimed) == len(actual), label
    for size, number in zip(claimed, actual, strict=True):
        if isinstance(size, Symbol):
            assert number >= 0 and number % size.coefficient == 0, label
            assert symbols.setdefault(size.factors, number // size.coefficient) == number // size.coefficient, label
            factors = [symbols.get((factor,)) for factor in size.factors]
            assert None in factors or size.coefficient * np.prod(factors) == number, label
        else:
            assert size in (None, number), label


def assert_sound(graph, feeds, fetches=None):
    """Run the graph, and check every tensor against its fact, and that no node that ran is said to be in conflict."""
    checker = FactChecker(graph)
    for name, value in feeds.items():
        assert_fact_holds(checker.shapes[graph.feed_ref(name)], np.asarray(value), checker._symbols, name)
    gd.Interpreter(graph, backend="reference").run(
        feeds, fetches, watch=checker.watch, watch_functions=checker.watch_function
    )
    needed = ancestors(graph.nodes, [*graph.outputs.values(), *graph.init], fed=set(map(graph.feed_ref, feeds)))
    conflicts = [str(problem) for problem in checker.shapes.conflicts if problem.function or problem.node in needed]
    assert not conflicts
    return checker


def blanked(graph, change):
    """The graph with other shapes on its placeholders. `change` gets a number for each, and its sizes."""
    placeholders = [node for node in graph.node_list if node.op == "Placeholder"]
    dims = map(graph.placeholder_dims, placeholders)
    return graph.with_nodes(
        node.with_attrs(shape=Shape(None if sizes is None else change(number, sizes)))
        for number, (node, sizes) in enumerate(zip(placeholders, dims, strict=True))
    )


def inferred(build):
    return gd.infer_shapes(build.graph())


def add_function(build, name, dtypes, body):
    """Add a function whose `body` takes a builder and the arguments, and gives a list of results."""
    inner = Builder()
    inner.add_functions(build.graph().library.function_list)
    arguments = [inner.placeholder(f"arg{number}", dtype) for number, dtype in enumerate(dtypes)]
    results = {f"out{number}": ref for number, ref in enumerate(body(inner, *arguments))}
    return build.function(name, inner.graph(arguments, results))
