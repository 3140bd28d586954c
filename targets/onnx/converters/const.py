"""Ops that make a tensor from a few numbers, and ops that pass one through."""

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops import traits
from graphdef.ir.tensor import Tensor
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    any_of,
    apply,
    arange,
    equal,
    expand,
    insist,
    is_finite,
    length,
    scalar,
    shape_of,
    tensor,
    where,
    zeros,
)
from graphdef.targets.onnx.registry import converter


@converter("Const", "HostConst")
def const(build: OnnxBuilder, *, value: Tensor) -> Value:
    return build.const(value.array)


@converter("Placeholder", "PlaceholderV2", "_Arg")
def unfed(build: OnnxBuilder) -> Value:
    raise GraphError("an output needs it, but it is not among the graph's inputs")


@converter(traits.IDENTITIES, "RefIdentity", "PlaceholderWithDefault", "EnsureShape", "Copy", "CopyHost", "_EagerConst")
def identity(build: OnnxBuilder, x: Value) -> Value:
    return x


@converter("IdentityN", "_ListToArray", "_ArrayToList")
def identity_n(build: OnnxBuilder, values: list[Value]) -> list[Value]:
    return values


@converter("CheckNumerics", "CheckNumericsV2")
def check_numerics(build: OnnxBuilder, x: Value) -> Value:
    insist(~any_of(~is_finite(x)))
    return x


@converter("ZerosLike")
def zeros_like(build: OnnxBuilder, x: Value) -> Value:
    blank: Value = x.content.zeros_like() if hasattr(x.content, "zeros_like") else zeros(build, shape_of(x), x.dtype)
    return blank


@converter("OnesLike")
def ones_like(build: OnnxBuilder, x: Value) -> Value:
    return expand(build.const(1, x.dtype), shape_of(x))


@converter("Empty")
def empty(build: OnnxBuilder, shape: Value, *, dtype: DType) -> Value:
    return zeros(build, shape, dtype)


@converter("Fill")
def fill(build: OnnxBuilder, dims: Value, value: Value) -> Value:
    return expand(scalar(value), dims)


@converter("Range")
def range_(build: OnnxBuilder, start: Value, limit: Value, delta: Value, *, Tidx: DType) -> Value:
    """ONNX Runtime adds up a float's steps, and their rounding errors too."""
    start, limit, delta = (scalar(x).cast(Tidx) for x in (start, limit, delta))
    if Tidx.is_integer:
        return build.op("Range", start, limit, delta)
    count = apply("Ceil", abs((limit - start) / delta)).cast(DType.int64)
    return start + arange(build, count, Tidx) * delta


@converter("LinSpace")
def lin_space(build: OnnxBuilder, start: Value, stop: Value, num: Value) -> Value:
    last = tensor(build, length(num) - 1, start.dtype)
    steps = arange(build, length(num), start.dtype)
    return where(equal(steps, 0), start, where(equal(steps, last), stop, start + (stop - start) / last * steps))
