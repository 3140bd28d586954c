"""Whether two tensors are the same."""

from typing import Any

import attrs
import numpy as np

from graphdef.ir.dtypes import Array, DType

_RELATIVE_TOLERANCES = {"float64": 1e-12, "complex128": 1e-12, "float32": 2e-5, "complex64": 2e-5, "float16": 1e-2}
_COARSEST_TOLERANCE = 6e-2  # bfloat16, and the types of eight bits
_DWARFS = 100


@attrs.frozen
class Tolerance:
    """`scale` multiplies the dtype's own tolerance, so 0 asks for the same bits. `slack` is absolute.

    As an array, it has the shape that `as_reals` gives.
    """

    scale: float = 1
    slack: float | Array = 0
    signed_zeros: bool = True


BITS = Tolerance(0)


def is_inexact(value: Any) -> bool:
    return isinstance(value, np.ndarray) and (value.dtype.kind in "fc" or "float" in value.dtype.name)


def relative_tolerance(dtype: np.dtype[Any]) -> float:
    return _RELATIVE_TOLERANCES.get(dtype.name, _COARSEST_TOLERANCE)


def as_reals(value: Array) -> Array:
    """Doubles, with the two parts of a complex number along a new last axis."""
    if value.dtype.kind == "c":
        return np.stack([value.real, value.imag], axis=-1).astype(np.float64)
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN counts as invalid.
        return value.astype(np.float64)


def describe_type(value: Array | None) -> str:
    return "no value" if value is None else f"{DType.of(value.dtype)}{list(value.shape)}"


def difference(before: Array | None, after: Array | None, tolerance: Tolerance) -> str | None:
    """How `after` differs from `before`, in words, or None if it does not. One NaN is as good as another."""
    if before is None or after is None or before.dtype != after.dtype or before.shape != after.shape:
        return None if before is after else f"was {describe_type(before)} and is {describe_type(after)}"
    if before.dtype.kind != "O" and before.tobytes() == after.tobytes():
        return None
    wrong = mismatches(before, after, tolerance)
    if not wrong.any():
        return None
    index = tuple(np.argwhere(wrong)[0].tolist())
    change = f"was {_shown(before[index])} and is {_shown(after[index])}"
    return f"{change} at {list(index)} ({wrong.sum():,} of {wrong.size:,} elements differ)" if index else change


def mismatches(before: Array, after: Array, tolerance: Tolerance) -> Array:
    """True where two arrays of one dtype and shape differ."""
    if before.dtype.kind == "O":
        # What handles and variants hold is compared under labels of its own: see `Contents`.
        pairs = zip(before.flat, after.flat, strict=True)
        return np.array([isinstance(old, bytes) and old != new for old, new in pairs], bool).reshape(before.shape)
    if not is_inexact(before):
        return np.asarray(before != after)
    old, new = as_reals(before), as_reals(after)
    with np.errstate(all="ignore"):
        same = (old == new) | (np.isnan(old) & np.isnan(new))
        if tolerance.scale:
            finite = np.isfinite(old)
            sizes, gaps = np.where(finite, np.abs(old), 0), np.abs(old - new) - tolerance.slack
            share, finite = tolerance.scale * relative_tolerance(before.dtype), finite & np.isfinite(new)
            same |= finite & (gaps <= share * sizes)
            if (finite & ~same).any():
                # A sum near zero carries the rounding of its terms, which are about as large as its peers.
                same |= finite & (gaps <= share * (sizes + mean_of_peers(sizes)))
    if tolerance.signed_zeros:
        same &= (old != 0) | (new != 0) | (np.signbit(old) == np.signbit(new))
    return np.asarray(~same.all(axis=-1) if before.dtype.kind == "c" else ~same)


def mean_of_peers(sizes: Array) -> Array:
    """For each of some finite magnitudes, the mean of all those that do not dwarf it."""
    ordered = np.sort(sizes, axis=None)
    counts = _count_peers(ordered, sizes)
    return np.asarray(np.cumsum(ordered / ordered.size)[counts - 1] * (ordered.size / counts))


def most_among_peers(sizes: Array, amounts: Array) -> Array:
    """For each of some finite magnitudes, the largest amount that goes with one that does not dwarf it."""
    order = np.argsort(sizes, axis=None)
    return np.asarray(np.maximum.accumulate(amounts.ravel()[order])[_count_peers(sizes.ravel()[order], sizes) - 1])


def _count_peers(ordered: Array, sizes: Array) -> Array:
    """An element near zero is taken to be as large as the median, but no larger than 1: most may be masked.

    Nothing up to 1 dwarfs anything, since the tail of a softmax magnifies the rounding of its logits.
    """
    nonzero = ordered[np.searchsorted(ordered, 0, "right") :]
    least = np.clip(nonzero[(nonzero.size - 1) // 2], 1 / _DWARFS, 1) if nonzero.size else 0
    return np.asarray(np.searchsorted(ordered / _DWARFS, np.maximum(sizes, least), "right"))


def _shown(element: Any) -> str:
    return repr(element[:60]) if isinstance(element, bytes) else str(element)
