"""What TensorFlow leaves open, so that another runtime may answer as it likes."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import (
    ARG_REDUCTIONS,
    BROADCASTING_BINARY,
    FUSED_BATCH_NORMS,
    MOVES,
    NOT_UNIQUE,
    POOLS,
    RANDOM_OPS,
    RECTIFIERS,
    REDUCTIONS,
    RESIZES,
    SCANS,
    SORTED_SEGMENT_REDUCTIONS,
    SPARSE_SEGMENT_REDUCTIONS,
    SUMS,
    TENSOR_SCATTERS,
    UNSORTED_SEGMENT_REDUCTIONS,
)
from graphdef.testing.comparing.closeness import as_reals, is_inexact
from graphdef.testing.comparing.noise import is_product
from graphdef.testing.comparing.probes import Compute, Probe
from graphdef.testing.feeds.values import float_info

_SEGMENTS = SORTED_SEGMENT_REDUCTIONS | UNSORTED_SEGMENT_REDUCTIONS | SPARSE_SEGMENT_REDUCTIONS
_OF_MANY = REDUCTIONS | SCANS | POOLS | RESIZES | FUSED_BATCH_NORMS | TENSOR_SCATTERS | _SEGMENTS


class OpenResults(Probe):
    """`is_met` says that a kernel of the run had no one right result. Anything may follow from that, a failure too."""

    is_met = False

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        outputs = compute(inputs)
        with np.errstate(all="ignore"):
            self.is_met = self.is_met or _is_open(node, inputs, outputs, compute)
        return outputs


class OtherChoices(Probe):
    """Flushes denormal numbers, and takes the other zero where either will do: 0 always, other seeds at random."""

    def __init__(self, seed: int, *, any_zero: bool = False) -> None:
        self._rng, self._share, self._any_zero = np.random.default_rng(seed), 0.5 if seed else 1, any_zero

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        if node.op in MOVES or not any(map(is_inexact, inputs)):
            return compute(inputs)
        flips = self._any_zero or _picks(node.op) or _combines_many(node.op) or node.op in RECTIFIERS
        outputs = compute([self._other(value, self._any_zero) for value in inputs])
        return [self._other(value, flips) for value in outputs]

    def _other(self, value: Any, flips: bool) -> Any:
        if not is_inexact(value):
            return value
        if value.dtype.kind == "c":
            other = value.copy()
            other.real, other.imag = (self._other(np.asarray(part), flips) for part in (value.real, value.imag))
            return other
        reals, is_chosen = as_reals(value), self._rng.random(value.shape) < self._share
        # Half floats are computed in a wider type, where they are normal.
        if value.dtype != np.float16:
            reals = np.where(is_chosen & (np.abs(reals) < float_info(value.dtype).tiny), np.copysign(0, reals), reals)
        return np.where(is_chosen & flips & (reals == 0), -reals, reals).astype(value.dtype)


class OtherOrder(Probe):
    """Moves each sum of many by the rounding of its terms, which another order may lose or keep."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        outputs = compute(inputs)
        if not _combines_many(node.op) or not is_inexact(value := outputs[0]):
            return outputs
        steps = float(float_info(value.dtype).eps) * self._rng.uniform(-1, 1, value.shape)
        with np.errstate(all="ignore"):
            sizes = _finite_sizes(compute(list(map(_finite_sizes, inputs)))[0])
            return [np.asarray(value + steps * sizes).astype(value.dtype), *outputs[1:]]


def _picks(op: str) -> bool:
    """Whether it takes the largest or the smallest of some numbers."""
    return "Max" in op or "Min" in op or op == "ClipByValue"


def _combines_many(op: str) -> bool:
    """Whether it adds or multiplies more than two numbers, in an order of its own."""
    is_listed = op in _OF_MANY or op in SUMS or is_product(op) or op in ("L2Loss", "ScatterNd")
    return is_listed and not _picks(op) and op not in BROADCASTING_BINARY


def _is_open(node: Node, inputs: list[Any], outputs: list[Any], compute: Compute) -> bool:
    op = node.op
    if op in RANDOM_OPS or op in NOT_UNIQUE:
        return True
    if op in ARG_REDUCTIONS:
        best = np.take_along_axis(inputs[0], np.expand_dims(outputs[0], int(inputs[1])), int(inputs[1]))
        return _has_nan(inputs[0]) or int(np.count_nonzero(inputs[0] == best)) > best.size
    if op.startswith("NonMaxSuppression"):
        return not _is_finite(inputs[0]) or _has_nan(inputs[1]) or np.unique(inputs[1]).size < inputs[1].size
    if op in _OF_MANY and _picks(op) and op not in REDUCTIONS:
        return any(map(_has_nan, inputs))
    if op == "Mean" and not is_inexact(inputs[0]):
        return not inputs[0].size  # A division by zero.
    if op in FUSED_BATCH_NORMS and not all(map(_is_finite, inputs[1:])):
        return True  # Its factors may be multiplied out.
    if _combines_many(op):
        return _may_overflow(op, inputs, compute)
    match op:
        case "Cast":
            return is_inexact(inputs[0]) and not _fits(inputs[0].real, DType.of(outputs[0].dtype))
        case "Bitcast":
            return _has_nan(inputs[0]) or _has_nan(outputs[0])
        case "LeftShift" | "RightShift":
            return bool(((inputs[1] < 0) | (inputs[1] >= 8 * inputs[0].itemsize)).any())
        case "Div" | "TruncateDiv" | "FloorDiv" | "Mod" | "TruncateMod" | "FloorMod" if inputs[0].dtype.kind == "i":
            return bool(((inputs[0] == np.iinfo(inputs[0].dtype).min) & (inputs[1] == -1)).any())
        case "TopK" | "TopKV2":
            count = outputs[0].shape[-1]
            best = np.sort(inputs[0])[..., ::-1][..., : count + 1]
            is_unsorted = count > 1 and not node.attrs.get("sorted", True)
            return is_unsorted or _has_nan(inputs[0]) or bool((best[..., 1:] == best[..., :-1]).any())
        case "TensorScatterUpdate":
            places = inputs[1].reshape(-1, max(inputs[1].shape[-1], 1))
            return len(np.unique(places, axis=0)) < len(places)
        case "ClipByValue":
            return any(map(_has_nan, inputs)) or bool((inputs[1] > inputs[2]).any())
        case "Empty":
            return not node.attrs.get("init", False)
    return False


def _fits(value: Array, target: DType) -> bool:
    if not target.is_integer:
        return True
    bounds, whole = np.iinfo(target.numpy), np.trunc(as_reals(np.asarray(value)))
    return bool(((whole >= float(bounds.min)) & (whole < float(bounds.max + 1))).all())


def _may_overflow(op: str, inputs: list[Any], compute: Compute) -> bool:
    """Whether some order of the terms leaves the range of their type."""
    floats = list(filter(is_inexact, inputs))
    if not floats:
        return False
    sizes = [np.abs(as_reals(value)) for value in floats]
    if "prod" in op.lower():
        logs = np.log(sizes[0][np.isfinite(sizes[0]) & (sizes[0] > 0)])
        return bool(max(logs[logs > 0].sum(), -logs[logs < 0].sum()) > -np.log(float(float_info(floats[0].dtype).tiny)))
    if "Mean" in op or "Avg" in op:  # The sum may come before the division.
        return bool(sizes[0][np.isfinite(sizes[0])].sum() > float(float_info(floats[0].dtype).max))
    return not all(_is_finite(result) for result in compute(list(map(_finite_sizes, inputs))))


def _finite_sizes(value: Any) -> Any:
    return np.where(np.isfinite(value), np.abs(value), 0).astype(value.dtype) if is_inexact(value) else value


def _has_nan(value: Any) -> bool:
    return is_inexact(value) and bool(np.isnan(as_reals(value)).any())


def _is_finite(value: Any) -> bool:
    return not is_inexact(value) or bool(np.isfinite(as_reals(value)).all())
