"""Effects in and around the nodes that TensorFlow takes apart, where it matters which edge leads to which part.

Each variable is written in one place and read in another, and some path of edges always puts the two in order.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.testing.generator.draft import Draft, Drawn, require
from graphdef.testing.generator.functions import Body, call, control_flow, outputs_like, predicate, trip_count
from graphdef.testing.generator.moves import move
from graphdef.testing.generator.state import assertion, new_variable

_Fill: TypeAlias = Callable[[Body, Drawn, Drawn, Drawn], list[Drawn]]
"""Given a body and its parameters `a`, `b` and a handle, gives two results like `a`."""

_OPS = "If Case While StatefulPartitionedCall VarHandleOp ReadVariableOp AssignAddVariableOp"


def _operand(draft: Draft) -> Drawn:
    require(draft.is_main)
    x = draft.operand((DType.float32,), 0, 2)
    require(np.isfinite(x.array).all())
    return x


def _after(draft: Draft, x: Drawn, earlier: list[str]) -> Drawn:
    """The value of `x`, once these nodes have run. An assertion that held for it must hold in the next iteration."""
    op = draft.pick_op("Identity Identity Neg")
    waiting = draft.emit(op, x, control_inputs=earlier)
    return x.renamed(draft.emit(op, waiting) if op == "Neg" else waiting)


def _reached(draft: Draft, value: Drawn) -> str:
    """A node to wait for, which needs the tensor and looks removable."""
    return draft.emit(draft.pick_op("Identity Identity Identity Neg Shape"), value)


def _effect(draft: Draft, handle: Drawn, x: Drawn) -> str:
    return assertion(draft, x) if draft.choose.chance(0.35) else draft.emit("AssignAddVariableOp", handle, x)


def _read(draft: Draft, handle: Drawn, x: Drawn, earlier: list[str]) -> Drawn:
    return x.renamed(draft.emit("ReadVariableOp", handle, dtype=x.dtype, control_inputs=earlier))


def _enclosed(draft: Draft, arguments: list[Drawn], fill: _Fill, earlier: list[str]) -> list[Drawn]:
    """The results of a call, a conditional or a loop whose functions `fill` writes, now and then one inside another."""
    choose, op = draft.choose, draft.pick_op("If If Case While While StatefulPartitionedCall StatefulPartitionedCall")

    def results_of(body: Body) -> list[Drawn]:
        parameters = body.parameters[op == "While" :][:3]
        if body.depth < 2 and choose.chance(0.2):
            return _enclosed(body, parameters, fill, [])
        return fill(body, *parameters)

    if op == "While":
        arguments = [trip_count(draft), *arguments]
        body = Body(draft, arguments)
        results = [body.op("Sub", body.parameters[0], body.const(1)), *results_of(body)]
        test = Body(draft, arguments)
        functions = [test.close([test.op("Greater", test.parameters[0], 0)]), body.close(results, carried=True)]
        return outputs_like(control_flow(draft, op, functions, arguments, control_inputs=earlier), results)[1:]
    arguments = list(arguments)
    bodies = [Body(draft, arguments) for _ in range(2 if op in ("If", "Case") else 1)]
    filled = [(body, results_of(body)) for body in bodies]
    functions = [body.close(results) for body, results in filled]
    if len(functions) == 1:
        name = call(draft, functions[0], arguments, control_inputs=earlier)
    else:
        choice = predicate(draft) if op == "If" else trip_count(draft)
        name = control_flow(draft, op, functions, choice, arguments, control_inputs=earlier)
    return outputs_like(name, filled[0][1])


@move(7, _OPS, "Assert")
def effect_inside(draft: Draft) -> list[Drawn]:
    """A check or an update that only the first result needs, as in the guard that TensorFlow puts around an Assert."""
    choose, x = draft.choose, _operand(draft)
    handle, is_declared = new_variable(draft, x), choose.chance(0.3)

    def fill(body: Body, a: Drawn, b: Drawn, variable: Drawn) -> list[Drawn]:
        effect = _effect(body, variable, a)
        body.effects = [effect] if is_declared else []
        return [_after(body, a, [effect]), b]

    first, second = _enclosed(draft, [x, draft.shaped(x.dtype, x.shape), handle], fill, [])
    if choose.chance(0.25):
        return [second]
    waits = [_reached(draft, first)]
    return [_read(draft, handle, x, waits) if choose.chance() else _after(draft, choose.pick((x, second)), waits)]


@move(7, _OPS)
def update_before(draft: Draft) -> list[Drawn]:
    """A read inside that comes after an update outside, though the update is also behind an input that it ignores."""
    choose, x = draft.choose, _operand(draft)
    handle, waits_inside = new_variable(draft, x), choose.chance(0.35)
    update = [draft.emit("AssignAddVariableOp", handle, x)]

    def fill(body: Body, a: Drawn, b: Drawn, variable: Drawn) -> list[Drawn]:
        waits = [choose.pick((a.ref, _reached(body, a)))] if waits_inside else []
        return [a, body.op("AddV2", b, _read(body, variable, a, waits))]

    return _enclosed(draft, [_after(draft, x, update), x, handle], fill, [] if waits_inside else update)[1:]


@move(5, _OPS, "Assert")
def effect_behind_an_input(draft: Draft) -> list[Drawn]:
    """Only the first result needs the input that an effect comes before, so the second must not run that effect."""
    choose, x = draft.choose, _operand(draft)
    handle = new_variable(draft, x)
    effect = [_effect(draft, handle, x)]
    arguments = [_after(draft, x, effect), x, handle if choose.chance(0.3) else x]
    first, second = _enclosed(draft, arguments, lambda body, a, b, _: [body.op("Neg", a), body.op("Abs", b)], [])
    return [choose.pick((second, _read(draft, handle, x, [_reached(draft, first)]), _after(draft, second, effect)))]
