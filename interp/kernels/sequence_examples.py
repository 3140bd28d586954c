"""Ops that turn serialized `tf.train.SequenceExample` messages into tensors."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, scalar, vector, zeros
from graphdef.interp.kernels._example import joined_values, named_feature_lists
from graphdef.interp.kernels._rows import rows_and_columns, splits_of
from graphdef.interp.kernels.examples import ExampleBatch, check_names
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape


class _Sequences:
    """The feature lists of a vector of sequences, or of one, whose results have no batch axis."""

    def __init__(self, serialized: Array) -> None:
        self.shape = serialized.shape
        self.sequences = list(map(named_feature_lists, serialized.ravel().tolist()))

    def _read(self, key: bytes, dtype: DType) -> tuple[list[int], list[int], Array]:
        """The number of steps in each sequence, the number of values in each step, and the values."""
        lists = [sequence.get(key, []) for sequence in self.sequences]
        return list(map(len, lists)), *joined_values(list(itertools.chain.from_iterable(lists)), dtype, key)

    def ragged(self, key: bytes, dtype: DType, split_type: DType) -> list[Array]:
        steps, lengths, values = self._read(key, dtype)
        outer, inner = splits_of(steps, split_type.numpy), splits_of(lengths, split_type.numpy)
        return [values, outer if self.shape else outer[:0], inner]

    def sparse(self, key: bytes, dtype: DType) -> list[Array]:
        steps, lengths, values = self._read(key, dtype)
        (sequence, step), (owner, column) = rows_and_columns(steps), rows_and_columns(lengths)
        indices = np.stack([sequence[owner], step[owner], column], axis=1)
        shape = np.array([len(steps), max(steps, default=0), max(lengths, default=0)], np.int64)
        return [indices, values, shape] if self.shape else [indices[:, 1:], values, shape[1:]]

    def dense(self, key: bytes, dtype: DType, shape: Shape, may_be_missing: bool) -> list[Array]:
        """The values, padded with zeros to the longest sequence, and the number of steps in each."""
        dims: Any = shape.dims
        require(dims is not None and None not in dims, "the shape of a dense feature list must be fully known")
        if not may_be_missing and not all(key in sequence for sequence in self.sequences):
            raise GraphError(f"a sequence lacks the feature list {key!r:.80}, which must not be missing")
        steps, lengths, values = self._read(key, dtype)
        if set(lengths) - {math.prod(dims)}:
            raise GraphError(f"the values in a step of {key!r:.80} do not fill the shape {shape}")
        result = zeros((len(steps), max(steps, default=0), *dims), dtype.numpy)
        result[rows_and_columns(steps)] = values.reshape(len(lengths), *dims)
        return [result.reshape(*self.shape, *result.shape[1:]), np.array(steps, np.int64).reshape(self.shape)]

    def sparse_and_dense(
        self, sparse_keys: Sequence[bytes], dense_keys: Sequence[bytes], optional: Collection[bytes], attrs: Any
    ) -> list[Array]:
        types, shapes = attrs["feature_list_dense_types"], attrs["feature_list_dense_shapes"]
        require(len(sparse_keys) == len(attrs["feature_list_sparse_types"]), "each sparse key must have a type")
        require(len(dense_keys) == len(types) == len(shapes), "each dense key must have a type and a shape")
        sparse = map(self.sparse, sparse_keys, attrs["feature_list_sparse_types"])
        dense = map(self.dense, dense_keys, types, shapes, [key in optional for key in dense_keys])
        return [*_grouped_by_part(sparse), *_grouped_by_part(dense)]


def _grouped_by_part(features: Iterable[list[Array]]) -> list[Array]:
    return list(itertools.chain.from_iterable(zip(*features, strict=True)))


def _context(
    batch: ExampleBatch, sparse_keys: Sequence[bytes], dense_keys: Sequence[bytes], defaults: list[Array], attrs: Any
) -> list[Array]:
    types, shapes = attrs["context_sparse_types"], attrs["context_dense_shapes"]
    return batch.sparse_and_dense(sparse_keys, types, dense_keys, defaults, shapes)


@kernel("ParseSequenceExample")
def parse_sequences(
    serialized: Array,
    names: Array,
    defaults: list[Array],
    *,
    context_sparse_keys: tuple[bytes, ...],
    context_dense_keys: tuple[bytes, ...],
    feature_list_sparse_keys: tuple[bytes, ...],
    feature_list_dense_keys: tuple[bytes, ...],
    feature_list_dense_missing_assumed_empty: tuple[bytes, ...],
    **attrs: Any,
) -> list[Array]:
    require_rank(serialized, 1, "serialized")
    check_names(names, serialized)
    context = _context(ExampleBatch(serialized), context_sparse_keys, context_dense_keys, defaults, attrs)
    lists = _Sequences(serialized).sparse_and_dense(
        feature_list_sparse_keys, feature_list_dense_keys, feature_list_dense_missing_assumed_empty, attrs
    )
    return [*context, *lists]


@kernel("ParseSequenceExampleV2")
def parse_sequences_v2(serialized: Array, names: Array, *inputs: Any, **attrs: Any) -> list[Array]:
    check_names(names, serialized)
    *vectors, defaults = inputs
    sparse, dense, ragged, list_sparse, list_dense, list_ragged, may_be_missing = (
        vector(each, "a list of keys") for each in vectors
    )
    require(len(may_be_missing) == len(list_dense), "each dense feature list must say whether it may be missing")
    batch, sequences = ExampleBatch(serialized), _Sequences(serialized)
    list_types = attrs["feature_list_ragged_value_types"], attrs["feature_list_ragged_split_types"]
    require(len(list_ragged) == len(list_types[0]) == len(list_types[1]), "each ragged key must have two types")
    optional = set(itertools.compress(list_dense, may_be_missing))
    return [
        *_context(batch, sparse, dense, defaults, attrs),
        *batch.values_and_splits(ragged, attrs["context_ragged_value_types"], attrs["context_ragged_split_types"]),
        *sequences.sparse_and_dense(list_sparse, list_dense, optional, attrs),
        *_grouped_by_part(map(sequences.ragged, list_ragged, *list_types)),
    ]


@kernel("ParseSingleSequenceExample")
def parse_single_sequence(serialized: Array, may_be_missing: Array, *inputs: Any, **attrs: Any) -> list[Array]:
    require_rank(serialized, 0, "serialized")
    *key_lists, defaults, _ = inputs
    sparse, dense, list_sparse, list_dense = ([scalar(key, "a key") for key in keys] for keys in key_lists)
    optional = vector(may_be_missing, "feature_list_dense_missing_assumed_empty")
    lists = _Sequences(serialized).sparse_and_dense(list_sparse, list_dense, optional, attrs)
    without_lengths = lists[: len(lists) - len(list_dense)]
    return [*_context(ExampleBatch(serialized), sparse, dense, defaults, attrs), *without_lengths]
