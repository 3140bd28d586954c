"""Small graphs with functions, loops and state."""

import numpy as np

import graphdef as gd
from graphdef.ir import FunctionRef, Node


def function(build, name, dtypes, compute):
    """Add a function whose results are `compute(builder, *arguments)`."""
    body = gd.Builder()
    arguments = [body.placeholder(f"a{index}", dtype) for index, dtype in enumerate(dtypes)]
    return build.function(name, body.graph(arguments, compute(body, *arguments)))


def custom(build, op, *inputs, name, **attributes):
    """Add a node of an op that has no signature."""
    return build.add(Node(name, op, inputs, attrs=attributes))


def counter_loop(*, frames):
    """`y` counts up to the fed `n`, in a While or in an Enter/Exit frame."""
    build = gd.Builder()
    n = build.placeholder("n", "int32", [])
    if not frames:
        cond = function(build, "cond", ["int32"] * 2, lambda b, i, n: [b.op("Less", i, n)])
        body = function(build, "body", ["int32"] * 2, lambda b, i, n: [b.op("AddV2", i, 1), b.op("Identity", n)])
        return build.graph(outputs=[build.op("While", [0, n], cond=cond, body=body, name="y")])
    start = build.op("Enter", 0, frame_name="loop")
    limit, one = (build.op("Enter", value, frame_name="loop", is_constant=True) for value in (n, 1))
    i = build.op("Merge", [start, start], name="i")
    done, going = build.outputs(build.op("Switch", i, build.op("LoopCond", build.op("Less", i, limit))))
    following = build.op("NextIteration", build.op("AddV2", going, one, name="next"))
    build.add(build.nodes[i].replace(inputs=(start, following)))
    return build.graph(outputs=[build.op("Exit", done, name="y")])


def recursive_sum():
    """`y` is 1 + 2 + ... + `n`, from a function that calls itself."""
    build = gd.Builder()
    types = {"Tout": ["int32"]}

    def recur(b, n):
        return [b.op("AddV2", n, b.op("PartitionedCall", [b.op("Sub", n, 1)], f=FunctionRef("total"), **types))]

    branches = {
        "then_branch": function(build, "recur", ["int32"], recur),
        "else_branch": function(build, "stop", ["int32"], lambda b, n: [b.const(0)]),
    }
    function(build, "total", ["int32"], lambda b, n: [b.op("If", n, [n], **branches, **types)])
    return build.graph(outputs=[build.op("total", build.placeholder("n", "int32", []), name="y")])


def accumulator(*, is_resource=True):
    """`y` is the sum of every `x` so far, which a variable named "total" holds."""
    build = gd.Builder()
    x, start = build.placeholder("x", "float32", [2]), np.zeros(2, np.float32)
    if is_resource:
        total = build.op("VarHandleOp", dtype="float32", shape=[2], shared_name="total", name="handle")
        init = build.op("AssignVariableOp", total, start)
        build.op("AssignVariableOp", total, x, name="set")
        added = build.op("AssignAddVariableOp", total, x)
        build.op("ReadVariableOp", total, dtype="float32", control_inputs=[added], name="y")
    else:
        total = build.op("VariableV2", dtype="float32", shape=[2], name="total")
        init = build.op("Assign", total, start)
        build.op("Assign", total, x, name="set")
        build.op("AssignAdd", total, x, name="y")
    return build.graph(["x"], ["y"], [init])
