"""Ops that cross feature columns: for each row, every way to take one value from each column."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar, vector
from graphdef.interp.kernels._coo import sparse_shape
from graphdef.interp.kernels._hashes import combine_fingerprints, fingerprint64, siphash
from graphdef.interp.kernels._rows import check_splits, rows_and_columns, sparse_rows, splits_of
from graphdef.interp.kernels._text import map_elements, strings
from graphdef.interp.kernels.index import check_indices
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType


class _Column(NamedTuple):
    lengths: Array
    values: Array
    is_sparse: bool


def _columns(indices: list[Array], values: list[Array], shapes: list[Array], dense: list[Array]) -> list[_Column]:
    require(len(indices) == len(values), "each sparse input must have indices, values and a shape")
    columns = []
    for places, items, shape in zip(indices, values, shapes, strict=True):
        sizes = sparse_shape(places, items, shape)
        require(len(sizes) == 2, "a sparse input must be a matrix")
        (batch,) = checked_shape(sizes[:1], places.dtype)
        check_indices(places[:, 0], batch, "row")
        columns.append(_Column(np.bincount(places[:, 0], minlength=batch), items, is_sparse=True))
    for matrix in dense:
        require_rank(matrix, 2, "a dense input")
        columns.append(_Column(np.full(len(matrix), matrix.shape[1]), matrix.ravel(), is_sparse=False))
    return columns


def _cross(columns: list[_Column], encode: Callable[[_Column], Array]) -> tuple[Array, list[Array]]:
    """How many crosses each row has, and each column's encoded value in each. The last column varies fastest."""
    require(len({len(column.lengths) for column in columns}) == 1, "there must be inputs, all with one batch size")
    counts = np.prod([column.lengths for column in columns], axis=0, dtype=np.float64)
    require(np.isfinite(counts).all(), "there are too many crosses")
    checked_shape([int(counts.sum()), len(columns)], counts.dtype)
    rows, remaining = rows_and_columns(counts)
    picked = []
    for column in reversed(columns):
        remaining, place = np.divmod(remaining, column.lengths[rows])
        picked.append(encode(column)[(column.lengths.cumsum() - column.lengths)[rows] + place])
    return counts, picked[::-1]


def _as_strings(column: _Column) -> Array:
    return column.values if column.values.dtype.kind == "O" else map_elements(b"%d".__mod__, column.values)


def _as_fingerprints(column: _Column) -> Array:
    values = column.values
    return map_elements(fingerprint64, values, np.uint64) if values.dtype.kind == "O" else values.astype(np.uint64)


def _joined_cross(columns: list[_Column], separator: bytes) -> tuple[Array, Array]:
    counts, picked = _cross(columns, _as_strings)
    return counts, strings(map(separator.join, zip(*picked, strict=True)))


def _bucketed(hashes: list[Array], num_buckets: int) -> Array:
    modulus = np.uint64(num_buckets if num_buckets > 0 else np.iinfo(np.int64).max)
    return (functools.reduce(combine_fingerprints, hashes) % modulus).astype(np.int64)


def _keyed_cross(columns: list[_Column], hashed_output: bool, num_buckets: int, hash_key: int) -> tuple[Array, Array]:
    if not hashed_output:
        return _joined_cross(columns, b"_X_")
    counts, hashes = _cross(columns, _as_fingerprints)
    return counts, _bucketed([np.array([hash_key]).astype(np.uint64), *hashes], num_buckets)


@kernel("SparseCross")
def sparse_cross(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    internal_type: DType,
) -> list[Array]:
    columns = _columns(indices, values, shapes, dense)
    has_numbers = any(column.values.dtype.kind != "O" for column in columns)
    require(internal_type is DType.int64 or not has_numbers, "internal_type must be int64 if an input is")
    return sparse_rows(*_keyed_cross(columns, hashed_output, num_buckets, hash_key))


@kernel("SparseCrossV2")
def sparse_cross_v2(
    indices: list[Array], values: list[Array], shapes: list[Array], dense: list[Array], sep: Array
) -> list[Array]:
    return sparse_rows(*_joined_cross(_columns(indices, values, shapes, dense), scalar(sep, "sep")))


@kernel("SparseCrossHashed")
def sparse_cross_hashed(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    num_buckets: Array,
    strong_hash: Array,
    salt: Array,
) -> list[Array]:
    key, is_strong = tuple(vector(salt, "salt")), scalar(strong_hash, "strong_hash")
    require(len(key) == 2, "salt must hold two numbers")
    hash_bytes = functools.partial(siphash, key) if is_strong else fingerprint64

    def encode(column: _Column) -> Array:
        items = column.values
        if items.dtype.kind != "O":
            if not is_strong and not column.is_sparse:
                return items.astype(np.uint64)
            items = items.astype("<u4").view("V4")  # TensorFlow hashes only the low half of an int64.
        return map_elements(hash_bytes, items, np.uint64)

    counts, hashes = _cross(_columns(indices, values, shapes, dense), encode)
    return sparse_rows(counts, _bucketed(hashes, scalar(num_buckets, "num_buckets")))


@kernel("RaggedCross")
def ragged_cross(
    ragged_values: list[Array],
    row_splits: list[Array],
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    *,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: DType,
) -> list[Array]:
    """`input_order` has a letter for each column: the next Ragged, Sparse or Dense input."""
    require(len(ragged_values) == len(row_splits), "each ragged input must have values and row splits")
    kinds = "S" * len(indices) + "D" * len(dense) + "R" * len(row_splits)
    require(sorted(input_order) == sorted(kinds), "input_order must have one letter for each input")
    given = _columns(indices, values, shapes, dense)
    for items, splits in zip(ragged_values, row_splits, strict=True):
        require_rank(items, 1, "a ragged input's values")
        check_splits(splits, len(items))
        given.append(_Column(np.diff(splits), items, is_sparse=False))
    queues = {kind: iter(given[kinds.index(kind) :]) for kind in set(kinds)}
    counts, crosses = _keyed_cross([next(queues[kind]) for kind in input_order], hashed_output, num_buckets, hash_key)
    return [crosses, splits_of(counts.astype(np.int64), out_row_splits_type.numpy)]
