"""Serializing a `tf.train.Example` that is written as JSON: in protobuf's form, or as a map from names to values."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphdef.interp.kernels._example import LIST_NUMBERS
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.wire import FIXED32, VARINT, delimited, encode_field, encode_varint

_LIST_TYPES = {"byteslist": DType.string, "floatlist": DType.float32, "int64list": DType.int64}


def example_from_json(text: bytes) -> bytes:
    """Only protobuf's form, and in the bytes that TensorFlow gives."""
    try:
        features = _members(json.loads(text), "features").get("features")
    except (ValueError, RecursionError) as error:
        raise GraphError(f"an example is not JSON: {error}") from None
    return b"" if features is None else serialized_example({"features": _object(features)}, {})


def is_protobuf_json(example: dict[str, Any]) -> bool:
    return any(isinstance(example.get(name), dict) for name in ("features", "context", "featureLists", "feature_lists"))


def serialized_example(example: dict[str, Any], types: Mapping[str, DType]) -> bytes:
    if not is_protobuf_json(example):
        return _map(1, {key: _feature(key, held, types.get(key)) for key, held in example.items()})
    parts = _members(example, "features", "context", "featurelists")
    table = _members(parts.get("features", parts.get("context", {})), "feature").get("feature", {})
    serialized = _map(1, {key: _typed_feature(key, held) for key, held in _object(table).items()})
    if "featurelists" not in parts:
        return serialized
    lists = {}
    for key, held in _object(_members(parts["featurelists"], "featurelist").get("featurelist", {})).items():
        steps = _as_list(_members(held, "feature").get("feature", []))
        lists[key] = b"".join(delimited(1, _typed_feature(key, step)) for step in steps)
    return serialized + _map(2, lists)


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise GraphError(f"expected a JSON object in the example, not {value!r:.60}")
    return value


def _members(value: Any, *known: str) -> dict[str, Any]:
    """By their names in lower case, since protobuf takes both floatList and float_list."""
    members = {name.replace("_", "").lower(): held for name, held in _object(value).items() if held is not None}
    if unknown := [name for name in value if name.replace("_", "").lower() not in known]:
        raise GraphError(f"the example has {unknown[0]!r:.60} where protobuf's JSON form has no such field")
    return members


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _typed_feature(key: str, feature: Any) -> bytes:
    """In protobuf's JSON form, where bytes are in base64 and a number may be in quotes."""
    lists = _members(feature, *_LIST_TYPES)
    if len(lists) > 1:
        raise GraphError(f"the feature {key!r:.80} has lists of several types")
    for name, held in lists.items():
        dtype, values = _LIST_TYPES[name], _as_list(_members(held, "value").get("value", []))
        try:
            return _feature(key, [_unquoted(item, dtype) if isinstance(item, str) else item for item in values], dtype)
        except ValueError:
            wanted = "base64, as protobuf's JSON form has bytes" if dtype is DType.string else f"of type {dtype}"
            raise GraphError(f"the feature {key!r:.80} has a value that is not {wanted}") from None
    return b""


def _unquoted(text: str, dtype: DType) -> bytes | float:
    if dtype is DType.string:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    return float(text) if dtype is DType.float32 else int(text)


def _feature(key: str, value: Any, dtype: DType | None) -> bytes:
    values = [] if value is None else _as_list(value)
    if dtype is None and not values:
        return b""
    if dtype is None:
        kinds = set(map(type, values))
        dtype = DType.string if str in kinds else DType.float32 if float in kinds else DType.int64
    for item in values:
        if not _can_hold(dtype, item):
            raise GraphError(f"the feature {key!r:.80} is a list of {dtype}, which cannot hold {item!r:.60}")
    if dtype is DType.string:
        items = b"".join(delimited(1, _utf8(item) if isinstance(item, str) else item) for item in values)
    elif dtype is DType.float32:
        items = b"".join(encode_field(1, FIXED32, item.tobytes()) for item in np.array(values, "<f4"))
    else:
        items = b"".join(encode_field(1, VARINT, encode_varint(int(item))) for item in values)
    return delimited(LIST_NUMBERS[dtype], items)


def _can_hold(dtype: DType, item: Any) -> bool:
    if dtype is DType.string or not isinstance(item, int | float):
        return dtype is DType.string and isinstance(item, str | bytes)
    if dtype is DType.float32:
        return not float(np.finfo(np.float32).max) * (1 + 2**-25) < abs(item) < np.inf
    return -(2**63) <= item < 2**63 and item == int(item)


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _map(number: int, entries: Mapping[str, bytes]) -> bytes:
    rows = (delimited(1, delimited(1, _utf8(key)) + delimited(2, value)) for key, value in entries.items())
    return delimited(number, b"".join(rows))
