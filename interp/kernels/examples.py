"""Ops that turn serialized `tf.train.Example` messages into tensors."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from graphdef.interp.kernels._common import require, require_rank, scalar, vector, zeros
from graphdef.interp.kernels._example import feature_values, joined_values, named_features
from graphdef.interp.kernels._json_examples import example_from_json
from graphdef.interp.kernels._rows import rows_and_columns, sparse_rows, splits_of
from graphdef.interp.kernels._text import map_elements
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape


class ExampleBatch:
    """The features of a vector of examples, or of one example, whose results have no batch axis."""

    def __init__(self, serialized: Array) -> None:
        require(serialized.ndim <= 1, "serialized must be a scalar or a vector")
        self.shape = serialized.shape
        self.examples = list(map(named_features, serialized.ravel().tolist()))

    def _rows(self, key: bytes, dtype: DType) -> list[Array | None]:
        return [feature_values(example.get(key, b""), dtype, key) for example in self.examples]

    def ragged(self, key: bytes, dtype: DType) -> tuple[list[int], Array]:
        """How many values each example has, and all of them."""
        return joined_values([example.get(key, b"") for example in self.examples], dtype, key)

    def sparse(self, key: bytes, dtype: DType) -> list[Array]:
        indices, values, shape = sparse_rows(*self.ragged(key, dtype))
        return [indices, values, shape] if self.shape else [indices[:, 1:], values, shape[1:]]

    def values_and_splits(
        self, keys: Sequence[bytes], value_types: Sequence[DType], split_types: Sequence[DType]
    ) -> list[Array]:
        """Every ragged feature's values, then their row splits."""
        require(len(keys) == len(value_types) == len(split_types), "each ragged key must have two types")
        rows = list(map(self.ragged, keys, value_types))
        splits = [splits_of(lengths, dtype.numpy) for (lengths, _), dtype in zip(rows, split_types, strict=True)]
        return [*(values for _, values in rows), *(item if self.shape else item[:0] for item in splits)]

    def dense(self, key: bytes, default: Array, shape: Shape) -> Array:
        dims: Any = shape.dims
        require(dims is not None and None not in dims[1:], "in a dense shape, only the first size may be unknown")
        if dims[:1] == (None,):
            return self._padded(key, default, dims[1:])
        if default.size and default.shape != dims:
            raise GraphError(f"the default of {key!r:.80} has shape {list(default.shape)}, and not {shape}")
        size = math.prod(dims)
        result = zeros((len(self.examples), size), default.dtype)
        for index, row in enumerate(self._rows(key, DType.of(default.dtype))):
            if row is None and not default.size:
                raise GraphError(f"example {index} lacks the feature {key!r:.80}, which has no default")
            if row is not None and len(row) != size:
                raise GraphError(f"example {index} has {len(row)} values for {key!r:.80}, whose shape is {shape}")
            result[index] = default.ravel() if row is None else row
        return result.reshape((*self.shape, *dims))

    def _padded(self, key: bytes, padding: Array, inner: tuple[int, ...]) -> Array:
        require(padding.size == 1, f"the default of {key!r:.80} is its padding, and must be one value")
        lengths, values = self.ragged(key, DType.of(padding.dtype))
        stride = math.prod(inner)
        if not stride or any(length % stride for length in lengths):
            raise GraphError(f"the values of {key!r:.80} do not fill whole rows of shape {list(inner)}")
        result = zeros((len(lengths), max(lengths, default=0)), padding.dtype)
        result[...] = padding.reshape(())
        result[rows_and_columns(lengths)] = values
        return result.reshape(*self.shape, result.shape[1] // stride, *inner)

    def sparse_and_dense(
        self,
        sparse_keys: Sequence[bytes],
        sparse_types: Sequence[DType],
        dense_keys: Sequence[bytes],
        dense_defaults: Sequence[Array],
        dense_shapes: Sequence[Shape],
    ) -> list[Array]:
        """Every sparse feature's indices, then their values, then their shapes, then the dense features."""
        require(len(sparse_keys) == len(sparse_types), "each sparse key must have a type")
        require(len(dense_keys) == len(dense_defaults) == len(dense_shapes), "each dense key needs a default and shape")
        keys = [*sparse_keys, *dense_keys]
        require(len(set(keys)) == len(keys), "a key is given twice")
        parts = zip(*map(self.sparse, sparse_keys, sparse_types), strict=True)
        return [*itertools.chain.from_iterable(parts), *map(self.dense, dense_keys, dense_defaults, dense_shapes)]


def check_names(names: Array, serialized: Array) -> None:
    require(not names.size or names.shape == serialized.shape, "names must be empty or have the shape of serialized")


@kernel("ParseExample")
def parse_example(
    serialized: Array,
    names: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    dense_defaults: list[Array],
    *,
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
) -> list[Array]:
    require_rank(serialized, 1, "serialized")
    check_names(names, serialized)
    sparse, dense = ([scalar(key, "a key") for key in keys] for keys in (sparse_keys, dense_keys))
    return ExampleBatch(serialized).sparse_and_dense(sparse, sparse_types, dense, dense_defaults, dense_shapes)


@kernel("ParseExampleV2")
def parse_example_v2(
    serialized: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    dense_defaults: list[Array],
    *,
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
    ragged_value_types: tuple[DType, ...],
    ragged_split_types: tuple[DType, ...],
) -> list[Array]:
    check_names(names, serialized)
    batch = ExampleBatch(serialized)
    sparse, dense, ragged = (vector(keys, "a list of keys") for keys in (sparse_keys, dense_keys, ragged_keys))
    return [
        *batch.sparse_and_dense(sparse, sparse_types, dense, dense_defaults, dense_shapes),
        *batch.values_and_splits(ragged, ragged_value_types, ragged_split_types),
    ]


@kernel("ParseSingleExample")
def parse_single_example(
    serialized: Array,
    dense_defaults: list[Array],
    *,
    sparse_keys: tuple[bytes, ...],
    dense_keys: tuple[bytes, ...],
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
) -> list[Array]:
    require_rank(serialized, 0, "serialized")
    return ExampleBatch(serialized).sparse_and_dense(
        sparse_keys, sparse_types, dense_keys, dense_defaults, dense_shapes
    )


@kernel("DecodeJSONExample")
def decode_json(texts: Array) -> Array:
    return map_elements(example_from_json, texts)
