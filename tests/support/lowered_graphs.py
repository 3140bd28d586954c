"""Graphs whose effects hang on how TensorFlow takes a node apart, and what TensorFlow 2.22 gives for each."""

import graphdef as gd
from graphdef.interp.errors import CheckFailedError
from graphdef.interp.interpreter import PlainInterpreter
from graphdef.testing.readings.dataflow import Schedule
from graphdef.testing.readings.lowering import lowered

KINDS = ("If", "Case", "While", "StatefulPartitionedCall")
FAILS = "a check fails"
MARK = {"_lower_using_switch_merge": True}


def function(build, fill, *, counts=False):
    """A function of `a`, `b` and a variable. `counts` puts a loop's counter first, and hands the variable on."""
    body = gd.Builder()
    counter = [body.placeholder("i", "int32", [])] if counts else []
    a, b, handle = (body.placeholder(n, t, []) for n, t in (("a", "float32"), ("b", "float32"), ("v", "resource")))
    results = fill(body, a, b, handle)
    if results is None:
        results = [body.op("Less", *counter, 1)]
    elif counts:
        results = [body.op("AddV2", *counter, 1), *results, handle]
    return build.function("f", body.graph([*counter, a, b, handle], results))


def enclosed(build, kind, fill, arguments, *, is_constant=False, **options):
    """The two results of a node that runs `fill` once."""
    options |= {"name": "node"}
    types = {"Tout": ["float32"] * 2}
    if kind == "While":
        cond, body = (function(build, each, counts=True) for each in (lambda *_: None, fill))
        return build.outputs(build.op(kind, [0, *arguments], cond=cond, body=body, **MARK, **options))[1:3]
    taken = function(build, fill)
    if kind == "StatefulPartitionedCall":
        return build.outputs(build.op(kind, arguments, f=taken, **types, **options))
    other = function(build, lambda body, a, b, _: [a, b])
    choice = build.const(True) if is_constant else build.op("Less", "x", 1e6)
    if kind == "If":
        options |= {"then_branch": taken, "else_branch": other}
    else:
        choice, options["branches"] = build.op("Cast", choice, DstT="int32"), [other, taken]
    return build.outputs(build.op(kind, choice, arguments, **types, **MARK, **options))


def scenario(write):
    """Makes the graph `y = write(build, x, variable, enclose)`, whose variable starts at 0."""

    def graph(kind, is_constant=False):
        build = gd.Builder()
        x = build.placeholder("x", "float32", [])
        handle = build.op("VarHandleOp", dtype="float32", shape=[], shared_name="v", name="v")
        init = build.op("AssignVariableOp", handle, build.const(0.0, "float32"), name="init")

        def enclose(fill, a=x, **options):
            return enclosed(build, kind, fill, [a, x, handle], is_constant=is_constant, **options)

        build.op("Identity", write(build, x, handle, enclose), name="y")
        return build.graph(["x"], ["y"], [init])

    graph.__name__ = write.__name__
    return graph


def read(build, handle, *earlier):
    return build.op("ReadVariableOp", handle, dtype="float32", control_inputs=earlier)


def after(build, x, *earlier):
    return build.op("Identity", x, control_inputs=earlier)


def positive(build, x):
    return build.op("Assert", build.op("Greater", x, 0.0), [x])


def checks_a(body, a, b, _):
    return [after(body, a, positive(body, a)), body.op("Neg", b)]


@scenario
def check_inside(build, x, handle, enclose):
    first, _ = enclose(checks_a)
    return build.op("AddV2", x, 1.0, control_inputs=[after(build, first)])


@scenario
def check_that_is_not_needed(build, x, handle, enclose):
    return enclose(checks_a)[1]


@scenario
def update_inside(build, x, handle, enclose):
    first, _ = enclose(lambda body, a, b, v: [after(body, a, body.op("AssignAddVariableOp", v, a)), b])
    return read(build, handle, after(build, first))


@scenario
def update_before(build, x, handle, enclose):
    update = build.op("AssignAddVariableOp", handle, x, name="update")
    doubled = build.op("Mul", x, 2.0, control_inputs=[update])
    return enclose(lambda body, a, b, v: [a, body.op("AddV2", b, read(body, v))], doubled, control_inputs=[update])[1]


@scenario
def check_behind_an_unneeded_input(build, x, handle, enclose):
    return enclose(lambda body, a, b, _: [a, body.op("Neg", b)], after(build, x, positive(build, x)))[1]


# The output of three runs with x = 1, and then with x = -1, where calls are inlined too.
ANSWERS = {
    check_inside: [[2, 2, 2], FAILS],
    check_that_is_not_needed: [[-1, -1, -1], [1, 1, 1]],
    update_inside: [[1, 2, 3], [-1, -2, -3]],
    update_before: [[2, 3, 4], [-2, -3, -4]],
    check_behind_an_unneeded_input: [[-1, -1, -1], [1, 1, 1]],
}


def story(graph, *, taken_apart, inline_calls=True, late=None):
    """What `ANSWERS` holds, from our own interpreter."""
    told = []
    for x in (1.0, -1.0):
        interpreter = PlainInterpreter(lowered(graph, inline_calls=inline_calls) if taken_apart else graph)
        if taken_apart:
            Schedule(late).imposed_on(interpreter)
        try:
            told.append([interpreter.run({"x": x})["y"].item() for _ in range(3)])
        except CheckFailedError:
            told.append(FAILS)
    return told
