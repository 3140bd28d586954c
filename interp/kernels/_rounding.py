"""The rounding of C's `round`, which NumPy lacks."""

from typing import Any

import numpy as np


def round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) == 0.5, whole + np.sign(x), np.rint(x))[()]
