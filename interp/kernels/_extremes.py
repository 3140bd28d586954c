"""The ends of a dtype's range, from which searches for a largest or smallest element start."""

import functools
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require


@functools.cache
def finite_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    require(dtype.kind != "c", "complex numbers have no order")
    # np.finfo does not know bfloat16.
    highest = float(np.nextafter(dtype.type(np.inf), dtype.type(0)))
    return -highest, highest
