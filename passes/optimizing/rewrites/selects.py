"""Branches so small that it is quicker to compute both sides and pick one."""

import math

from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ARITHMETIC
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import is_numpy_number, result_dtype
from graphdef.passes.rewriting import Op, Rewriter, Var, rule

# On floats whose shapes are known, none of these can fail.
_HARMLESS = ARITHMETIC | {"Neg", "Abs", "Square", "Relu", "Identity"}
_MOST_OPS_DEEP = 2
_MOST_ELEMENTS = 1024


@rule(Op("Merge", Var("first"), Var("second"), name="merge"))
def select_instead_of_merge(build: Rewriter, merge: Node, first: Ref, second: Ref) -> Ref | None:
    choice = build.choice(merge)
    if choice is None or not is_numpy_number(result_dtype(build)) or build.shape(choice[0]) != ():
        return None
    predicate, is_true_first = choice
    if not build.fact(first).same_shape(build.fact(second)):
        return None
    if_true, if_false = (_outside_branch(build, ref, predicate, _MOST_OPS_DEEP) for ref in (first, second))
    if if_true is None or if_false is None:
        return None
    if not is_true_first:
        if_true, if_false = if_false, if_true
    return build.op("Select", predicate, if_true, if_false)


def _outside_branch(build: Rewriter, ref: Ref, predicate: Ref, allowance: int) -> Ref | None:
    """A tensor of the same value that is live whichever way the predicate goes."""
    if not build.is_in_branch(ref, predicate):
        return ref
    node = build.producer(ref)
    if node is None:
        return None
    if node.op == "Const":
        return build.const(node.attrs["value"])
    if node.op == "Switch":
        return _outside_branch(build, node.inputs[0], predicate, 0) if node.inputs[1] == predicate else None
    if not allowance or node.op not in _HARMLESS or not node.attrs["T"].is_floating:
        return None
    if not all(_is_small(build, tensor) for tensor in (ref, *node.inputs)):
        return None
    inputs = [_outside_branch(build, tensor, predicate, allowance - 1) for tensor in node.inputs]
    return None if None in inputs else build.like(node, *inputs, name=node.op)


def _is_small(build: Rewriter, ref: Ref) -> bool:
    dims = build.shape(ref)
    return dims is not None and None not in dims and math.prod(size or 0 for size in dims) <= _MOST_ELEMENTS


RULES = (select_instead_of_merge,)
