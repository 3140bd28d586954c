"""The shape that a dropout's mask gives to a tensor, which must outlast the mask."""

from graphdef.ir.builder import Builder
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import BROADCASTING_BINARY, ENTERS, SWITCHES
from graphdef.ir.refs import Ref, producer
from graphdef.passes.shapes import Shapes

_OF_FIRST_SHAPE = SWITCHES | ENTERS | {"Cast", "Floor", "Identity", "LogicalNot", "ZerosLike", "BroadcastTo"}


def broadcast_as_masked(build: Builder, facts: Shapes, uniform: Node, source: Ref, end: Node) -> Ref:
    """`source` in the shape of `end`, which applies to it a mask that is made from the draws of `uniform`."""
    result = source
    if facts[source].same_shape(facts[end.name]):
        return result
    for shape in _shapes_brought_in(build, facts, uniform, source, end):
        if isinstance(shape, tuple):  # The control edge puts the constant in the loop or branch where `source` is.
            anchor = build.op("Identity", source, name=f"{end.name}/unmasked")
            shape = build.const(shape, "int32", name=f"{end.name}/mask_shape", control_inputs=[anchor])
        own = build.op("Shape", result, out_type=build.dtype_of(shape), name=f"{end.name}/Shape")
        both = build.op("BroadcastArgs", own, shape, name=f"{end.name}/BroadcastArgs")
        result = build.op("BroadcastTo", result, both, name=f"{end.name}/BroadcastTo")
    return result


def _shapes_brought_in(
    build: Builder, facts: Shapes, uniform: Node, source: Ref, end: Node
) -> list[Ref | tuple[int | None, ...]]:
    """The shapes in the mask's recipe, known or computed, that are not proven to add nothing to that of `source`."""
    recipe = _recipe(build, source, end)
    shapes: list[Ref | tuple[int | None, ...]] = []
    for ref in recipe:
        node, fact = build.nodes[producer(ref)], facts[ref]
        is_origin = node is uniform or node.op in ("Const", "BroadcastTo")
        if ref == source or not is_origin or facts[source].covers(fact):
            continue
        if fact.shape is not None and None not in fact.shape:
            shapes.append(fact.shape)
        elif not _measures(build, facts, shape := node.inputs[node is not uniform], source, recipe):
            shapes.append(shape)
    return list(dict.fromkeys(shapes))


def _recipe(build: Builder, source: Ref, end: Node) -> list[Ref]:
    """The tensors whose shapes are broadcast together into that of `end`."""
    found = [end.name]
    for ref in found:
        node = build.nodes[producer(ref)]
        if ref == source:
            continue
        if node.op == "Select":  # Unlike SelectV2, it does not broadcast.
            reads = node.inputs[1:]
        elif node.op in BROADCASTING_BINARY or node.op == "SelectV2":
            reads = node.inputs
        else:
            reads = node.inputs[: node.op in _OF_FIRST_SHAPE]
        found.extend(read for read in dict.fromkeys(reads) if read not in found)
    return found


def _measures(build: Builder, facts: Shapes, shape: Ref, source: Ref, recipe: list[Ref]) -> bool:
    """Whether it is the shape of the tensor that is masked, or of another one whose shape is accounted for."""
    node = build.nodes[producer(shape)]
    return node.op == "Shape" and (node.inputs[0] in recipe or facts[node.inputs[0]].same_shape(facts[source]))
