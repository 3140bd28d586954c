"""Whether a difference is only one of rounding.

No fixed tolerance can tell: a subtraction or a Floor makes a last bit as large as it likes. So the first graph is run
again, in float64 and with each result rounded other ways. That shows, element by element, how far it can be trusted
itself, and the second graph may be off by a few times as much.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.testing.comparing.closeness import BITS, Tolerance, as_reals, difference, is_inexact, mismatches
from graphdef.testing.comparing.judge import Finding, Verdict
from graphdef.testing.comparing.noise import Jiggler
from graphdef.testing.comparing.probes import Compute, DrawRecorder, DrawReplayer, Probe
from graphdef.testing.comparing.sides import Feeds, Result, Side
from graphdef.testing.feeds.values import float_info

Runs: TypeAlias = list[Result]

_JIGGLES = 20
_TIMES_THE_ERROR = 4
_WAYS_TO_PAIR_DRAWS = 12


def beyond_rounding(before: Side, after: Side, feeds: Feeds, verdict: Verdict, *, regroups: bool) -> Verdict | None:
    """What is left of a difference. With `regroups`, the same formula may be computed less accurately."""
    draws, runs = DrawRecorder(), 1 + (before.is_stateful or after.is_stateful)
    old = before.run_afresh(feeds, runs, [draws])
    # No wider type tells whether these only overflow sooner.
    if any(np.asarray(value).dtype.char in "dD" and _is_extreme(np.asarray(value)) for value in feeds.values()):
        return None

    def run(side: Side, guess: int, *probes: Probe) -> Runs:
        return side.run_afresh(feeds, runs, [*probes, DrawReplayer(draws, guess)])

    wide = run(before, 0, Widener())
    others = [run(before, 0, Jiggler(seed)) for seed in range(_JIGGLES)]
    others += [other for other in (wide, run(before, 0, _Saturator())) if not isinstance(other[-1], GraphError)]
    if any(isinstance(other[-1], GraphError) != isinstance(old[-1], GraphError) for other in others):
        return None  # Rounding decides whether it fails.
    spreads = [(old, other) for other in others]
    # Then it is enough that the two are the same in float64.
    may_differ = regroups or Ranges.of(before, feeds).is_extreme
    for guess in range(_WAYS_TO_PAIR_DRAWS if before.is_random else 1):
        new = run(after, guess)
        own = [(new, run(after, guess, Jiggler(seed))) for seed in range(_JIGGLES if regroups else 0)]
        left = _difference(old, new, spreads + own, verdict)
        if left and may_differ:
            left = _difference(wide, run(after, guess, Widener()), spreads, verdict) and left
        if not left:
            break
    return left


def _difference(old: Runs, new: Runs, spreads: Sequence[tuple[Runs, Runs]], failure: Verdict) -> Verdict | None:
    """Each of the `spreads` is two sets of runs that differ only in rounding."""
    for run, (first, second) in enumerate(zip(old, new, strict=False)):
        if isinstance(first, GraphError) or isinstance(second, GraphError):
            return failure
        for label, value in first.items():
            if value is None or second.get(label) is None:
                if label == failure.label:
                    return failure
                continue
            pairs = [(_value(plain, run, label), _value(moved, run, label)) for plain, moved in spreads]
            if how := difference(value, without_noise(value, second[label], pairs), BITS):
                return Verdict(Finding.DIFFERENT, f"{'on a second run, ' * run}{label} {how}", label)
    return None


def _value(results: Runs, run: int, label: str) -> Array | None:
    result = results[min(run, len(results) - 1)]
    return None if isinstance(result, GraphError) else result.get(label)


def without_noise(old: Array, new: Array, spreads: Sequence[tuple[Array | None, Array | None]]) -> Array:
    """The new value, with the old elements wherever rounding explains the change."""
    pairs = [(plain, moved) for plain, moved in spreads if plain is not None and moved is not None]
    if any(plain.shape != moved.shape for plain, moved in pairs):
        return old
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        return new
    is_open = np.zeros(old.shape, bool)  # Where rounding makes the value jump.
    slack = np.zeros_like(as_reals(old)) if is_inexact(old) else np.zeros(())
    for plain, moved in (pair for pair in pairs if pair[0].shape == old.shape):
        if not is_inexact(old):
            is_open |= mismatches(plain, moved, BITS)
            continue
        first, second = as_reals(plain), as_reals(moved)
        with np.errstate(all="ignore"):
            gaps = np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0, np.abs(first - second))
            slack = np.maximum(slack, _TIMES_THE_ERROR * np.where(np.isfinite(gaps), gaps, 0))
        is_open |= ~np.isfinite(gaps).all(axis=-1) if old.dtype.kind == "c" else ~np.isfinite(gaps)
    if not is_inexact(old):
        return np.where(is_open, old, new)
    # What is zero by cancellation has no certain sign, and what is subnormal has few certain bits.
    may_flip = (slack > 0).any(axis=-1) if old.dtype.kind == "c" else slack > 0
    slack = slack + 4 * float(float_info(old.dtype).smallest_subnormal)
    strict, lax = (mismatches(old, new, Tolerance(1, slack, signed_zeros)) for signed_zeros in (True, False))
    return np.where(is_open | ~np.where(may_flip, lax, strict), old, new)


class Widener(Probe):
    """Computes in float64 whatever can be. The graph sees each result rounded, and the next kernel gets it whole."""

    def __init__(self) -> None:
        self._unrounded: dict[int, tuple[Array, Array]] = {}

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        signature = op_signature(node.op)
        if signature is None or signature.is_stateful or node.op == "Bitcast" or not any(map(is_inexact, inputs)):
            return compute(inputs)
        values = signature.with_defaults(node.attrs)
        types = {name: _wide(value) for name, value in values.items() if type(value) is DType}
        try:
            results = self._evaluate(node.with_attrs(**types), list(map(self._widened, inputs)))
        except GraphError:  # Not every op takes float64, and a call needs its function.
            return compute(inputs)
        return list(map(self._rounded, results, signature.output_dtypes(values)))

    def _evaluate(self, node: Node, inputs: list[Any]) -> list[Array]:
        return list(evaluate(node, inputs))

    def _widened(self, value: Any) -> Any:
        if id(value) in self._unrounded:
            return self._unrounded[id(value)][1]
        return value.astype(_wide(DType.of(value.dtype)).numpy) if is_inexact(value) else value

    def _rounded(self, result: Array, dtype: DType) -> Array:
        with np.errstate(all="ignore"):
            rounded = result.astype(dtype.numpy, copy=False)
        self._unrounded[id(rounded)] = rounded, result  # Holding the array keeps its id its own.
        return rounded


class _Saturator(Widener):
    """An exponential leaves even the range of float64. Here it stops at the last finite number, or the last above 0."""

    def _evaluate(self, node: Node, inputs: list[Any]) -> list[Array]:
        results = super()._evaluate(node, inputs)
        if node.op in ("Exp", "Softmax", "Sigmoid", "Softplus") and results[0].dtype.kind == "f":
            info = float_info(results[0].dtype)
            return [np.where(np.isfinite(inputs[0]), np.clip(results[0], info.tiny, info.max), results[0])]
        return results


def _wide(dtype: DType) -> DType:
    return DType.float64 if dtype.is_floating else DType.complex128 if dtype.is_complex else dtype


class Ranges(Probe):
    """What kinds of number a graph meets in one run."""

    has_non_finite = is_extreme = False

    @classmethod
    def of(cls, side: Side, feeds: Feeds) -> Ranges:
        ranges = cls()
        side.run_afresh(feeds, 1 + side.is_stateful, [ranges])
        return ranges

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        self._note(inputs)
        outputs = compute(inputs)
        self._note(outputs)
        return outputs

    def _note(self, values: list[Any]) -> None:
        for value in filter(is_inexact, values):
            self.has_non_finite |= not np.isfinite(as_reals(value)).all()
            self.is_extreme |= _is_extreme(value)


def _is_extreme(value: Array) -> bool:
    """Whether the product of two such numbers could overflow or underflow."""
    sizes, info = np.abs(as_reals(value)), float_info(value.dtype)
    sizes = sizes[np.isfinite(sizes) & (sizes != 0)]
    return bool(((sizes > math.sqrt(float(info.max)) / 2) | (sizes < math.sqrt(float(info.tiny)))).any())
