"""A reader for `tf.train.Example` and `tf.train.SequenceExample`."""

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._text import strings
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.wire import (
    FIXED32,
    LENGTH,
    VARINT,
    read_fields,
    submessages,
    unpack_varints,
)

_MALFORMED = "a serialized message is malformed"
_FEATURES, _FEATURE_LISTS = 1, 2
_LIST_TYPES = {1: DType.string, 2: DType.float32, 3: DType.int64}
LIST_NUMBERS = {dtype: number for number, dtype in _LIST_TYPES.items()}
_UNPACKED_AS = {DType.float32: FIXED32, DType.int64: VARINT}


def named_features(example: bytes) -> dict[bytes, bytes]:
    """The features of an example, or the context of a sequence, still serialized."""
    return _entries(example, _FEATURES)


def named_feature_lists(sequence: bytes) -> dict[bytes, list[bytes]]:
    """Each list has a feature for each step."""
    return {key: submessages(steps) for key, steps in _entries(sequence, _FEATURE_LISTS).items()}


def _entries(message: bytes, number: int) -> dict[bytes, bytes]:
    """Of two with one name, the last counts."""
    entries = {}
    for table in submessages(message, number):
        for entry in submessages(table):
            parts = {found: value for found, _, value in read_fields(entry)}
            require(parts.keys() == {1, 2}, _MALFORMED)
            entries[parts[1]] = parts[2]
    return entries


def feature_values(feature: bytes, dtype: DType, key: bytes) -> Array | None:
    """The values of a serialized feature, or None if it holds no list."""
    if not feature:
        return None
    number, wire_type, message = next(read_fields(feature))
    require(number in _LIST_TYPES and wire_type == LENGTH, _MALFORMED)
    if _LIST_TYPES[number] is not dtype:
        raise GraphError(f"the feature {key!r:.80} has type {_LIST_TYPES[number]}, and not {dtype}")
    items = []
    for number, wire_type, value in read_fields(message):
        require(number == 1 and wire_type in (LENGTH, _UNPACKED_AS.get(dtype)), _MALFORMED)
        items.append(value)
    if dtype is DType.string:
        return strings(items)
    data = b"".join(items)  # Packed or not, numbers have the same bytes.
    if dtype is DType.int64:
        return unpack_varints(data)
    require(not len(data) % 4, _MALFORMED)
    return np.frombuffer(data, "<f4")


def joined_values(features: list[bytes], dtype: DType, key: bytes) -> tuple[list[int], Array]:
    """How many values each serialized feature has, and all of them."""
    rows = [feature_values(feature, dtype, key) for feature in features]
    values = np.concatenate([np.empty(0, dtype.numpy), *(row for row in rows if row is not None)])
    return [0 if row is None else len(row) for row in rows], values
