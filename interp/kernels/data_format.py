"""Translating axes and per-axis vectors between data formats, as graphs do whose layout has been optimised."""

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("DataFormatDimMap")
def map_axes(axes: Array, *, src_format: str, dst_format: str) -> Array:
    _require_permutation(src_format, dst_format)
    return np.array([dst_format.index(letter) for letter in src_format], axes.dtype).take(axes % len(src_format))


@kernel("DataFormatVecPermute")
def permute_vector(x: Array, *, src_format: str, dst_format: str) -> Array:
    _require_permutation(src_format, dst_format)
    require(x.ndim == 1 or x.shape[1:] == (2,), "the input must be a vector, or a matrix with 2 columns")
    if len(x) == len(src_format) - 2:
        src_format, dst_format = ("".join(c for c in each if c in "DHW") for each in (src_format, dst_format))
    require(len(x) == len(src_format), "there must be an entry for each axis, or for each spatial axis")
    return x[[src_format.index(letter) for letter in dst_format]]


def _require_permutation(source: str, target: str) -> None:
    require(len(set(source)) == len(source) and len(source) in (4, 5), "src_format must be 4 or 5 different letters")
    require(sorted(source) == sorted(target), "dst_format must be a permutation of src_format")
