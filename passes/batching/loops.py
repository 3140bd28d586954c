"""The last resort: a While loop that runs some nodes once for each row, and stacks their results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from attrs import frozen

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.subgraphs import Subgraph, add_while
from graphdef.passes.shapes.facts import Fact

_UNSTACKABLE = (DType.variant, DType.resource)


@frozen
class LoopRegion:
    """Nodes of `source`, the tensors that they read from outside, those that are wanted, and nodes that must run."""

    source: Graph
    nodes: Sequence[Node]
    inputs: Mapping[Ref, Operand]
    outputs: Mapping[Ref, Fact]
    effects: Sequence[str]


def loop_over_rows(build: BatchBuilder, region: LoopRegion) -> tuple[str, list[Ref]]:
    """The loop's node, and a batched tensor for each output of the region."""
    _check_fits_in_loop(region)
    lists = [
        build.op("TensorListReserve", -1, build.size, element_dtype=fact.dtype) for fact in region.outputs.values()
    ]
    state = [build.const(0), build.size, *(x.ref for x in region.inputs.values()), *lists]
    condition = Subgraph(build, state)
    has_rows_left = condition.build.op("Less", *condition.arguments[:2])
    loop = add_while(build, state, condition.finish("has_rows_left", [has_rows_left]), _step(build, region, state))
    filled = build.outputs(loop)[len(state) - len(lists) :]
    rows = zip(filled, region.outputs.values(), strict=True)
    return loop, [_stacked(build, handle, fact, list(region.inputs.values())) for handle, fact in rows]


def _check_fits_in_loop(region: LoopRegion) -> None:
    if any(x.batched and x.dtype in _UNSTACKABLE for x in region.inputs.values()):
        raise CannotBatchError("it takes a tensor list or other container that holds all rows at once")
    if any(fact.dtype in _UNSTACKABLE for fact in region.outputs.values()):
        raise CannotBatchError("it gives each row a resource or container, and those cannot be stacked")
    for node in region.nodes:
        signature = region.source.signature(node)
        if signature is None:
            raise CannotBatchError(f"the op {node.op!r:.200} is unknown, so it cannot be put in a loop")
        if signature.takes_refs and node.inputs[0] in region.inputs:
            raise CannotBatchError(f"the op {node.op} takes a reference, which cannot be passed into a loop")


def _step(outer: BatchBuilder, region: LoopRegion, state: Sequence[Ref]) -> FunctionRef:
    inside = {node.name for node in region.nodes}
    step = Subgraph(outer, state, avoiding=inside)
    build, (index, *rest) = step.build, step.arguments
    kept, lists = rest[: 1 + len(region.inputs)], rest[1 + len(region.inputs) :]
    rows = {
        ref: build.op("GatherV2", argument, index, 0, name="row") if x.batched else argument
        for (ref, x), argument in zip(region.inputs.items(), kept[1:], strict=True)
    }
    for node in region.nodes:
        inputs, waits = [rows.get(ref, ref) for ref in node.inputs], filter(inside.__contains__, node.control_inputs)
        build.copy(node.replace(inputs=inputs, control_inputs=waits).with_attrs(_class=None))
    pairs = zip(lists, region.outputs, strict=True)
    written = [build.op("TensorListSetItem", handle, index, result) for handle, result in pairs]
    return step.finish("one_row", [build.op("AddV2", index, 1), *kept, *written], region.effects)


def _stacked(build: BatchBuilder, handle: Ref, row: Fact, operands: Sequence[Operand]) -> Ref:
    shape = build.shape_from(row, operands) or _open_shape(build, row, operands)
    stack = build.op("TensorListStack", handle, shape, element_dtype=row.dtype, name="rows_must_have_one_shape")
    return build.op(
        "Identity", stack
    )  # This takes the old node's name, and the stack keeps one that explains an error.


def _open_shape(build: BatchBuilder, row: Fact, operands: Sequence[Operand]) -> Ref:
    """An element shape that leaves to the rows what is unknown. With no rows, a size is 0 and so is the rank."""
    any_rows = build.op("Minimum", build.size, 1)
    if row.rank is None:
        # This is the scalar -1 if there are rows, and an empty vector if not.
        return build.op("Reshape", build.repeated(-1, any_rows), build.repeated(0, build.op("Sub", 1, any_rows)))
    unknown = build.op("Neg", any_rows)
    return build.vector([unknown if size is None else size for size in build.sizes_from(row, operands)])
