"""Resource variables and ref variables. A variable's shape is one that covers all that is assigned to it."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_names
from graphdef.ir.shape import Dims, Shape
from graphdef.passes.shapes.calls import InferenceContext
from graphdef.passes.shapes.contents import Restored, VariableContent
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, declared
from graphdef.passes.shapes.shape_rules.index import gather_nd, gathered
from graphdef.passes.shapes.sizes import merge

_UPDATES = ("Apply", "SparseApply", "Scatter")
_NOT_UPDATES = ("ScatterNd", "ScatterNdNonAliasingAdd")
_REF_UPDATES = [op for op in op_names() if op.startswith(_UPDATES) and op not in _NOT_UPDATES]
_RESOURCE_UPDATES = [op for op in op_names() if op.startswith(tuple(f"Resource{prefix}" for prefix in _UPDATES))]


def _variable(name: str, dims: Dims | None, context: InferenceContext) -> VariableContent:
    """Variables go by name alone: two in different containers merely get a shape that covers both."""
    context.store.write(name, dims)
    return VariableContent(frozenset([name]), context.store.read(name).dims)


def _assign(target: Fact, value: Fact, context: InferenceContext) -> None:
    if isinstance(value.content, Restored):
        return
    if isinstance(target.content, VariableContent):
        for key in target.content.keys:
            context.store.write(key, value.shape)
    else:
        context.store.write_anywhere(value.shape)


@shape_rule("VarHandleOp")
def handle(*, shared_name: str, shape: Shape, node: Node, context: InferenceContext) -> Result:
    return Fact(DType.resource, (), content=_variable(shared_name or node.name, declared(shape.dims), context))


@shape_rule("Variable", "VariableV2", "TemporaryVariable")
def ref_variable(
    *, shape: Shape, dtype: DType, op: str, node: Node, context: InferenceContext, shared_name: str = ""
) -> Result:
    is_ambiguous = op == "Variable" and not shape.dims  # The old op spells an unknown shape as a scalar.
    variable = _variable(shared_name or node.name, None if is_ambiguous else declared(shape.dims), context)
    return Fact(dtype, variable.dims, content=variable)


@shape_rule("ReadVariableOp")
def read(handle: Fact) -> Dims | None:
    return handle.content.dims if isinstance(handle.content, VariableContent) else None


@shape_rule("_ReadVariablesOp")
def read_many(handles: list[Fact]) -> list[Result]:
    return list(map(read, handles))


@shape_rule("VariableShape")
def variable_shape(handle: Fact, *, out_type: DType) -> Result:
    dims = read(handle)
    return (None,) if dims is None else Fact.of_items(dims, out_type)


@shape_rule("ResourceGather")
def resource_gather(handle: Fact, indices: Fact, *, batch_dims: int) -> Result:
    if indices.rank is None:
        return None
    batch_dims += indices.rank if batch_dims < 0 else 0
    return gathered(Fact(None, read(handle)), indices, batch_dims, batch_dims)


@shape_rule("ResourceGatherNd")
def resource_gather_nd(handle: Fact, indices: Fact) -> Result:
    return gather_nd(Fact(None, read(handle)), indices)


@shape_rule("AssignVariableOp")
def assign_resource(handle: Fact, value: Fact, *, context: InferenceContext) -> list[Result]:
    # Even with validate_shape, the first assignment may have any shape.
    _assign(handle, value, context)
    return []


@shape_rule("Assign")
def assign_ref(ref: Fact, value: Fact, *, validate_shape: bool, context: InferenceContext) -> Result:
    # A scalar's shape may stand for an unknown one in an old file, and is not enforced.
    if validate_shape and ref.sizes:
        merge(ref.sizes, value.sizes, "the shapes of the variable and of its new value")
    is_enforced = validate_shape and ref.sizes and None not in ref.sizes
    if not is_enforced and (not validate_shape or isinstance(ref.content, VariableContent)):
        _assign(ref, value, context)
    return ref


@shape_rule("AssignAddVariableOp", "AssignSubVariableOp")
def add_to_resource(handle: Fact, value: Fact) -> list[Result]:
    merge(read(handle), value.sizes, "the shapes of the variable and of the update")
    return []


@shape_rule("AssignAdd", "AssignSub")
def add_to_ref(ref: Fact, value: Fact) -> Result:
    merge(ref.sizes, value.sizes, "the shapes of the variable and of the update")
    return ref


@shape_rule(*_REF_UPDATES, "StridedSliceAssign")
def update_ref(ref: Fact, *others: Fact) -> Result:
    return ref


@shape_rule(*_RESOURCE_UPDATES, "ResourceStridedSliceAssign", "DestroyResourceOp", "DisableCopyOnRead")
def update_resource(*inputs: Fact) -> list[Result]:
    return []


@shape_rule("DestroyTemporaryVariable")
def last_value(ref: Fact) -> Result:
    return ref.sizes


@shape_rule("VarIsInitializedOp", "IsVariableInitialized", "CountUpTo", "ResourceCountUpTo")
def scalar_of_variable(variable: Fact) -> Result:
    return ()


@shape_rule("Restore", "RestoreSlice")
def restore_one(*inputs: Fact, dt: DType) -> Result:
    return Fact(dt, content=Restored())


@shape_rule("RestoreV2")
def restore(*inputs: Fact, dtypes: tuple[DType, ...]) -> list[Result]:
    return [restore_one(dt=dtype) for dtype in dtypes]


@shape_rule("Save", "SaveSlices", "SaveV2", "MergeV2Checkpoints")
def save(*inputs: Fact | list[Fact]) -> list[Result]:
    return []
