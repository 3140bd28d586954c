"""Between real numbers and the integer codes that stand for them in a range.

TensorFlow converts single values in double precision and whole tensors in single precision, and the two round
differently. Results must agree with it bit for bit, so each step here has the precision and the order of its own.
"""

from typing import Any

import attrs
import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._rounding import round_half_away
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

_HIGHEST_FLOAT32_IN_INT32 = 2147483520


@attrs.frozen(eq=False)
class Range:
    """The codes of an integer type, spread evenly from `low` to `high`, which are float32."""

    dtype: np.dtype[Any]
    low: Any
    high: Any

    @classmethod
    def of(cls, dtype: np.dtype[Any], low: Array, high: Array) -> "Range":
        require(low.ndim == high.ndim == 0, "the minimum and the maximum of a range must have rank 0")
        return cls(dtype, low[()], high[()])

    @property
    def lowest(self) -> int:
        return int(np.iinfo(self.dtype).min)

    @property
    def steps(self) -> int:
        return (1 << 8 * self.dtype.itemsize) - 1

    @property
    def step(self) -> Any:
        return (self.high - self.low) / np.float32(self.steps)

    def unclamped_code(self, value: Any) -> int:
        if self.low == self.high:
            return self.lowest
        scale = (self.steps + 1) / self._stretched_width
        code = round_half_away(np.float64(value) * scale) - round_half_away(np.float64(self.low) * scale)
        if not abs(code) < 2**53:
            raise GraphError(f"{value} has no code in the range from {self.low} to {self.high}")
        return int(code) + self.lowest

    def code(self, value: Any) -> int:
        return min(max(self.unclamped_code(value), self.lowest), self.lowest + self.steps)

    def value(self, code: int) -> Any:
        if self.low == self.high:
            return self.low
        step = self._stretched_width / (self.steps + 1)
        start = round_half_away(self.low / np.float32(step)) * np.float32(step)
        return np.float32(np.float64(start) + (np.float64(np.float32(code)) - self.lowest) * step)

    def encode(self, values: Array) -> Any:
        scale = np.float32(0 if self.low == self.high else self.steps / np.float64(self.high - self.low))
        codes = round_half_away(values * scale) - (round_half_away(self.low * scale) - np.float32(self.lowest))
        return np.clip(codes, self.lowest, min(self.lowest + self.steps, _HIGHEST_FLOAT32_IN_INT32)).astype(self.dtype)

    def decode(self, codes: Array) -> Any:
        step = np.float32(np.float64(self.high - self.low) / self.steps)
        start = self.low if self.low == self.high else round_half_away(self.low / step) * step
        return (start - np.float32(self.lowest) * step) + codes.astype(np.float32) * step

    @property
    def _stretched_width(self) -> Any:
        return np.float64(self.high - self.low) * ((self.steps + 1) / self.steps)


def ranges_along(x: Array, axis: int, low: Array, high: Array) -> tuple[Array, Array]:
    """The ends of one range, if `axis` is -1, or of one for each slice along it; shaped to broadcast against `x`."""
    if axis == -1:
        require(low.ndim == high.ndim == 0, "the minimum and the maximum must have rank 0 where there is no axis")
        return low, high
    require(0 <= axis < x.ndim, f"the axis must be -1 or in [0, {x.ndim}), but is {axis}")
    require(low.shape == high.shape == (x.shape[axis],), f"there must be {x.shape[axis]} minima and maxima")
    shape = (x.shape[axis], *[1] * (x.ndim - axis - 1))
    return low.reshape(shape), high.reshape(shape)


def scale_to_fit(code: Any, end: Array, unbounded: Any) -> Any:
    """The factor that takes one end of a range to a code, if the two have the same sign."""
    return np.where(code * end > 0, code / end, unbounded)
