"""Which pixels, with what weights, make each pixel of a resized row or column.

Positions are worked out in float32, as in TensorFlow: a finer type would pick other pixels near a boundary.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, zeros
from graphdef.interp.kernels._rounding import round_half_away
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

_CUBIC_TABLE_STEPS = 1024


@attrs.frozen(eq=False)
class Samples:
    """The arrays have the axes [tap, output pixel]; `size` is the number of input pixels.

    `spare` marks taps that an output pixel lacks. A weight of zero would not do: it turns infinity into NaN.
    """

    size: int
    sources: Array
    weights: Array
    spare: Array | None = None

    def apply(self, x: Array, axis: int) -> Array:
        result = zeros((*x.shape[:axis], self.sources.shape[1], *x.shape[axis + 1 :]), x.dtype)
        for tap, sources in enumerate(self.sources):
            result += self._weighted(x.take(sources, axis), tap, axis)
        return result

    def apply_transposed(self, gradient: Array, axis: int) -> Array:
        result = zeros((*gradient.shape[:axis], self.size, *gradient.shape[axis + 1 :]), gradient.dtype)
        for tap, sources in enumerate(self.sources):
            np.add.at(result.swapaxes(0, axis), sources, self._weighted(gradient, tap, axis).swapaxes(0, axis))
        return result

    def _weighted(self, values: Array, tap: int, axis: int) -> Array:
        terms: Array = values * along(self.weights[tap], axis)
        if self.spare is not None:
            terms.swapaxes(0, axis)[self.spare[tap]] = 0
        return terms


def along(values: Array, axis: int) -> Array:
    """A vector shaped to broadcast along that axis of a batch of images."""
    return values.reshape(-1, *[1] * (3 - axis))


@attrs.frozen
class Grid:
    """How `count` output pixels lie over `size` input pixels."""

    size: int
    count: int
    align_corners: bool
    half_pixel_centers: bool

    def __attrs_post_init__(self) -> None:
        require(not (self.align_corners and self.half_pixel_centers), "align_corners excludes half_pixel_centers")
        require(self.size > 0 and self.count > 0, "the height and the width must be positive, before and after")

    @property
    def scale(self) -> np.float32:
        less = int(self.align_corners and min(self.size, self.count) > 1)
        return np.float32(self.size - less) / np.float32(self.count - less)

    def nearest(self) -> Array:
        places = self._places()
        sources = round_half_away(places) if self.align_corners else np.floor(places)
        return self._clamped(sources)

    def neighbours(self) -> tuple[Array, Array, Array]:
        """The pixels on both sides of each output pixel, and how far it is from the first."""
        centres = self._centres()
        lower = np.floor(centres)
        return self._clamped(lower), self._clamped(np.ceil(centres)), centres - lower

    def linear(self) -> Samples:
        lower, upper, fraction = self.neighbours()
        return Samples(self.size, np.stack([lower, upper]), np.stack([1 - fraction, fraction]))

    def cubic(self) -> Samples:
        centres = self._centres()
        lower = np.floor(centres)
        # TensorFlow looks the weights up in a table.
        fraction = np.rint((centres - lower) * _CUBIC_TABLE_STEPS) / _CUBIC_TABLE_STEPS
        steps = np.arange(-1, 3)[:, None]
        wanted = lower + steps
        weights = _keys_cubic(np.abs(steps - fraction), a=-0.5 if self.half_pixel_centers else -0.75)
        sources = self._clamped(wanted)
        if self.half_pixel_centers:
            weights = _normalized(np.where(sources == wanted, weights, 0))
        return Samples(self.size, sources, weights.astype(np.float32))

    def area(self) -> Samples:
        edges = np.arange(self.count + 1, dtype=np.float32) * self.scale
        first, last = np.floor(edges[:-1]), np.ceil(edges[1:]) - 1
        cells = first + np.arange(int((last - first).max()) + 1, dtype=np.float32)[:, None]
        overlaps = np.minimum(cells + 1, edges[1:]) - np.maximum(cells, edges[:-1])
        return Samples(self.size, self._clamped(cells), overlaps / self.scale, cells > last)

    def _places(self) -> Array:
        return (np.arange(self.count, dtype=np.float32) + 0.5 * self.half_pixel_centers) * self.scale

    def _centres(self) -> Array:
        return self._places() - 0.5 * self.half_pixel_centers

    def _clamped(self, sources: Array) -> Array:
        return np.minimum(np.maximum(sources.astype(np.intp), 0), self.size - 1)


def filtered(size: int, count: int, scale: Any, shift: Any, kernel_type: str, antialias: bool) -> Samples:
    """The samples of a named filter, for an input that is scaled and then shifted."""
    if kernel_type.lower() not in _FILTERS:
        raise GraphError(f"kernel_type must be one of {', '.join(_FILTERS)}, not {kernel_type[:40]!r}")
    require(0 < scale < np.inf and np.isfinite(shift), "the scale must be positive, and it and the translation finite")
    radius, weigh = _FILTERS[kernel_type.lower()]
    step = 1 / scale
    stretch = max(step, np.float32(1)) if antialias else np.float32(1)
    reach = radius * stretch
    centres = (np.arange(count, dtype=np.float32) + 0.5) * step - step * shift
    first = np.clip(np.ceil(centres - reach - 0.5), 0, size - 1)
    last = np.clip(np.floor(centres + reach - 0.5), 0, size - 1)
    taps, _ = checked_shape((min(2 * math.ceil(min(reach, size)) + 1, size), count), centres.dtype)
    cells = first + np.arange(taps, dtype=np.float32)[:, None]
    weights = weigh(np.abs((cells + 0.5 - centres) * (1 / stretch)))
    spare = ~((cells <= last) & (centres >= 0) & (centres <= size))
    sources = np.nan_to_num(np.minimum(cells, last)).astype(np.intp)
    return Samples(size, sources, _normalized(np.where(spare, 0, weights)).astype(np.float32), spare)


def _normalized(weights: Array) -> Array:
    totals = weights.sum(axis=0)
    return np.where(np.abs(totals) >= 1000 * np.finfo(np.float32).tiny, weights / totals, 0)


def _keys_cubic(x: Array, a: float = -0.5) -> Array:
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.select([x < 1, x < 2], [near, far])


def _mitchell_cubic(x: Array) -> Array:
    near = (7 / 6 * x - 2) * x * x + 8 / 9
    far = ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.select([x < 1, x < 2], [near, far])


def _lanczos(x: Array, radius: int) -> Array:
    return np.select([x <= 1e-3, x <= radius], [1, np.sinc(x) * np.sinc(x / radius)])


# The radius of each filter, and its weight at a distance.
_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "box": (1, lambda x: np.select([x < 0.5, x == 0.5], [1, 0.5])),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "gaussian": (1.5, lambda x: np.where(x < 1.5, np.exp(-2 * x * x), 0)),
    "keyscubic": (2, _keys_cubic),
    "mitchellcubic": (2, _mitchell_cubic),
    "lanczos1": (1, functools.partial(_lanczos, radius=1)),
    "lanczos3": (3, functools.partial(_lanczos, radius=3)),
    "lanczos5": (5, functools.partial(_lanczos, radius=5)),
}
