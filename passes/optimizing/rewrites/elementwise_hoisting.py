"""Elementwise work between two ops that move elements. Doing the work first brings those two together."""

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import BROADCASTING_BINARY, RESHAPES, UNARY_ELEMENTWISE
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import is_permutation, reshape_target, reshapes_alike, with_input
from graphdef.passes.rewriting import Const, Op, Rewriter, rule

_MOST_STEPS = 12
_ELEMENTWISE = UNARY_ELEMENTWISE | BROADCASTING_BINARY | {"BiasAdd"}

Step = tuple[Node, int]  # A node, and which of its inputs is not a constant.


@rule(Op(RESHAPES, ..., name="outer"))
def merge_reshapes_around_elementwise(build: Rewriter, outer: Node) -> Ref | None:
    steps, inner, width = _elementwise_run(build, outer.inputs[0])
    if not steps or inner is None or inner.op not in RESHAPES:
        return None
    x = inner.inputs[0]
    before, between = build.shape(x), build.shape(inner.name)
    if width is not None:
        # Vectors must meet the same last axis, and BiasAdd needs two axes.
        if before is None or between is None or min(len(before), len(between)) < 2:
            return None
        if not before[-1] == between[-1] == width:
            return None
    if outer.op == "Reshape":
        shape = outer.inputs[1]
        return build.op("Reshape", _replay(build, steps, x), shape) if reshapes_alike(build, x, inner, shape) else None
    if build.fact(x).same_shape(build.fact(outer.name)):
        return _replay(build, steps, x)
    target = reshape_target(build.shape(outer.name))
    return None if target is None else build.op("Reshape", _replay(build, steps, x), build.const(target, "int32"))


@rule(Op("Transpose", Op(_ELEMENTWISE, ..., name="last"), Const("outer")))
def merge_transposes_around_elementwise(build: Rewriter, last: Node, outer: Array) -> Ref | None:
    steps, inner, width = _elementwise_run(build, last.name)
    if not steps or inner is None or inner.op != "Transpose" or width is not None:
        return None
    order = build.value(inner.inputs[1])
    if order is None or order.shape != outer.shape or not is_permutation(order) or not is_permutation(outer):
        return None
    return build.op("Transpose", _replay(build, steps, inner.inputs[0]), build.const(order[outer]))


def _elementwise_run(build: Rewriter, ref: Ref) -> tuple[list[Step], Node | None, int | None]:
    """The elementwise nodes that lead only to `ref`, first one first, and the node before them.

    Their other operands are scalar constants, or constant vectors of one width, which comes last.
    """
    steps: list[Step] = []
    width = None
    node = build.producer(ref)
    while node is not None and node.op in _ELEMENTWISE and build.is_single_use(node.name) and len(steps) < _MOST_STEPS:
        index = 0
        if len(node.inputs) == 2:
            index = int(build.value(node.inputs[1]) is None)
            operand = build.value(node.inputs[1 - index])
            if operand is None or operand.ndim > 1 or (operand.ndim and width not in (None, len(operand))):
                break
            if node.op == "BiasAdd" and (index or not operand.ndim or build.attrs(node)["data_format"] != b"NHWC"):
                break
            if build.attrs(node).get("incompatible_shape_error") is False:
                break
            width = len(operand) if operand.ndim else width
        steps.append((node, index))
        node = build.producer(node.inputs[index])
    return steps[::-1], node, width


def _replay(build: Rewriter, steps: list[Step], x: Ref) -> Ref:
    for node, index in steps:
        x = with_input(build, node, index, x)
    return x


RULES = (merge_reshapes_around_elementwise, merge_transposes_around_elementwise)
