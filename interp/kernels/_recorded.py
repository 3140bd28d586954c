"""Tables of numbers that `tools/record_tables.py` reads off TensorFlow."""

import functools
from pathlib import Path

import numpy as np

from graphdef.ir.dtypes import Array

TABLES = Path(__file__).with_name("_recorded.npz")


@functools.cache
def recorded_table(name: str) -> Array:
    with np.load(TABLES) as tables:
        return np.asarray(tables[name])
