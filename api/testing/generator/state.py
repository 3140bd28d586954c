"""Variables, assertions, random numbers and lists. All that touches one variable is ordered by control edges."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import FLOATS, SIGNED, Draft, Drawn, require
from graphdef.testing.generator.elementwise import unary
from graphdef.testing.generator.functions import Body, call, control_flow, outputs_like, predicate
from graphdef.testing.generator.moves import move

_RESOURCE_WRITES = "AssignAddVariableOp AssignAddVariableOp AssignVariableOp AssignSubVariableOp"
_REF_WRITES = "AssignAdd AssignAdd Assign AssignSub"
_RANDOM = "RandomUniform RandomUniform RandomStandardNormal TruncatedNormal"
_VARIABLE_TYPES = (DType.float32, DType.float32, DType.int32)


def _after(draft: Draft, earlier: list[str], x: Drawn) -> list[str]:
    """Control inputs that wait for these nodes, directly or through a node that looks removable."""
    kind = draft.choose.below(6) if earlier else 0
    if kind == 3:
        return [draft.emit("NoOp", control_inputs=earlier)]
    if kind == 4:
        return [draft.emit("Identity", x, control_inputs=earlier)]
    return earlier


def _write(draft: Draft, op: str, variable: Drawn, x: Drawn, earlier: list[str]) -> str:
    """A write that waits for `earlier`, by a control edge of its own or by one on the value that it writes."""
    if earlier and draft.choose.chance(0.3):
        relay = draft.choose.below(3)
        if relay == 0:
            return draft.emit(op, variable, draft.build.const(x.array, control_inputs=earlier))
        waiting = draft.emit("Identity" if relay == 1 else "Neg", x, control_inputs=earlier)
        return draft.emit(op, variable, waiting if relay == 1 else draft.emit("Neg", waiting))
    return draft.emit(op, variable, x, control_inputs=_after(draft, earlier, x))


def _write_in_function(draft: Draft, handle: Drawn, x: Drawn, earlier: list[str]) -> tuple[str, list[Drawn]]:
    """A call or a conditional whose write no result depends on."""
    choose, arguments, functions = draft.choose, [handle, x], []
    for _ in range(2 if choose.chance(0.3) else 1):
        body = Body(draft, arguments)
        for _ in range(choose.pick((1, 1, 2))):
            op = body.pick_op(_RESOURCE_WRITES)
            body.effects = [_write(body, op, body.parameters[0], body.parameters[1], body.effects)]
        functions.append(body.close([unary(body, body.parameters[1])]))
    if len(functions) == 1:
        name = call(draft, functions[0], arguments, control_inputs=earlier)
    else:
        name = control_flow(draft, "If", functions, predicate(draft), arguments, control_inputs=earlier)
    return name, outputs_like(name, [x]) if choose.chance(0.7) else []


def new_variable(draft: Draft, x: Drawn) -> Drawn:
    """The handle of an initialised variable with the type and shape of `x`."""
    name = draft.build.unique_name("variable")
    ref = draft.emit("VarHandleOp", dtype=x.dtype, shape=None, shared_name=name)
    handle = Drawn(ref, np.empty((), object), DType.resource)
    draft.init.append(draft.emit("AssignVariableOp", handle, draft.build.const(draft.array(x.dtype, x.shape))))
    return handle


@move(13, "VarHandleOp ReadVariableOp NoOp", _RESOURCE_WRITES)
def resource_variable(draft: Draft) -> list[Drawn]:
    require(draft.is_main)
    choose, x = draft.choose, draft.operand(_VARIABLE_TYPES, 0, 2)
    handle = new_variable(draft, x)
    results: list[Drawn] = []
    last: list[str] = []

    def read() -> list[str]:
        waits = _after(draft, last, x)
        results.append(x.renamed(draft.emit("ReadVariableOp", handle, dtype=x.dtype, control_inputs=waits)))
        return [results[-1].ref]

    last = read() if choose.chance(0.3) else last
    for _ in range(choose.pick((1, 2, 2))):
        if choose.chance(0.3):
            name, outputs = _write_in_function(draft, handle, x, last)
            last, results = [name], results + outputs
        elif x.dtype.is_integer and choose.chance(0.5):
            # Whole numbers add up the same in any order, so these two need no edge between them.
            last = [draft.emit("AssignAddVariableOp", handle, x, control_inputs=last) for _ in range(2)]
        else:
            value = x if choose.chance(0.6) else constant(draft, x.dtype, x.shape)
            last = [_write(draft, draft.pick_op(_RESOURCE_WRITES), handle, value, last)]
    if choose.chance(0.8):
        read()
    else:
        draft.effects.append(last[0] if len(last) == 1 else draft.emit("NoOp", control_inputs=last))
    return results or [x]


@move(3, "VariableV2", _REF_WRITES)
def ref_variable(draft: Draft) -> Drawn:
    require(draft.is_main)
    x = draft.operand(_VARIABLE_TYPES, 0, 2)
    variable = x.renamed(draft.emit("VariableV2", dtype=x.dtype, shape=x.shape))
    draft.init.append(draft.emit("Assign", variable, draft.build.const(draft.array(x.dtype, x.shape))))
    last: list[str] = []
    for _ in range(draft.choose.pick((1, 2))):
        last = [_write(draft, draft.pick_op(_REF_WRITES), variable, x, last)]
    # An Identity would alias the variable, so the read computes something.
    return x.renamed(draft.emit("Square", variable, control_inputs=_after(draft, last, x)))


def assertion(draft: Draft, x: Drawn) -> str:
    """An Assert that `x` is no larger than it is for the first feeds."""
    bound = draft.const(np.ceil(x.array.max(initial=0)), x.dtype)
    return draft.emit("Assert", draft.op("All", draft.op("LessEqual", x, bound), list(range(x.rank))), [x])


@move(5, "Assert CheckNumerics")
def guard(draft: Draft) -> Drawn:
    """A check that holds for the first feeds and fails for some others."""
    choose, x = draft.choose, draft.operand(FLOATS)
    require(np.isfinite(x.array).all())
    if draft.pick_op("Assert Assert CheckNumerics") == "CheckNumerics":
        checked = draft.emit("CheckNumerics", x, message="not finite")
        if choose.chance(0.7):
            return x.renamed(checked)
    else:
        checked = assertion(draft, x)
    waits = _after(draft, [checked], x)
    return x.renamed(draft.emit(draft.pick_op("Identity Identity Neg"), x, control_inputs=waits))


@move(9, _RANDOM)
def noise(draft: Draft) -> list[Drawn]:
    """One random tensor, or two whose nodes are alike in all but their names."""
    require(draft.depth < 2)
    choose, op, dtype = draft.choose, draft.pick_op(_RANDOM), draft.choose.pick(FLOATS)
    shape = draft.sizes(choose.between(1, 2))
    sizes = draft.const(shape)
    # In a function, the stream of a seeded op depends on whether calls share its kernel.
    seeds = {"seed": 7, "seed2": choose.between(1, 9)} if draft.is_main and choose.chance(0.2) else {}
    refs = [draft.emit(op, sizes, dtype=dtype, **seeds) for _ in range(1 if seeds else choose.pick((1, 2, 2)))]
    return [Drawn(ref, draft.array(dtype, shape), dtype) for ref in refs]


@move(2, "TensorListFromTensor TensorListSetItem TensorListGetItem TensorListStack")
def tensor_list(draft: Draft) -> Drawn:
    x = draft.operand(SIGNED, 1, 3)
    index, unknown = draft.indices((), x.shape[0], [DType.int32]), draft.const(-1)
    items = draft.emit("TensorListFromTensor", x, unknown)
    if draft.choose.chance():
        items = draft.emit("TensorListSetItem", items, index, draft.shaped(x.dtype, x.shape[1:]))
        return x.renamed(draft.emit("TensorListStack", items, unknown, element_dtype=x.dtype))
    ref = draft.emit("TensorListGetItem", items, index, unknown, element_dtype=x.dtype)
    return Drawn(ref, x.array[int(index.array), ...], x.dtype)
