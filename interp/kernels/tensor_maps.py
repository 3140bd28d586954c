"""Maps from tensors to tensors. Like a tensor list, one is a value: a change gives a new map."""

from __future__ import annotations

from collections.abc import Hashable

import attrs
import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._state import stacked, sum_of
from graphdef.interp.registry import kernel
from graphdef.interp.values import Holder, box, detached, unbox
from graphdef.ir.dtypes import Array


@attrs.frozen(eq=False)
class TensorMap(Holder):
    entries: dict[Hashable, tuple[Array, Array]]

    def __add__(self, other: TensorMap) -> TensorMap:
        both = {
            name: (key, sum_of(x, other.entries[name][1]))
            for name, (key, x) in self.entries.items()
            if name in other.entries
        }
        return TensorMap(self.entries | other.entries | both)

    def parts(self) -> dict[str, Array]:
        return {f"the value of {key.tolist()}": x for key, x in self.entries.values()}

    def zeros_like(self) -> TensorMap:
        return TensorMap({})


def _name(key: Array) -> Hashable:
    return key.dtype, key.shape, *key.ravel().tolist()


def _entries_with(handle: Array, key: Array) -> dict[Hashable, tuple[Array, Array]]:
    entries = unbox(handle, TensorMap).entries
    require(_name(key) in entries, "the key is not in the map")
    return entries


@kernel("EmptyTensorMap")
def empty() -> Array:
    return box(TensorMap({}))


@kernel("TensorMapInsert")
def insert(handle: Array, key: Array, value: Array) -> Array:
    return box(TensorMap(unbox(handle, TensorMap).entries | {_name(key): (detached(key), detached(value))}))


@kernel("TensorMapErase")
def erase(handle: Array, key: Array) -> Array:
    entries = _entries_with(handle, key).copy()
    del entries[_name(key)]
    return box(TensorMap(entries))


@kernel("TensorMapLookup")
def lookup(handle: Array, key: Array) -> Array:
    return _entries_with(handle, key)[_name(key)][1]


@kernel("TensorMapHasKey")
def has_key(handle: Array, key: Array) -> Array:
    return np.array(_name(key) in unbox(handle, TensorMap).entries)


@kernel("TensorMapSize")
def size(handle: Array) -> Array:
    return np.array(len(unbox(handle, TensorMap).entries), np.int32)


@kernel("TensorMapStackKeys")
def keys(handle: Array) -> Array:
    """In the order of their insertion. TensorFlow's order is that of a hash table."""
    entries = unbox(handle, TensorMap).entries
    require(entries, "the map is empty")
    return stacked([key for key, _ in entries.values()])
