"""Variables and their updates."""

import itertools

import ml_dtypes
import numpy as np
from cases._scripts import Script, numbers


def updated(op, start, *inputs, **attributes):
    script = Script()
    is_resource = "Resource" in op or op.endswith("VariableOp")
    variable = script.variable(start, is_resource=is_resource, declares_shape=op != "AssignVariableOp")
    getattr(script, op)(variable, *inputs, **attributes)
    return script.case(op, script.read(variable, start.dtype))


def assignments():
    dtypes = (np.float32, np.float16, ml_dtypes.bfloat16, np.int64, np.uint8, np.complex64)
    for op in ("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp"):
        for dtype, shape in zip(dtypes, itertools.cycle([(2, 3), (), (0,)]), strict=False):
            yield updated(op, numbers(*shape, dtype=dtype), numbers(*shape, dtype=dtype, seed=1))
        yield updated(op, numbers(2, 3), numbers(3))
    for op, validate in itertools.product(("Assign", "AssignVariableOp"), (False, True)):
        yield updated(op, numbers(2, 3), numbers(4), validate_shape=validate)
        yield updated(op, numbers(dtype=object), numbers(dtype=object, seed=1), validate_shape=validate)
    yield updated("AssignVariableOp", numbers(2), numbers(2, dtype=np.int32))
    for op, limit in itertools.product(("CountUpTo", "ResourceCountUpTo"), (3, 4)):
        yield updated(op, np.array(3), limit=limit, T="int64")


def scatters():
    for kind, how in itertools.product(("", "Resource"), ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")):
        op = f"{kind}Scatter{how}"
        yield updated(op, numbers(4, 2), [[3, 1], [1, 0]], numbers(2, 2, 2, seed=1))
        yield updated(op, np.int32([-70, 70, 5]), np.int64([0, 1, 0]), np.int32([3, -4, 2]))
        yield updated(op, numbers(4, 2), 2, np.float32(5))
        yield updated(op, numbers(3), np.zeros(0, np.int32), numbers(0))
        yield updated(op, numbers(3), [-1], numbers(1))
        yield updated(op, numbers(3, 2), [1], numbers(1, 3))
    yield updated("ScatterDiv", np.int32([4]), [0], np.int32([0]))
    yield updated("ResourceScatterUpdate", numbers(3, dtype=object), [2], numbers(1, dtype=object, seed=1))
    for kind, how in itertools.product(("", "Resource"), ("Update", "Add", "Sub", "Min", "Max")):
        op = f"{kind}ScatterNd{how}"
        yield updated(op, numbers(3, 2, 2), [[2, 1], [0, 0], [2, 1]], numbers(3, 2, seed=1))
        yield updated(op, numbers(3), [[3]], numbers(1))
    for op in ("StridedSliceAssign", "ResourceStridedSliceAssign"):
        yield updated(op, numbers(4, 3), [3, 0], [0, 3], [-2, 2], numbers(2, 2, seed=1))
        yield updated(op, numbers(4, 3), [1], [2], [1], numbers(3, seed=1), shrink_axis_mask=1)
        yield updated(op, numbers(4), [1], [2], [1], numbers(seed=1), shrink_axis_mask=1)
        yield updated(op, numbers(4, 3), [0, 1], [0, 3], [1, 1], numbers(2, seed=1), ellipsis_mask=1)
        yield updated(op, numbers(4), [0], [3], [1], numbers(2))


def reads():
    for op, indices, attributes in [
        ("ResourceGather", [[1, 0], [1, 1]], {}),
        ("ResourceGather", [[2, 0], [1, 1]], {"batch_dims": 1}),
        ("ResourceGather", [2], {}),
        ("ResourceGatherNd", [[1, 2], [0, 0]], {}),
    ]:
        script = Script()
        variable = script.variable(numbers(2, 3, 2), is_resource=True)
        yield script.case(op, getattr(script, op)(variable, indices, dtype="float32", **attributes))

    script = Script()
    first, second = (script.variable(numbers(size), is_resource=True) for size in (2, 3))
    script.DisableCopyOnRead(first)
    values = script._ReadVariablesOp([first, second], dtypes=["float32"] * 2)
    yield script.case("_ReadVariablesOp", *values, script.VariableShape(second, out_type="int64"))

    for is_read in (False, True):
        script = Script()
        variable = script.variable(numbers(2), is_resource=True)
        script.DestroyResourceOp(variable)
        result = script.read(variable, "float32") if is_read else script.VarIsInitializedOp(variable)
        yield script.case("DestroyResourceOp", result)


def references():
    script = Script()
    total = script.Assign(script.TemporaryVariable(dtype="float32", shape=[2], var_name="t"), numbers(2))
    yield script.case(
        "TemporaryVariable", script.DestroyTemporaryVariable(script.AssignAdd(total, numbers(2)), var_name="t")
    )

    for op in ("Variable", "VariableV2"):
        script = Script()
        variable = getattr(script, op)(dtype="float32", shape=[2])
        yield script.case(op, script.IsVariableInitialized(variable))
        yield script.case(op, script.Identity(variable))
        script = Script()
        yield script.case(op, script.Assign(getattr(script, op)(dtype="float32", shape=[2]), numbers(3)))

    for later in (numbers(2, seed=1), numbers(3)):
        script = Script()
        variable = script.variable(numbers(2), is_resource=False)
        shared, copied = script.Identity(variable), script.Neg(variable)
        script.Assign(variable, later, validate_shape=False)
        yield script.case("aliasing", script.AddV2(shared, copied), shared)

    script = Script()
    first, second = (script.variable(numbers(2, seed=seed), is_resource=False) for seed in (1, 2))
    _, taken = script.RefSwitch(script.RefSelect(1, [first, second]), True)
    script.AssignAdd(script.RefIdentity(script.RefMerge([taken])[0]), numbers(2))
    yield script.case("RefSelect", script.Identity(first), script.Identity(second))


def cases():
    for family in (assignments, scatters, reads, references):
        yield from family()
