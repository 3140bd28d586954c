"""What can be proven about the sign of a real tensor's elements from the few ops that made it."""

import numpy as np

from graphdef.ir.node import Node
from graphdef.ir.ops.algebra import KEEP_ZEROS, SIGN_BIT_CLEAR
from graphdef.ir.ops.traits import ADDITIONS, REORDERINGS, RESHAPES, SLICES, SPLITS
from graphdef.ir.refs import Ref
from graphdef.passes.rewriting import Rewriter

_MOST_STEPS = 6
# Each element of their results is one of their first input's.
_MOVES = RESHAPES | REORDERINGS | (SLICES - SPLITS) | {"Identity", "Switch"}


def is_never_negative_zero(build: Rewriter, ref: Ref, steps: int = _MOST_STEPS) -> bool:
    """For a tensor of floats."""
    value, node = build.value(ref), build.producer(ref)
    if value is not None:
        return not (np.signbit(value) & (value == 0)).any()
    if node is None or not steps:
        return False
    if node.op in SIGN_BIT_CLEAR or node.op in ("Cos", "ZerosLike", "OnesLike") or _is_cast_from_integer(build, node):
        return True
    if node.op in ADDITIONS:  # A sum is -0.0 only if both terms are.
        return any(is_never_negative_zero(build, x, steps - 1) for x in node.inputs)
    if node.op in ("Maximum", "Minimum", "Merge", "Pack"):
        return len(node.inputs) <= 2 and all(is_never_negative_zero(build, x, steps - 1) for x in node.inputs)
    if node.op == "Sub" and _is_never_zero(build, node.inputs[1]):
        return True
    if node.op in _MOVES or node.op in KEEP_ZEROS or node.op in ("Sub", "BiasAdd"):
        return is_never_negative_zero(build, node.inputs[0], steps - 1)
    return False


def has_clear_sign_bit(build: Rewriter, ref: Ref) -> bool:
    """For a tensor of floats: whether every element is NaN, 0.0 or above."""
    node = build.producer(ref)
    for _ in range(_MOST_STEPS):
        if node is None or not (node.op in _MOVES or node.op in ("Sqrt", "Tanh", "Softsign")):
            break
        node = build.producer(node.inputs[0])
    return node is not None and node.op in SIGN_BIT_CLEAR


def _is_cast_from_integer(build: Rewriter, node: Node) -> bool:
    return node.op == "Cast" and (node.attrs["SrcT"].is_integer or node.attrs["SrcT"].name == "bool")


def _is_never_zero(build: Rewriter, ref: Ref) -> bool:
    value = build.value(ref)
    return value is not None and bool(value.all())
