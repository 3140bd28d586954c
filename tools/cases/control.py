"""Calls, branches and loops of both kinds."""

import itertools

import numpy as np
from cases._scripts import Script, numbers, traced
from recording import Case, op

import graphdef as gd
from graphdef.ir.bodies import STRAY_EFFECTS


def function(build, name, dtypes, compute):
    body = gd.Builder()
    arguments = [body.placeholder(f"a{index}", dtype) for index, dtype in enumerate(dtypes)]
    return build.function(name, body.graph(arguments, compute(body, *arguments)))


def branches():
    predicates = [np.int32(0), np.float32("nan"), np.float32([0]), np.zeros(0, bool), np.array(b"", object)]
    for predicate in [*predicates, np.array(b"0", object), np.True_]:
        yield op("ToBool", predicate)
    selections = [*(("If", x) for x in predicates), ("_If", True), *(("Case", x) for x in (-1, 0, 2, [0]))]
    for kind, selector in selections:
        build = gd.Builder()
        neg, square = (function(build, f"f{n}", ["float32"], lambda b, x, n=n: [b.op(n, x)]) for n in ("Neg", "Square"))
        callees = {"branches": [neg, square]} if kind == "Case" else {"then_branch": neg, "else_branch": square}
        yield Case(kind, build.graph([], [build.op(kind, selector, [numbers(2)], **callees)]))


def loops():
    for bounds in [(0, 5, 2), (5, 0, -2), (3, 3, 0), (0, 5, -1), (0, 5, 0)]:
        build = gd.Builder()
        body = function(build, "f", ["int32"] * 2, lambda b, i, x: [b.op("AddV2", b.op("Mul", x, 10), i)])
        yield Case("For", build.graph([], [build.op("For", *bounds, [1], body=body)]))
    for kind in ("While", "_While"):
        build = gd.Builder()
        nonempty = function(build, "c", ["float32"], lambda b, x: [x])
        tail = function(build, "f", ["float32"], lambda b, x: [b.op("Slice", x, [1], [-1])])
        yield Case(kind, build.graph([], [build.op(kind, [numbers(3)], cond=nonempty, body=tail)]))
    for rows, other, shape in [(3, 3, [2]), (3, 3, None), (0, 0, [2]), (3, 2, [2]), (3, 3, [5])]:
        build = gd.Builder()
        f = function(build, "f", ["float32"] * 3, lambda b, x, y, z: [b.op("AddV2", b.op("Mul", x, y), z)])
        inputs = [numbers(rows, 2), numbers(other)], [numbers(2, seed=1)]
        mapped = build.op("MapDefun", *inputs, f=f, output_types=["float32"], output_shapes=[shape])
        yield Case("MapDefun", build.graph([], [mapped]))


def stray_effects():
    """A stateful node that nothing in its function needs."""
    for kind, lowered in [("f", False), ("StatefulPartitionedCall", False), ("If", False), ("If", True)]:
        body, script = gd.Builder(), Script()
        handle = body.placeholder("v", "resource")
        outputs = {"y": body.const(0), STRAY_EFFECTS: body.op("AssignAddVariableOp", handle, 1)}
        f = script.build.function("f", body.graph([handle], outputs))
        variable = script.variable(np.int32(0), is_resource=True)
        if kind == "If":
            script.If(True, [variable], then_branch=f, else_branch=f, _lower_using_switch_merge=lowered)
        else:
            getattr(script, kind)(variable, **({} if kind == "f" else {"f": f}))
        yield script.case("stray_effects", script.read(variable, "int32"))


def deadness():
    for taken, port in itertools.product((False, True), (0, 1)):
        build = gd.Builder()
        side = build.op("Identity", build.outputs(build.op("Switch", 1.0, taken))[port])
        waiting = build.const(2.0, control_inputs=[build.op("NoOp", control_inputs=[side])])
        yield Case("Switch", build.graph([], [waiting]))
        yield Case(
            "ControlTrigger",
            build.graph([], [build.const(3, control_inputs=[build.op("ControlTrigger", control_inputs=[side])])]),
        )
        yield Case(
            "Merge", build.graph([], build.outputs(build.op("Merge", [build.const(4.0)], control_inputs=[side])))
        )
    for taken in (False, True):
        build = gd.Builder()
        skipped, pivot = build.outputs(build.op("Switch", 1.0, taken))
        unfed = build.op("Placeholder", dtype="float32", control_inputs=[build.op("Identity", pivot)])
        yield Case("Placeholder", build.graph([], [build.op("Merge", [skipped, unfed])]))
    for index in (-1, 1, 3):
        build = gd.Builder()
        sides = build.outputs(build.op("_SwitchN", 2.0, index, num_outs=3))
        yield Case("_SwitchN", build.graph([], build.outputs(build.op("Merge", sides))))
    yield op("Switch", np.float32(1), np.array([True]), ports=[1])


def nested_loops(tf):
    def outer(i, total):
        inner = tf.while_loop(lambda j, _: j < i, lambda j, x: (j + 1, x * 0.9 + weight), (0, total))[1]
        return i + 1, tf.cond(i % 2 > 0, lambda: tf.sin(inner), lambda: inner * weight)

    weight = tf.constant([0.5, 1.5])
    total = tf.while_loop(lambda i, _: i < 4, outer, (0, tf.ones(2)))[1]
    return total, tf.gradients(total, weight)


def scan_gradient(tf):
    rows = tf.constant(numbers(4, 2))
    states = tf.scan(lambda state, row: tf.tanh(state * 0.1) * row, rows)
    return states, tf.gradients(states, rows)


def reference_loop(tf):
    counter = tf.compat.v1.Variable(0, use_resource=False)
    tf.compat.v1.add_to_collection("init", counter.initializer)
    build, raw = tf.compat.v1.get_default_graph(), tf.raw_ops
    entered = raw.RefEnter(data=counter._ref(), frame_name="loop")
    three = raw.Enter(data=3, frame_name="loop", is_constant=True)
    merged = raw.RefMerge(inputs=[entered, entered]).output
    done, going = raw.RefSwitch(data=merged, pred=raw.LoopCond(input=merged < three))
    with build.control_dependencies([tf.identity(going)]):
        step = tf.constant(1)
    merged.op._update_input(1, raw.RefNextIteration(data=raw.AssignAdd(ref=going, value=step)))
    return tf.identity(raw.RefExit(data=done))


def cases():
    for family in (branches, loops, stray_effects, deadness):
        yield from family()
    for make, is_v1 in itertools.product((nested_loops, scan_gradient), (False, True)):
        yield traced(make.__name__, make, v1_control_flow=is_v1)
    yield traced("RefEnter", reference_loop, v1_control_flow=True)
    yield op("Print", numbers(2), [numbers(5)], message="x is ", first_n=0)
    yield op("DeviceIndex", device_names=["GPU", "CPU"])
    yield op("DeviceIndex", device_names=["GPU"])
    yield op("_ListToArray", [numbers(2), numbers(3)], T="float32", N=2)
    yield op("_ArrayToList", [numbers(2), numbers(3)], out_types=["float32"] * 2)
    script = Script()
    yield script.case("FakeParam", script.Shape(script.FakeParam(dtype="float32", shape=[2, None])))
    script = Script()
    script.PrintV2(b"", end=b"")
    yield script.case("PrintV2", script.Identity(1))
    for condition in (True, False, [True]):
        script = Script()
        script.Assert(condition, [numbers(2)])
        yield script.case("Assert", script.Identity(1))
    script = Script()
    unfed = script.case(
        "PlaceholderV2", script.Neg(script.PlaceholderV2(dtype="int32", shape=[], name="x")), producer=22
    )
    yield unfed
    yield Case(unfed.group, unfed.graph, {"x": np.int32(2)})
