"""Ops that hand a tensor on, or make one from a few numbers."""

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import Ref
from graphdef.ir.shape import Shape
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule(traits.IDENTITIES, "CheckNumerics", "CheckNumericsV2", "Copy", "CopyHost", "DebugIdentity")
def identity(build: BatchBuilder, node: Node, x: Operand) -> Ref:
    return build.like(node, x.ref)


@batching_rule("IdentityN")
def identities(build: BatchBuilder, node: Node, tensors: list[Operand]) -> list[Operand]:
    results = build.outputs(build.like(node, [x.ref for x in tensors]))
    return [Operand(ref, x.batched) for ref, x in zip(results, tensors, strict=True)]


@batching_rule("EnsureShape", "PlaceholderWithDefault")
def ensure_shape(build: BatchBuilder, node: Node, x: Operand, *, shape: Shape) -> Ref:
    return build.like(node, x.ref, shape=None if shape.dims is None else (None, *shape.dims))


@batching_rule("Fill")
def fill(build: BatchBuilder, node: Node, dims: Operand, value: Operand) -> Ref:
    shape = build.vector(dims.shared())
    ones = build.repeated(1, build.dim(shape, 0))
    return build.op("BroadcastTo", build.reshape_rows(value.ref, ones), build.vector(build.size, shape))


@batching_rule("LinSpace")
def lin_space(build: BatchBuilder, node: Node, start: Operand, stop: Operand, num: Operand) -> Ref:
    count = int(num.constant())
    first, last = (build.reshape_rows(build.batched(x), 1) for x in (start, stop))
    if count == 1:
        return first
    step = build.op("RealDiv", build.op("Sub", last, first), count - 1)
    offsets = build.op("Mul", step, build.cast(build.op("Range", 1, count - 1, 1), start.dtype))
    return build.op("ConcatV2", [first, build.op("AddV2", first, offsets), last], 1)
