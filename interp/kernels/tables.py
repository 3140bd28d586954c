"""Lookup tables, with string references (V1) or resource handles (V2)."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from graphdef.interp.dataset import Dataset
from graphdef.interp.kernels._common import checked_shape, require, require_rank
from graphdef.interp.kernels._state import full_shape
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.state import ANONYMOUS
from graphdef.interp.values import box, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Shape

_SCALAR = Shape(())


class Table:
    """A mutable table. Keys and values are held as Python values, or as tuples of them where they are vectors."""

    def __init__(
        self, key_dtype: DType, value_dtype: DType, value_shape: Shape = _SCALAR, key_shape: tuple[int, ...] = ()
    ) -> None:
        self.key_dtype, self.value_dtype = key_dtype.numpy, value_dtype.numpy
        self.key_shape, self.value_shape = key_shape, full_shape(value_shape.dims, "a table")
        self.entries: dict[Hashable, Any] = {}

    def find(self, keys: Array, default: Array) -> Array:
        wanted, batch = self._keys(keys), self._batch_shape(keys)
        shape = checked_shape((*batch, *self.value_shape), self.value_dtype)
        if default.shape not in (self.value_shape, shape):
            raise GraphError(f"the default must have shape {list(self.value_shape)} or {list(shape)}")
        defaults = self._values(np.broadcast_to(default, shape))
        return np.array(list(map(self.entries.get, wanted, defaults)), self.value_dtype).reshape(shape)

    def insert(self, keys: Array, values: Array) -> None:
        self.entries.update(self._pairs(keys, values))

    def remove(self, keys: Array) -> None:
        for key in self._keys(keys):
            self.entries.pop(key, None)

    def load(self, keys: Array, values: Array) -> None:
        self.entries = dict(self._pairs(keys, values))

    def export(self) -> tuple[Array, Array]:
        entries = self.entries.copy()
        keys = np.array(list(entries), self.key_dtype).reshape(len(entries), *self.key_shape)
        return keys, np.array(list(entries.values()), self.value_dtype).reshape(len(entries), *self.value_shape)

    def destroy(self) -> None:
        self.entries = {}

    def _batch_shape(self, keys: Array) -> tuple[int, ...]:
        batch = keys.shape[: keys.ndim - len(self.key_shape)]
        require(keys.shape == (*batch, *self.key_shape), f"the shape of keys must end in {list(self.key_shape)}")
        return batch

    def _keys(self, keys: Array) -> list[Any]:
        return _items(keys, self.key_dtype, self.key_shape, "keys")

    def _values(self, values: Array) -> list[Any]:
        return _items(values, self.value_dtype, self.value_shape, "values")

    def _pairs(self, keys: Array, values: Array) -> list[tuple[Any, Any]]:
        shape = (*self._batch_shape(keys), *self.value_shape)
        require(values.shape == shape, f"values must have shape {list(shape)}, not {list(values.shape)}")
        return list(zip(self._keys(keys), self._values(values), strict=True))


def _items(x: Array, dtype: np.dtype[Any], item_shape: tuple[int, ...], what: str) -> list[Any]:
    require(x.dtype == dtype, f"these {what} do not have the type of the table's")
    if not item_shape:
        return list(x.ravel().tolist())
    count = math.prod(x.shape[: x.ndim - len(item_shape)])
    return list(map(tuple, x.reshape(count, math.prod(item_shape)).tolist()))


class StaticTable(Table):
    """It is filled once, and then only read."""

    is_initialized = False

    def find(self, keys: Array, default: Array) -> Array:
        require(self.is_initialized, "the table is not initialised. Name its initialiser in `init`.")
        return super().find(keys, default.reshape(-1)[0, ...] if default.shape == keys.shape and keys.size else default)

    def insert(self, keys: Array, values: Array) -> None:
        raise GraphError("a HashTable cannot be changed")

    def remove(self, keys: Array) -> None:
        raise GraphError("a HashTable cannot be changed")

    def load(self, keys: Array, values: Array) -> None:
        entries: dict[Hashable, Any] = {}
        for key, value in self._pairs(keys, values):
            known = entries.setdefault(key, value)
            if known is not value and known != value:
                raise GraphError(f"key {key!r:.80} is given both {known!r:.80} and {value!r:.80}")
        if not self.is_initialized:
            self.entries, self.is_initialized = entries, True
        # TensorFlow keeps the first contents, and compares only the sizes.
        require(len(entries) == len(self.entries), "the table is initialised already, with other data")

    def destroy(self) -> None:
        self.entries, self.is_initialized = {}, False


class DenseTable(Table):
    """TensorFlow marks free buckets with two reserved keys, and its checkpoints hold those buckets too."""

    def __init__(self, reserved: list[Array], key_dtype: DType, value_dtype: DType, value_shape: Shape) -> None:
        super().__init__(key_dtype, value_dtype, value_shape, reserved[0].shape)
        require(len(self.key_shape) <= 1 and len(self.value_shape) <= 1, "keys and values must be scalars or vectors")
        require(all(key.shape == self.key_shape for key in reserved), "the empty and deleted keys must have one shape")
        self._reserved = {Table._keys(self, key)[0] for key in reserved}
        require(len(self._reserved) == len(reserved), "the empty and deleted keys must differ")

    def _keys(self, keys: Array) -> list[Any]:
        found = super()._keys(keys)
        require(self._reserved.isdisjoint(found), "the empty key and the deleted key cannot be used as keys")
        return found

    def load(self, keys: Array, values: Array) -> None:
        keys, values = keys.reshape(-1, *self.key_shape), values.reshape(-1, *self.value_shape)
        pairs = zip(super()._keys(keys), self._values(values), strict=True)
        self.entries = {key: value for key, value in pairs if key not in self._reserved}

    def export(self) -> tuple[Array, Array]:
        keys, values = super().export()
        return keys.reshape(-1, math.prod(self.key_shape)), values.reshape(-1, math.prod(self.value_shape))


@kernel("HashTable", "HashTableV2", "AnonymousHashTable")
def hash_table(*, key_dtype: DType, value_dtype: DType, context: Context) -> Array:
    return _shared(StaticTable(key_dtype, value_dtype), context)


@kernel("MutableHashTable", "MutableHashTableV2", "AnonymousMutableHashTable")
@kernel("MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "AnonymousMutableHashTableOfTensors")
def mutable_table(*, key_dtype: DType, value_dtype: DType, value_shape: Shape = _SCALAR, context: Context) -> Array:
    is_of_vectors = "OfTensors" in context.node.op
    require(len(value_shape.dims or ()) == is_of_vectors, f"the values must be vectors, not of shape {value_shape}")
    return _shared(Table(key_dtype, value_dtype, value_shape), context)


@kernel("MutableDenseHashTable", "MutableDenseHashTableV2", "AnonymousMutableDenseHashTable")
def dense_table(*reserved: Array, key_dtype: DType, value_dtype: DType, value_shape: Shape, context: Context) -> Array:
    return _shared(DenseTable(list(reserved), key_dtype, value_dtype, value_shape), context)


def _shared(fresh: Table, context: Context) -> Array:
    """The table that goes by this node's name for it, which is `fresh` the first time."""
    node = context.node
    name = node.attrs.get("shared_name") or (node.name.encode() if node.attrs.get("use_node_name_sharing") else b"")
    if node.op.startswith("Anonymous") or name == ANONYMOUS.encode():
        return box(fresh)
    if name:
        table = context.state.keep(("table", node.attrs.get("container", b""), name), lambda: fresh)
    else:
        table = context.private("table", lambda: fresh)
    is_alike = (table.key_dtype, table.value_dtype) == (fresh.key_dtype, fresh.value_dtype)
    require(is_alike, "another table has the same name, and other types")
    return box(table)


@kernel("LookupTableFind", "LookupTableFindV2")
def find(handle: Array, keys: Array, default: Array) -> Array:
    return unbox(handle, Table).find(keys, default)


@kernel("LookupTableInsert", "LookupTableInsertV2")
def insert(handle: Array, keys: Array, values: Array) -> None:
    unbox(handle, Table).insert(keys, values)


@kernel("LookupTableRemoveV2")
def remove(handle: Array, keys: Array) -> None:
    unbox(handle, Table).remove(keys)


@kernel("LookupTableSize", "LookupTableSizeV2")
def size(handle: Array) -> Array:
    return np.array(len(unbox(handle, Table).entries), np.int64)


@kernel("LookupTableImport", "LookupTableImportV2")
def import_(handle: Array, keys: Array, values: Array) -> None:
    unbox(handle, Table).load(keys, values)


@kernel("LookupTableExport", "LookupTableExportV2")
def export(handle: Array) -> tuple[Array, Array]:
    table = unbox(handle, Table)
    require(not isinstance(table, StaticTable) or table.is_initialized, "the table is not initialised")
    return table.export()


@kernel("InitializeTable", "InitializeTableV2")
def initialize(handle: Array, keys: Array, values: Array) -> None:
    require_rank(keys, 1, "keys")
    unbox(handle, StaticTable).load(keys, values)


@kernel("InitializeTableFromDataset")
def initialize_from_dataset(handle: Array, dataset: Array, *, context: Context) -> None:
    table, keys, values = unbox(handle, StaticTable), [], []
    for count, element in enumerate(unbox(dataset, Dataset), 1):
        context.count_iteration(count)
        types = [(part.dtype, part.shape) for part in element]
        require(types == [(table.key_dtype, ()), (table.value_dtype, ())], "each element must be a key and a value")
        keys.append(element[0].item())
        values.append(element[1].item())
    table.load(np.array(keys, table.key_dtype), np.array(values, table.value_dtype))


@kernel("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
def initialize_from_file(handle: Array, filename: Array) -> None:
    raise GraphError("running a graph never opens a file. Load the SavedModel folder, which brings its assets along.")
