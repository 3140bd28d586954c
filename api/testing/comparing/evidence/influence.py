"""Which elements of a node's inputs have an effect on some elements of its results."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.ops.traits import (
    ADDITIONS,
    ELEMENTWISE,
    FLOAT_TESTS,
    GATHERS,
    IDENTITIES,
    RESHAPES,
    ROUNDINGS,
    SELECTS,
    SHAPE_READERS,
)
from graphdef.testing.comparing.closeness import Tolerance, difference, is_inexact
from graphdef.testing.comparing.evidence.matching import NumberedBody
from graphdef.testing.comparing.evidence.tape import NodeRun

_FAINT = 1e-6
_REFUSALS = (GraphError, ArithmeticError, ValueError)  # A divisor has become 0, say.

FAR = Tolerance(50, signed_zeros=False)
"""Rounding does not add up to this."""


def informative(value: Any) -> Array:
    """The elements that could show a difference: a NaN is the same whatever went into it."""
    return np.asarray(~np.isnan(value)) if is_inexact(value) else np.ones(np.shape(value), bool)


def influence(execution: NodeRun, live: Sequence[Array | None], index: int) -> Array | None:
    """The elements of one input that bear on the `live` ones of the results, or None if none does.

    An op with no rule here is taken to use all of its inputs.
    """
    op, x = execution.node.op, execution.inputs[index]
    if execution.enters:
        return live[index]
    if op in SHAPE_READERS or all(mask is None for mask in live):
        return None
    found = None if live[0] is None or not x.size else _by_rule(execution, live[0], index)
    if found is None:
        found = informative(x) if op not in FLOAT_TESTS else np.ones(x.shape, bool)
    return found if found.any() or not x.size else None


def _by_rule(execution: NodeRun, live: Array, index: int) -> Array | None:
    op, inputs, x = execution.node.op, execution.inputs, execution.inputs[index]
    if op in IDENTITIES or op in ADDITIONS or op in (RESULT_OP, "AddN", "Cast", "Neg", "Sub"):
        return _unbroadcast(live, x)
    if op in RESHAPES and index == 0:
        return live.reshape(x.shape)
    if op in SELECTS and index:
        chosen = inputs[0] if index == 1 else ~inputs[0]
        if op == "Select":
            chosen = chosen.reshape(chosen.shape + (1,) * (live.ndim - chosen.ndim))
        return _unbroadcast(live & chosen, x)
    if op in ELEMENTWISE and op not in FLOAT_TESTS and x.dtype != object:
        return _unbroadcast(live & _responds(execution, index), x)
    if op == "Softmax":
        shares = execution.outputs[0]
        return np.asarray(live.any(-1, keepdims=True) & (shares > _FAINT) & (shares < 1 - _FAINT))
    if op in GATHERS and index == 0:
        return _looked_up(execution, live)
    return None


def _unbroadcast(mask: Array, x: Array) -> Array:
    mask = np.asarray(mask)
    if mask.shape == x.shape:
        return mask
    extra = mask.ndim - x.ndim
    axes = (*range(extra), *(extra + axis for axis, size in enumerate(x.shape) if size == 1))
    return np.asarray(mask.any(axes)).reshape(x.shape)


def _responds(execution: NodeRun, index: int) -> Array:
    """Where the result moves when an input is nudged up or down. An op that goes in steps gets a push."""
    inputs, (y, *_) = list(execution.inputs), execution.outputs
    x, op = inputs[index], execution.node.op
    if x.dtype == bool:
        others = [~x]
    else:
        step = np.abs(x) / 8 + 0.01 if is_inexact(y) and op not in ROUNDINGS else 2.0 * np.abs(x) + 1
        others = [x + step, x - step, *([] if is_inexact(x) else [x + 1, x - 1])]
    moved = np.zeros(y.shape, bool)
    for other in others:
        inputs[index] = np.asarray(other).astype(x.dtype)
        try:
            result = execution.compute(inputs)[0]
        except _REFUSALS:
            return np.ones(y.shape, bool)
        moved |= np.abs(result - y) > _FAINT if op in ("Sigmoid", "Softplus") else result != y
    return moved


def part_ways(first: NodeRun, second: NodeRun, body: NumberedBody) -> bool:
    """Whether two elementwise ops that agreed on their inputs would not on larger, smaller or equal ones."""
    if first.node.op not in ELEMENTWISE or second.node.op not in ELEMENTWISE:
        return False
    if any(difference(ours, theirs, FAR) for ours, theirs in zip(first.inputs, second.inputs, strict=True)):
        return False
    for index, x in enumerate(first.inputs):
        if body.constant(first.node.inputs[index]) is None and (is_inexact(x) or x.dtype.kind in "iu"):
            beside = first.inputs[-1 - index]
            for other in ((x + 1) * 1e3, (x + 1) * -1e3, x * 1e-3, x * 0.0 + beside):
                inputs = [*first.inputs[:index], np.asarray(other).astype(x.dtype), *first.inputs[index + 1 :]]
                with contextlib.suppress(*_REFUSALS):
                    if difference(first.compute(inputs)[0], second.compute(inputs)[0], FAR):
                        return True
    return False


def _looked_up(execution: NodeRun, live: Array) -> Array | None:
    """The entries that went into live elements."""
    table, *rest = execution.inputs
    axis = int(rest[1]) if len(rest) > 1 else 0
    found = np.zeros(table.shape, bool)
    if execution.node.attrs.get("batch_dims"):
        return None
    if execution.node.op == "GatherNd":
        found[tuple(np.moveaxis(rest[0], -1, 0))] = True
    else:
        axis %= table.ndim
        others = (*range(axis), *range(axis + rest[0].ndim, live.ndim))
        found[(slice(None),) * axis + (rest[0][np.asarray(live.any(others))],)] = True
    return found
