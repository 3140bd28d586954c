"""Ops that call functions: calls, branches and loops."""

import itertools

import numpy as np

from graphdef.interp.kernels._common import require, scalar, zeros
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape, dims_compatible


@kernel("PartitionedCall", "StatefulPartitionedCall")
def call(arguments: list[Array], *, f: FunctionRef, context: Context) -> list[Array]:
    return context.function(f)(arguments)


@kernel("BatchFunction")
def call_unbatched(arguments: list[Array], captured: list[Array], *, f: FunctionRef, context: Context) -> list[Array]:
    """A server would gather several requests into one call. Here each is a batch of its own."""
    return context.function(f)([*arguments, *captured])


@kernel("SymbolicGradient")
def symbolic_gradient(arguments: list[Array], *, f: FunctionRef, context: Context) -> list[Array]:
    from graphdef.interp.kernels._gradients import derived_gradient  # Few graphs need it.

    return derived_gradient(f, arguments, context)


@kernel("_ListToArray", "_ArrayToList")
def relist(tensors: list[Array]) -> list[Array]:
    return tensors


def _is_true(x: Array) -> bool:
    """A scalar is true unless it is zero or the empty string, and any other tensor unless it is empty."""
    return bool(x.size if x.ndim else x.item())


@kernel("ToBool")
def to_bool(x: Array) -> Array:
    return np.array(_is_true(x))


@kernel("If", "StatelessIf", "_If")
def if_(
    predicate: Array, arguments: list[Array], *, then_branch: FunctionRef, else_branch: FunctionRef, context: Context
) -> list[Array]:
    return context.function(then_branch if _is_true(predicate) else else_branch)(arguments)


@kernel("Case", "StatelessCase")
def case(index: Array, arguments: list[Array], *, branches: tuple[FunctionRef, ...], context: Context) -> list[Array]:
    taken = scalar(index, "the branch index")
    return context.function(branches[taken if 0 <= taken < len(branches) else -1])(arguments)


@kernel("While", "StatelessWhile", "_While")
def while_(values: list[Array], *, cond: FunctionRef, body: FunctionRef, context: Context) -> list[Array]:
    condition, step = context.function(cond), context.function(body)
    for count in itertools.count(1):
        verdict = condition(values)
        if len(verdict) != 1:
            raise GraphError(f"its condition must give one value, but gives {len(verdict)}")
        if not _is_true(verdict[0]):
            break
        context.count_iteration(count)
        values = step(values)
    return values


@kernel("For")
def for_(
    start: Array, limit: Array, delta: Array, values: list[Array], *, body: FunctionRef, context: Context
) -> list[Array]:
    first, stop, stride = scalar(start, "start"), scalar(limit, "limit"), scalar(delta, "delta")
    require(first == stop or (stop - first) * stride > 0, f"steps of {stride} do not lead from {first} to {stop}")
    step = context.function(body)
    for count, index in enumerate(range(first, stop, stride or 1), 1):
        context.count_iteration(count)
        values = step([np.array(index, np.int32), *values])
    return values


@kernel("MapDefun")
def map_defun(
    arguments: list[Array],
    captured: list[Array],
    *,
    f: FunctionRef,
    output_types: tuple[DType, ...],
    output_shapes: tuple[Shape, ...],
    context: Context,
) -> list[Array]:
    require(all(x.ndim for x in arguments), "every mapped input must have rank 1 or more")
    require(len({len(x) for x in arguments}) == 1, "the mapped inputs must have the same size on axis 0")
    require(len(output_shapes) == len(output_types), "output_shapes and output_types must have the same length")
    if not len(arguments[0]):
        empty = ((0, *(size or 0 for size in shape.dims or ())) for shape in output_shapes)
        return [zeros(shape, dtype.numpy) for shape, dtype in zip(empty, output_types, strict=True)]
    function, rows = context.function(f), []
    for index in range(len(arguments[0])):
        context.count_iteration(index + 1)
        rows.append(function([*(x[index, ...] for x in arguments), *captured]))
    require(len(rows[0]) == len(output_types), f"its function gives {len(rows[0])} results, not {len(output_types)}")
    return [_stack_results(column, shape) for column, shape in zip(zip(*rows, strict=True), output_shapes, strict=True)]


def _stack_results(column: tuple[Array, ...], declared: Shape) -> Array:
    shape = column[0].shape
    require(all(x.shape == shape for x in column), "its function gives results of different shapes")
    require(dims_compatible(shape, declared.dims), f"its function gives shape {list(shape)}, not {declared}")
    return np.stack(column)
