"""Resource variables and ref variables. One kernel serves both kinds wherever their ops mean the same."""

from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, scalar, zeros
from graphdef.interp.kernels._state import result_of_update, variable_of
from graphdef.interp.kernels.index import check_indices, gather_nd, gather_v2, scatter_nd_into
from graphdef.interp.kernels.slicing import strided_index
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import Variable, box, detached, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape, dims_compatible, format_dims

_COMBINERS: dict[str, np.ufunc | None] = {
    "Update": None,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Min": np.minimum,
    "Max": np.maximum,
}


@kernel("VarHandleOp")
def var_handle(*, container: str, shared_name: str, dtype: DType, context: Context) -> Array:
    return box(context.state.variable(container, shared_name or context.node.name, dtype))


@kernel("Variable", "VariableV2")
def ref_variable(*, container: str, shared_name: str, dtype: DType, shape: Shape, context: Context) -> Variable:
    variable = context.state.variable(container, shared_name or context.node.name, dtype)
    variable.dims = shape.dims or None  # Old files write an unknown shape as a scalar's.
    return variable


@kernel("TemporaryVariable")
def temporary_variable(*, dtype: DType, shape: Shape, context: Context) -> Variable:
    require(shape.dims is not None and None not in shape.dims, f"its shape must be fully known, not {shape}")
    variable = Variable(context.node.name, dtype)
    variable.write(zeros([size or 0 for size in shape.dims or ()], dtype.numpy))
    return variable


@kernel("DestroyTemporaryVariable")
def destroy_temporary_variable(ref: Any) -> Array:
    return variable_of(ref).read()


@kernel("DestroyResourceOp")
def destroy_resource(handle: Array, *, ignore_lookup_error: bool) -> None:
    resource = handle.item()
    if isinstance(resource, Variable):
        if not ignore_lookup_error:
            resource.storage()
        resource.buffer = None
    elif hasattr(resource, "destroy"):
        resource.destroy()


@kernel("DisableCopyOnRead")
def disable_copy_on_read(handle: Array) -> None:
    return None  # No read copies here.


@kernel("VarIsInitializedOp", "IsVariableInitialized")
def is_initialized(handle: Any) -> Array:
    return np.array(variable_of(handle).buffer is not None)


@kernel("ReadVariableOp")
def read_variable(handle: Array, *, dtype: DType) -> Array:
    return _typed(handle, dtype).read()


@kernel("_ReadVariablesOp")
def read_variables(handles: list[Array], *, dtypes: tuple[DType, ...]) -> list[Array]:
    return [_typed(handle, dtype).read() for handle, dtype in zip(handles, dtypes, strict=True)]


def _typed(handle: Array, dtype: DType) -> Variable:
    variable = unbox(handle, Variable)
    if variable.dtype is not dtype:
        raise GraphError(f"variable {variable.name!r:.200} is {variable.dtype}, not {dtype}")
    return variable


@kernel("VariableShape")
def variable_shape(handle: Array, *, out_type: DType) -> Array:
    return np.array(variable_of(handle).read().shape, out_type.numpy)


@kernel("AssignVariableOp")
def assign_variable(handle: Array, value: Array, *, dtype: DType, validate_shape: bool) -> None:
    variable = _typed(handle, dtype)
    if validate_shape and variable.buffer is not None:
        _require_shape(variable, value)
    variable.write(detached(value))


@kernel("Assign")
def assign(ref: Any, value: Array, *, validate_shape: bool) -> Variable:
    variable = variable_of(ref, value)
    if validate_shape and variable.buffer is not None:
        _require_shape(variable, value)
    elif validate_shape and not dims_compatible(variable.dims, value.shape):
        raise GraphError(f"the variable has shape {format_dims(variable.dims)}, and the value {list(value.shape)}")
    variable.write(detached(value))
    return variable


def _require_shape(variable: Variable, value: Array) -> None:
    if variable.read().shape != value.shape:
        raise GraphError(f"the variable has shape {list(variable.read().shape)}, and the value {list(value.shape)}")


@kernel("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def accumulate(handle: Any, value: Array, *, op: str) -> Variable | None:
    variable = variable_of(handle, value)
    combine = np.add if op.startswith("AssignAdd") else np.subtract
    with variable.lock:
        _require_shape(variable, value)
        variable.write(np.asarray(combine(variable.read(), value), value.dtype))
    return result_of_update(handle)


@kernel("CountUpTo", "ResourceCountUpTo")
def count_up_to(handle: Any, *, limit: int) -> Array:
    variable = variable_of(handle)
    with variable.lock:
        count = variable.read()
        require(scalar(count, "the variable") < limit, f"it has reached its limit of {limit}")
        variable.write(np.asarray(count + 1))
    return count


@kernel("ResourceGather")
def resource_gather(handle: Array, indices: Array, *, batch_dims: int, dtype: DType) -> Array:
    axis = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    return gather_v2(_typed(handle, dtype).read(), indices, np.array(axis), batch_dims=axis)


@kernel("ResourceGatherNd")
def resource_gather_nd(handle: Array, indices: Array, *, dtype: DType) -> Array:
    return gather_nd(_typed(handle, dtype).read(), indices, bad_indices_policy="")


@kernel(*(f"{kind}Scatter{how}" for kind in ("", "Resource") for how in _COMBINERS))
def scatter(handle: Any, indices: Array, updates: Array, *, op: str) -> Variable | None:
    variable = variable_of(handle, updates)
    with variable.lock:
        target = variable.read().copy()
        require(target.ndim, "the variable must have rank 1 or more")
        shape = (*indices.shape, *target.shape[1:])
        if updates.ndim and updates.shape != shape:
            raise GraphError(f"updates must be a scalar or have shape {list(shape)}, not {list(updates.shape)}")
        check_indices(indices, len(target))
        rows = np.broadcast_to(updates, shape).reshape(indices.size, *target.shape[1:])
        _scatter_rows(target, indices.ravel(), rows, _COMBINERS[op.partition("Scatter")[2]])
        variable.write(target)
    return result_of_update(handle)


def _scatter_rows(target: Array, indices: Array, rows: Array, combine: np.ufunc | None) -> None:
    if combine is None:
        target[indices] = rows
    elif combine is np.divide and target.dtype.kind in "iu":
        # Integer division truncates, so the sizes are divided apart from the signs.
        require(rows.all(), "updates must not contain 0")
        signs, sizes = np.sign(target), np.abs(target).view(f"u{target.itemsize}")
        np.multiply.at(signs, indices, np.sign(rows))
        np.floor_divide.at(sizes, indices, np.abs(rows).view(sizes.dtype))
        target[...] = signs * sizes.view(target.dtype)
    else:
        combine.at(target, indices, rows)


@kernel(*(f"{kind}ScatterNd{how}" for kind in ("", "Resource") for how in ("Update", "Add", "Sub", "Min", "Max")))
def scatter_nd(handle: Any, indices: Array, updates: Array, *, bad_indices_policy: str, op: str) -> Variable | None:
    variable, combine = variable_of(handle, updates), _COMBINERS[op.partition("ScatterNd")[2]]
    with variable.lock:
        variable.write(scatter_nd_into(variable.read().copy(), indices, updates, combine, bad_indices_policy))
    return result_of_update(handle)


@kernel("StridedSliceAssign", "ResourceStridedSliceAssign")
def strided_slice_assign(
    handle: Any,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Variable | None:
    variable = variable_of(handle, value)
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    with variable.lock:
        target = variable.read().copy()
        window = target[strided_index(target.shape, begin, end, strides, *masks)]
        if window.size:
            window[...] = value
        variable.write(target)
    return result_of_update(handle)
