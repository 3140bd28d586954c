"""Telling rounding noise from a real difference.

Folding constants into a convolution or a matmul may change rounding. A later Floor, ArgMax or subtraction can make
that as large as it likes, so no tolerance on the outputs tells it from a fault. It is therefore judged where it
arises. `Settler` follows the result of each product through the linear ops behind it. Where such a value leaves
them, and is within rounding of one seen before on either side, that earlier value takes its place. The graphs then
go on from the same bits, and whatever still differs is real.
"""

import math
from collections.abc import Hashable
from typing import Any

import attrs
import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import (
    DIVISIONS,
    FUSED_BATCH_NORMS,
    MOVES,
    PLAIN_IDENTITIES,
    PRODUCTS,
    RECTIFIERS,
    ROUTING,
    SUMS,
)
from graphdef.testing.comparing.closeness import as_reals, is_inexact, relative_tolerance
from graphdef.testing.comparing.probes import Compute, Probe
from graphdef.testing.feeds.values import float_info


def is_product(op: str) -> bool:
    return op in PRODUCTS or (op.startswith("_") and ("Conv" in op or "MatMul" in op))


def _passes_on(op: str) -> bool:
    return op in PLAIN_IDENTITIES or op in ROUTING or op == "IdentityN"


def _keeps_places(op: str) -> bool:
    return op in RECTIFIERS or op in ("Cast", "Neg")


def _carries(op: str) -> bool:
    """Whether it makes an error no larger, and a pass may remove it or fuse it into a product."""
    return op in MOVES or _keeps_places(op)


@attrs.frozen(eq=False)
class _Noise:
    """What is known about the rounding of a tensor.

    `magnitude` is the size of the terms that went into it, which cancellation does not shrink. `reach` bounds
    what any regrouping of them could compute on the way. `licensed` says that a product is among them. `each` is the
    magnitude element by element, so that a huge term in one place excuses nothing in another.
    """

    magnitude: float
    reach: float
    tolerance: float
    licensed: bool
    each: Array

    def joined(self, other: "_Noise") -> "_Noise":
        bounds = map(max, attrs.astuple(self)[:-1], attrs.astuple(other)[:-1])
        return _Noise(*bounds, np.maximum(self.each, other.each))  # type: ignore[call-arg]

    def slack(self, value: Array) -> Array:
        """In the shape that `as_reals` gives."""
        return np.asarray(self.tolerance * (self.each[..., None] if value.dtype.kind == "c" else self.each))


class Settler(Probe):
    """Use one for both sides, and call `change_sides` between them."""

    def __init__(self) -> None:
        self._noise: dict[Hashable, _Noise] = {}
        self._settled: dict[Hashable, Array] = {}
        self._exits: dict[Hashable, list[tuple[Array, Array, Array]]] = {}
        self._overflowing: set[Hashable] = set()
        self._first_side = True
        self.overflowed = False
        """Whether the sides parted where regrouping may overflow or meet a NaN, so that the run shows nothing."""

    def change_sides(self) -> None:
        self._first_side = False

    def cancellation(self, value: Any) -> float | Array:
        """How far the rounding of the terms of its last sums may have moved a tensor."""
        noise = self._noise_of(value)
        return 0 if noise is None else noise.slack(value) / 8

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        if _passes_on(node.op):
            return compute(inputs)
        carried = _carried_inputs(node, len(inputs))
        inputs = [value if index < carried else self._settle(value) for index, value in enumerate(inputs)]
        outputs = compute(inputs)
        if carried or is_product(node.op):
            self._follow(node, inputs, outputs[:1] if node.op in FUSED_BATCH_NORMS else outputs, compute)
        return outputs

    def results(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self._settle(value) for name, value in values.items()}

    def _noise_of(self, value: Any) -> _Noise | None:
        return self._noise.get(_content(value)) if is_inexact(value) else None

    def _follow(self, node: Node, inputs: list[Any], outputs: list[Any], compute: Compute) -> None:
        operands = list(filter(is_inexact, inputs))
        known = [self._noise_of(value) for value in operands]
        if not operands or (_carries(node.op) and not any(known)) or not all(map(is_inexact, outputs)):
            return
        if is_product(node.op):
            known = [None if noise and noise.licensed else noise for noise in known]  # Those are settled.
        terms = [noise or _plain(value) for noise, value in zip(known, operands, strict=True)]
        with np.errstate(all="ignore"):
            magnitude = _combine(node, operands, [term.magnitude for term in terms], least=0)
            reach = _combine(node, operands, [term.reach for term in terms], least=1)
        each = _each(node, inputs, terms, compute)
        for port, output in enumerate(outputs):
            own = _plain(output)
            most = max(magnitude, own.magnitude) if math.isfinite(magnitude) else own.magnitude
            noise = _Noise(
                most,
                max(reach, own.reach) if math.isfinite(reach) else math.inf,
                max(term.tolerance for term in (own, *terms)),
                is_product(node.op) or any(term.licensed for term in terms),
                np.maximum(own.each, most if each is None else np.fmin(each[port], most)),
            )
            key = _content(output)
            self._noise[key] = noise.joined(self._noise[key]) if key in self._noise else noise

    def _settle(self, value: Any) -> Any:
        noise = self._noise_of(value)
        if noise is None or not noise.licensed or not value.size:
            return value
        key, kind = _content(value), (value.dtype, value.shape)
        info = float_info(value.dtype)
        # Each term of a sum may be within range while the sum is not.
        overflows = 16 * noise.reach > float(info.max)
        if overflows and self._first_side:
            self._overflowing.add(kind)
        # Values that are all infinite or NaN are alike by chance.
        if key not in self._settled or not np.isfinite(as_reals(value)).any():
            self.overflowed |= not self._first_side and kind in self._overflowing
        if key not in self._settled:
            underflow = 16 * float(info.smallest_subnormal) * (0 if overflows else noise.reach)
            self._settled[key] = self._nearest(value, noise.slack(value) + underflow)
        return self._settled[key]

    def _nearest(self, value: Array, slack: Array) -> Array:
        """What stands for the nearest value so far that is within rounding, or else the value itself."""
        exits, reals = self._exits.setdefault((value.dtype, value.shape), []), as_reals(value)
        best, least = value, math.inf
        for other, other_slack, standing in exits:
            gaps = _gaps(other, reals)
            if (
                gaps.max() < least
                and (gaps <= (np.minimum(slack, other_slack) if self._first_side else other_slack)).all()
            ):
                best, least = standing, gaps.max()
        if self._first_side:
            exits.append((reals, slack, best))
        return best


class Jiggler(Probe):
    """Rounds each computed result another way, to show how far the outputs can move on another backend."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        outputs = compute(inputs)
        if not inputs or _passes_on(node.op) or (_carries(node.op) and node.op != "Elu"):
            return outputs
        if not is_product(node.op) and node.op not in SUMS and node.op not in FUSED_BATCH_NORMS:
            return [self._jiggled(value, 0) if is_inexact(value) else value for value in outputs]
        terms = [_plain(value) for value in inputs if is_inexact(value)]
        sizes = [term.magnitude for term in terms]
        most = math.prod(sizes[:2]) if is_product(node.op) else sum(sizes)
        each = _each(node, inputs, terms, compute) if node.op in SUMS and terms else None
        bound = most if each is None else np.fmin(each[0], most)
        return [self._jiggled(value, bound) if is_inexact(value) else value for value in outputs]

    def _jiggled(self, value: Array, terms: float | Array) -> Array:
        step = 2 * float(float_info(value.dtype).eps) * self._rng.uniform(-1, 1, value.shape)
        wide = value.astype(np.complex128 if value.dtype.kind == "c" else np.float64)
        with np.errstate(all="ignore"):
            moved = np.where(np.isfinite(wide), wide + step * (np.abs(wide) + terms), wide)
            return moved.astype(value.dtype)


def _carried_inputs(node: Node, count: int) -> int:
    """How many of the node's first inputs pass their noise on to its result."""
    if node.op in FUSED_BATCH_NORMS:
        return 0 if node.attrs.get("is_training", True) else 1
    if node.op == "Cast":
        return int(node.attrs["DstT"].is_floating)
    if node.op in DIVISIONS:
        return 1
    return count if node.op in SUMS or node.op == "Mul" or _carries(node.op) else 0


def _combine(node: Node, operands: list[Array], sizes: list[float], least: float) -> float:
    """The size of a result's terms from those of its operands, with no factor taken as smaller than `least`."""
    if node.op == "Mul" or is_product(node.op):
        return math.prod(sizes[:2]) + sum(sizes[2:])
    if node.op in DIVISIONS:
        return sizes[0] * max(float(1 / np.abs(as_reals(operands[1])).min(initial=np.inf)), least)
    if node.op in FUSED_BATCH_NORMS:
        x, scale, offset, mean, _ = sizes
        deviation = np.sqrt(as_reals(operands[4]).min(initial=np.inf) + node.attrs.get("epsilon", 1e-4))
        return (x + mean) * scale * max(float(1 / deviation), least) + offset
    return sum(sizes) if node.op in SUMS else max(sizes)


def _each(node: Node, inputs: list[Any], terms: list[_Noise], compute: Compute) -> list[Array] | None:
    """For each element of each result, the size of its terms: the op itself tells, when it is run on their sizes."""
    sizes = [term.each for term in terms]
    if node.op in FUSED_BATCH_NORMS or node.op.startswith("_"):
        return None
    if _keeps_places(node.op):
        return sizes
    with np.errstate(all="ignore"):
        if node.op in DIVISIONS:
            return [sizes[0] / np.abs(inputs[1])]
        if node.op == "Sub":
            return [sizes[0] + sizes[1]]
        left = iter(sizes)
        results = compute([np.asarray(next(left)).astype(x.dtype) if is_inexact(x) else x for x in inputs])
        return [np.abs(result).astype(np.float64) for result in results]


def _plain(value: Array) -> _Noise:
    sizes = np.abs(as_reals(value))
    finite = np.isfinite(sizes)
    largest = float(sizes.max(initial=0, where=finite))
    each = np.where(finite, sizes, 0)
    reach = max(largest, 1) if finite.all() else math.inf
    return _Noise(
        largest, reach, relative_tolerance(value.dtype), False, each.max(-1) if value.dtype.kind == "c" else each
    )


def _content(value: Array) -> Hashable:
    """A key that survives copies, calls and variables."""
    return value.dtype, value.shape, hash(value.tobytes())


def _gaps(first: Array, second: Array) -> Array:
    with np.errstate(all="ignore"):
        gaps = np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0, np.abs(first - second))
    return np.where(np.isnan(gaps), np.inf, gaps)
