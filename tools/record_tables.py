"""Read the tables that two kernels need off TensorFlow's results.

The scripts are those of the Unicode Character Database, as ICU numbers them. The direction numbers of Sobol's
sequence are those of Joe and Kuo (2008).

Usage: python tools/record_tables.py      (needs: pip install tensorflow-cpu)
"""

import sys

import numpy as np
import tensorflow as tf

from graphdef.interp.kernels._recorded import TABLES

SOBOL_DIMENSIONS, SOBOL_BITS = 1024, 30


def unicode_scripts():
    """Where each stretch of characters of one script starts, and that script."""
    scripts = tf.strings.unicode_script(np.arange(sys.maxunicode + 1, dtype=np.int32)).numpy()
    starts = np.flatnonzero(np.diff(scripts, prepend=-1))
    return np.int32([starts, scripts[starts]])


def sobol_directions():
    """In Gray code, point 2**(k + 1) - 1 is direction k alone."""
    points = [tf.math.sobol_sample(SOBOL_DIMENSIONS, 1, 2 ** (k + 1) - 2, tf.float64)[0] for k in range(SOBOL_BITS)]
    return (np.abs(points) * 2**SOBOL_BITS).astype(np.uint32)


if __name__ == "__main__":
    np.savez_compressed(TABLES, unicode_scripts=unicode_scripts(), sobol_directions=sobol_directions())
