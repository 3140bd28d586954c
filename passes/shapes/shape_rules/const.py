"""Constants, placeholders, ops that make a tensor from a few numbers, and ops that pass one through."""

import math

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.shape import Shape
from graphdef.ir.tensor import Tensor
from graphdef.passes.shapes.binding import UninferableError
from graphdef.passes.shapes.calls import InferenceContext
from graphdef.passes.shapes.facts import MAX_VALUE_SIZE, Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, declared, lone_size, require, shape_like
from graphdef.passes.shapes.sizes import compatible, merge


@shape_rule("Const", "HostConst")
def const(*, node: Node, dtype: DType) -> Result:
    tensor = node.attrs.get("value")
    if not isinstance(tensor, Tensor):
        raise UninferableError("it has no value")
    shape = tensor.shape
    if math.prod(shape) <= MAX_VALUE_SIZE and tensor.dtype is dtype:
        try:
            return Fact(dtype, shape, tensor.array)
        except GraphError:
            pass  # It is malformed, or of a type that NumPy lacks.
    return shape


@shape_rule("Placeholder", "PlaceholderV2")
def placeholder(*, node: Node, context: InferenceContext) -> Result:
    return declared(context.graph.placeholder_dims(node))


@shape_rule("PlaceholderWithDefault")
def placeholder_with_default(default: Fact, *, shape: Shape) -> Result:
    # Nothing checks the default against the declared shape when the graph runs.
    return declared(shape.dims) if compatible(shape.dims, default.sizes) else None


@shape_rule(*traits.IDENTITIES, RESULT_OP, "RefIdentity", "Copy", "CopyHost", "_EagerConst")
@shape_rule("DebugIdentity", "DebugIdentityV3", "DebugGradientRefIdentity")
def identity(x: Fact) -> Result:
    return x


@shape_rule("IdentityN")
def identity_n(values: list[Fact]) -> list[Fact]:
    return list(values)


@shape_rule("EnsureShape")
def ensure_shape(x: Fact, *, shape: Shape) -> Result:
    sizes = merge(x.sizes, declared(shape.dims), "the shape of its input and the one that it ensures")
    return x if sizes == x.sizes else Fact(x.dtype, sizes, content=x.content)


@shape_rule("CheckNumerics", "CheckNumericsV2")
def check_numerics(x: Fact) -> Result:
    return shape_like(x)


@shape_rule("ZerosLike")
def zeros_like(x: Fact) -> Result:
    return x if x.dtype is DType.variant else shape_like(x)


@shape_rule("Empty", "Fill")
def fill(dims: Fact, value: Fact | None = None) -> Result:
    return dims.items


@shape_rule("Range")
def range_(start: Fact, limit: Fact, delta: Fact) -> Result:
    if lone_size(start) == 0 and lone_size(delta) == 1:
        return (lone_size(limit),)
    if start.value is None or limit.value is None or delta.value is None:
        return (None,)
    require(start.value.size == limit.value.size == delta.value.size == 1, "its inputs must be scalars")
    first, end, step = start.value.item(), limit.value.item(), delta.value.item()
    require(
        step != 0 and (first <= end if step > 0 else first >= end), f"steps of {step} do not lead from {first} to {end}"
    )
    if isinstance(step, int):
        return (-((first - end) // step),)
    with np.errstate(all="ignore"):  # The count depends on rounding in the tensor's own precision.
        return (math.ceil(float(np.abs((limit.value - start.value) / delta.value).item())),)


@shape_rule("LinSpace")
def lin_space(start: Fact, stop: Fact, num: Fact) -> Result:
    return (lone_size(num),)


@shape_rule("SobolSample")
def sobol_sample(dim: Fact, num_results: Fact, skip: Fact) -> Result:
    return lone_size(num_results), lone_size(dim)
