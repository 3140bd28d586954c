"""Each kind of state, named in each way and in each place, stays with its own graph when two are joined."""

import pytest
from support.rewrites import Sketch

import graphdef as gd
from graphdef import passes

KINDS = {  # How to make it, put a number in it, and get that back.
    "resource variable": (
        lambda b, **how: b.VarHandleOp(dtype="float32", shape=[], **how),
        lambda b, state, x: b.AssignVariableOp(state, x),
        lambda b, state: b.ReadVariableOp(state, dtype="float32"),
    ),
    "reference variable": (
        lambda b, **how: b.VariableV2(dtype="float32", shape=[], **how),
        lambda b, state, x: b.Assign(state, x),
        lambda b, state: b.Identity(state),
    ),
    "table": (
        lambda b, **how: b.MutableHashTableV2(
            key_dtype="int32", value_dtype="float32", use_node_name_sharing=True, **how
        ),
        lambda b, state, x: b.LookupTableInsertV2(state, 0, x),
        lambda b, state: b.LookupTableFindV2(state, 0, -1.0),
    ),
    "queue": (
        lambda b, **how: b.FIFOQueueV2(component_types=["float32"], **how),
        lambda b, state, x: b.QueueEnqueueV2(state, [x]),
        lambda b, state: b.QueueDequeueV2(state, component_types=["float32"]),
    ),
}
NAMINGS = {"shared name": {"shared_name": b"w", "name": "state"}, "node name": {"name": "w"}}


def placed(b, x, body, *, in_function):
    if not in_function:
        return body(b, x)
    inner = Sketch()
    result = body(inner, inner.input())
    return b.StatefulPartitionedCall([x], f=b.function("f", inner.graph(["x"], [result])))


def keeping(number, kind, writer, reader):
    """The graph `y = 10 * x + number`, which keeps the number in state. Each side has a naming and a place."""
    make, put, get = KINDS[kind]
    b, handles = Sketch(), {}

    def state(scope, naming):
        if (scope, naming) not in handles:
            handles[scope, naming] = make(scope, **NAMINGS[naming])
        return handles[scope, naming]

    def write(s, x):
        return s.Identity(x, control_inputs=[put(s, state(s, writer[0]), x)])

    def read(s, x):
        return s.AddV2(s.Mul(x, 10.0), get(s, state(s, reader[0])))

    start = placed(b, b.const(number), write, in_function=writer[1])
    return b.graph(["x"], [placed(b, b.input(), read, in_function=reader[1])], [start])


SIDES = [(naming, in_function) for naming in NAMINGS for in_function in (False, True)]


@pytest.mark.parametrize("kind", KINDS)
def test_joined_graphs_keep_their_own_state(kind):
    # A queue without a shared name belongs to one node alone.
    sides = [side for side in SIDES if kind != "queue" or side[0] == "shared name"]
    ways = [(writer, reader) for writer in sides for reader in sides]
    for first, second in [*zip(ways, ways, strict=True), *zip(ways, ways[::-1], strict=True)]:
        joined = passes.join(keeping(2.0, kind, *first), keeping(5.0, kind, *second))
        # The second graph's number goes in first, so that a shared queue shows too.
        joined = joined.with_io(init=joined.init[::-1])
        assert list(gd.run(joined, {"x": 1.0}, backend="reference").values()) == [125], (first, second)


def test_equal_functions_with_a_table_of_their_own_are_not_shared():
    def count_calls(s, x):
        table = s.MutableHashTableV2(key_dtype="int32", value_dtype="float32")
        count = s.AddV2(s.LookupTableFindV2(table, 0, 0.0), 1.0)
        return s.AddV2(x, count, control_inputs=[s.LookupTableInsertV2(table, 0, count)])

    b = Sketch()
    graph = b.graph(["x"], [placed(b, b.placeholder("x", "float32", []), count_calls, in_function=True)])
    assert list(gd.run(passes.join(graph, graph), {"x": 0.0}).values()) == [2]


def test_handles_without_a_shared_name_get_one_since_tensorflow_takes_them_for_one_variable():
    graph = keeping(2.0, "resource variable", *[("node name", False)] * 2)
    other = passes.rename_nodes(graph, {"w": "v"})
    handles = [node for node in passes.join(graph, other).node_list if node.op == "VarHandleOp"]
    assert [node.attrs.get("shared_name") for node in handles] == [None, b"v"]


def test_a_shared_name_that_the_caller_gives_is_refused():
    graph = keeping(2.0, "resource variable", *[("shared name", True)] * 2)
    text = gd.dumps(graph).replace('s: "w"', 'placeholder: "name"')
    with pytest.raises(gd.GraphError, match=r"'state'.*shared name from the caller"):
        passes.join(graph, gd.loads(text).with_io(graph.inputs, graph.outputs))
