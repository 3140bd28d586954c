"""NumPy-like steps on values, alike in every opset. A size is an int where it is known, and else an int64 scalar."""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.axes import normalize_axis
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.layouts import inverse
from graphdef.targets.onnx.refusals import require

Length: TypeAlias = Any  # An int or a Value.
Lengths: TypeAlias = Value | Sequence[Length]
END = 2**63 - 1


def shape_of(x: Value) -> Value:
    if x.shape is not None and None not in x.shape:
        return x.build.const(x.shape, DType.int64)
    if x.shape is None:
        return x.build.op("Shape", x)
    source, perm = x.untransposed()
    shape = x.build.op("Shape", source)
    return shape if source is x else take(shape, perm)


def size(x: Value, axis: int) -> Length:
    if x.shape is None:
        return take(shape_of(x), axis)
    source, perm = x.untransposed()
    known = x.shape[normalize_axis(axis, x.rank)]
    return take(shape_of(source), perm[axis]) if known is None else known


def sizes(x: Value) -> list[Length]:
    return [size(x, axis) for axis in range(x.rank)]


def product(lengths: Iterable[Length]) -> Length:
    factors = [each for each in lengths if isinstance(each, Value) or each != 1]
    return functools.reduce(operator.mul, factors) if factors else 1


def count_of(x: Value) -> Length:
    return product(x.dims) if x.shape is not None and None not in x.shape else x.build.op("Size", x)


def scalar(x: Value) -> Value:
    """Old graphs give a vector of one element for a scalar."""
    return x if x.shape == () else reshape(x, [])


def length(x: Value) -> Length:
    """An integer scalar as a size."""
    return scalar(x).cast(DType.int64) if x.value is None else int(x.value.item())


def lengths(x: Value, count: int | None = None) -> list[Length]:
    """The elements of a small integer tensor as sizes."""
    if x.value is not None:
        return list(x.value.ravel().tolist())
    count = count_of(x) if count is None else count
    require(isinstance(count, int), "the length of a list of sizes or axes is unknown")
    flat = flatten(x).cast(DType.int64)
    return [take(flat, index) for index in range(count)]


def tensor(build: OnnxBuilder, x: Length, dtype: DType = DType.int64) -> Value:
    return x.cast(dtype) if isinstance(x, Value) else build.const(x, dtype)


def vector(build: OnnxBuilder, items: Lengths) -> Value:
    """Sizes as an int64 vector."""
    if isinstance(items, Value):
        return flatten(items).cast(DType.int64)
    parts: list[Value] = []
    for is_value, run in itertools.groupby(items, lambda item: isinstance(item, Value)):
        listed = list(run)
        parts += [unsqueeze(item, 0) for item in listed] if is_value else [build.const(listed, DType.int64)]
    return concat(parts, 0) if parts else build.const([], DType.int64)


def larger(a: Length, b: Length) -> Length:
    values = [x for x in (a, b) if isinstance(x, Value)]
    return values[0].build.op("Max", a, b) if values else max(a, b)


def smaller(a: Length, b: Length) -> Length:
    values = [x for x in (a, b) if isinstance(x, Value)]
    return values[0].build.op("Min", a, b) if values else min(a, b)


def equal(x: Value, y: Any) -> Value:
    return x.build.op("Equal", x, y)


def where(condition: Value, then: Any, otherwise: Any) -> Value:
    return condition.build.op("Where", condition, then, otherwise)


def apply(op: str, x: Value, *others: Any) -> Value:
    return x.build.op(op, x, *others)


def is_nan(x: Value) -> Value:
    return apply("IsNaN", x)


def is_finite(x: Value) -> Value:
    return abs(x) < np.inf


def clip(x: Value, low: Any, high: Any) -> Value:
    return apply("Max", apply("Min", x, high), low)


def finite_limits(dtype: DType) -> tuple[float, float]:
    if dtype.is_integer:
        return np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max
    highest = float(np.nextafter(dtype.numpy.type(np.inf), dtype.numpy.type(0)))
    return -highest, highest


def zero(build: OnnxBuilder, dtype: DType) -> Value:
    require(dtype not in (DType.variant, DType.resource), f"ONNX has no zero of {dtype}")
    return build.const(b"" if dtype is DType.string else 0, dtype)


def expand(x: Value, shape: Lengths) -> Value:
    if x.dtype is DType.bfloat16:
        return expand(x.cast(DType.float32), shape).cast(x.dtype)
    result = x.build.op("Expand", x, vector(x.build, shape))
    return result if isinstance(shape, Value) or x.shape != () else result.with_shape(_static(shape))


def zeros(build: OnnxBuilder, shape: Lengths, dtype: DType) -> Value:
    return expand(zero(build, dtype), shape)


def arange(build: OnnxBuilder, count: Length, dtype: DType = DType.int64) -> Value:
    if isinstance(count, int) and count <= 1 << 16:
        return build.const(np.arange(count), dtype)
    return build.op("Range", 0, count, 1).cast(dtype)


def _static(shape: Sequence[Length]) -> tuple[int | None, ...]:
    return tuple(item if isinstance(item, int) and item >= 0 else None for item in shape)


def reshape(x: Value, shape: Lengths) -> Value:
    """A size of 0 means 0, as in NumPy. To ONNX it would mean the size that the input has there."""
    build, target = x.build, vector(x.build, shape)
    known = None if isinstance(shape, Value) else _static(shape)
    if target.value is not None and x.value is not None:
        return build.const(x.value.reshape(target.value))
    if known is not None and known == x.shape and None not in known:
        return x
    if target.value is not None and target.value.all():
        return build.op("Reshape", x, target).with_shape(known)
    if build.opset >= 14:
        return build.op("Reshape", x, target, allowzero=1).with_shape(known)
    # An empty input is first given a 0 on every axis, which is then what Reshape copies.
    rank = target.dims[0]
    require(rank is not None, "a shape of unknown length needs opset 14 or later")
    column = build.op("Reshape", x, [-1, *[1] * ((rank or 1) - 1)])
    spread = expand(column, [1, *[smaller(count_of(x), 1)] * ((rank or 1) - 1)])
    return build.op("Reshape", spread, target).with_shape(known)


def flatten(x: Value) -> Value:
    return x if x.shape is not None and x.rank == 1 else reshape(x, [-1])


def unsqueeze(x: Value, *axes: int) -> Value:
    """With new axes at these places of the result."""
    if x.value is not None:
        return x.build.const(np.expand_dims(x.value, axes))
    if x.shape is None or x.untransposed()[0] is x:
        return x.build.op("Unsqueeze", x, list(axes)) if axes else x
    for axis in sorted(normalize_axis(axis, x.rank + len(axes)) for axis in axes):
        source, perm = x.untransposed()
        place = perm[axis] if axis < x.rank - 1 else x.rank  # A new spatial axis leaves the channels first.
        perm = [old + (old >= place) for old in perm]
        x = x.build.op("Unsqueeze", source, [place]).transpose([*perm[:axis], place, *perm[axis:]])
    return x


def without_axes(perm: Sequence[int], axes: Iterable[int]) -> list[int]:
    """What is left of a transpose when these axes of its result go."""
    gone = {perm[axis] for axis in axes}
    return inverse(inverse([axis for axis in perm if axis not in gone]))


def squeeze(x: Value, *axes: int) -> Value:
    if x.value is not None:
        return x.build.const(x.value.squeeze(axes))
    if x.shape is None or not axes:
        return x.build.op("Squeeze", x, list(axes)) if axes else x
    source, perm = x.untransposed()
    gone = sorted({perm[normalize_axis(axis, x.rank)] for axis in axes})
    return x.build.op("Squeeze", source, gone).transpose(without_axes(perm, axes))


def move_axis(x: Value, old: int, new: int) -> Value:
    perm = list(range(x.rank))
    perm.insert(new % x.rank, perm.pop(old))
    return x.transpose(perm)


def take(x: Value, indices: Any, axis: int = 0) -> Value:
    if x.value is not None and not isinstance(indices, Value) and x.dtype is not DType.string:
        return x.build.const(np.asarray(x.value.take(np.asarray(indices, np.int64), axis)))
    if isinstance(indices, int) and x.shape and x.shape[axis] == 1 and indices in (0, -1):
        return squeeze(x, axis)
    indices = indices if isinstance(indices, Value) else x.build.const(indices, DType.int64)
    if x.dtype is DType.string and axis != -1 and (x.shape is None or axis < x.rank - 1):
        # ONNX Runtime would copy only the first string of each slice.
        places = reshape(arange(x.build, count_of(x)), shape_of(x)).with_shape(x.shape)
        return take(flatten(x), take(places, indices, axis))
    return x.build.op("Gather", x, indices if indices.dtype is DType.int32 else indices.cast(DType.int64), axis=axis)


def concat(parts: Sequence[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else parts[0].build.op("Concat", *parts, axis=axis)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([unsqueeze(part, axis) for part in parts], axis)


def cut(x: Value, axes: Sequence[int], starts: Lengths, stops: Lengths, steps: Lengths | None = None) -> Value:
    """ONNX's Slice."""
    if not axes:
        return x
    source, perm = (x, None) if x.shape is None else x.untransposed()
    bounds = [vector(x.build, each) for each in (starts, stops)]
    strides = [] if steps is None else [vector(x.build, steps)]
    result = x.build.op("Slice", source, *bounds, [perm[axis] if perm else axis for axis in axes], *strides)
    if perm is None:
        return result
    cuts = {perm[axis] for axis in axes}
    return result.with_shape(tuple(None if i in cuts else n for i, n in enumerate(source.dims))).transpose(perm)


def part(x: Value, axis: int, start: Length, stop: Length = END) -> Value:
    return cut(x, [axis], [start], [stop])


def flip(x: Value, axes: Sequence[int]) -> Value:
    return cut(x, axes, [-1] * len(axes), [-END] * len(axes), [-1] * len(axes))


def pad(x: Value, pairs: Sequence[Sequence[Length]], value: Any = None, mode: str = "constant") -> Value:
    """`pairs` has what goes before and after each axis."""
    if all(isinstance(amount, int) and not amount for pair in pairs for amount in pair):
        return x
    x = x.with_shape((None,) * len(pairs))
    source, perm = x.untransposed()
    amounts = vector(x.build, [pairs[axis][side] for side in (0, 1) for axis in inverse(perm)])
    return x.build.op("Pad", source, amounts, value, mode=mode).with_shape((None,) * x.rank).transpose(perm)


def reduce(op: str, x: Value, axes: Value | Sequence[int] | None, keep: bool = False) -> Value:
    """One of ONNX's reductions. None stands for all axes, and an empty list for none."""
    build, takes_input = x.build, op == "ReduceSum" or x.build.opset >= 18
    if axes is None:
        return build.op(op, x, keepdims=int(keep))
    if isinstance(axes, Value):
        require(takes_input, "axes that are not constant need opset 18 or later")
        return build.op(op, x, axes, keepdims=int(keep), noop_with_empty_axes=1)
    if not axes:
        return x
    source, perm = (x, None) if x.shape is None else x.untransposed()
    chosen = list(axes) if perm is None else sorted(perm[normalize_axis(axis, x.rank)] for axis in axes)
    if takes_input:
        result = build.op(op, source, chosen, keepdims=int(keep))
    else:
        result = build.op(op, source, axes=chosen, keepdims=int(keep))
    return result if perm is None else result.transpose(perm if keep else without_axes(perm, axes))


def any_of(x: Value, axes: Value | Sequence[int] | None = None, keep: bool = False) -> Value:
    return reduce("ReduceSum", x.cast(DType.float32), axes, keep) > 0


def check(condition: Value) -> Value:
    """0, or the end of the run if a Boolean scalar is false. ONNX has no assertion, but a bad index is an error."""
    if condition.value is not None and condition.value.all():
        return condition.build.const(0)
    return take(condition.build.const([0]), (~condition).cast(DType.int64))


def insist(condition: Value) -> None:
    """The same check, made although nothing reads its result."""
    if (result := check(condition)).value is None:
        result.port.operation.is_check = True
