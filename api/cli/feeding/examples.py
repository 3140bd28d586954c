"""`tf.train.Example`s that are written as JSON, serialized for an input that parses them."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from graphdef.cli.feeding.inputs import FedTensor
from graphdef.cli.terminal import warn
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import EXAMPLE_PARSERS
from graphdef.ir.tensor import Tensor
from graphdef.ir.wire import LENGTH, encode_varint

_LIST_NUMBERS = {DType.string: 1, DType.float32: 2, DType.int64: 3}
_LIST_TYPES = {"byteslist": DType.string, "floatlist": DType.float32, "int64list": DType.int64}


def example_feed(value: dict[str, Any] | list[dict[str, Any]], fed: FedTensor) -> Array:
    """An object is one example, and a list is a batch. Each is in protobuf's JSON form, or maps names to values."""
    if fed.dtype not in (None, DType.string):
        raise GraphError(f"a JSON object stands for a tf.Example, which is a string, but {fed}")
    parsers = list(_parsers(fed.graph))
    types = {key: dtype for node, nodes in parsers for key, dtype in _parsed_features(node, nodes)}
    examples = value if isinstance(value, list) else [value]
    if types:
        for key in dict.fromkeys(key for one in examples if not _is_protobuf_json(one) for key in one):
            if key not in types:
                warn(f"note: the graph does not parse a feature {key!r:.80}.{did_you_mean(key, types)}")
    serialized = [_example(example, types) for example in examples]
    needs_batch = fed.dims is None and any(node.op == "ParseExample" for node, _ in parsers)
    if needs_batch or (isinstance(value, list) and (len(value) != 1 or fed.dims is None)):
        return np.array(serialized, object)
    return fed.one_string(serialized[0])


def _parsers(graph: Graph) -> Iterator[tuple[Node, Mapping[str, Node]]]:
    for nodes in graph.nodes, *(function.nodes for function in graph.functions.values()):
        yield from ((node, nodes) for node in nodes.values() if node.op in EXAMPLE_PARSERS)


def _parsed_features(node: Node, nodes: Mapping[str, Node]) -> Iterator[tuple[str, DType]]:
    """The type that the graph wants for each feature, since JSON does not tell 1 from 1.0 reliably."""
    values: Mapping[str, Any] = node.attrs
    groups = [values.get(name, ()) for name in ("sparse_types", "Tdense", "ragged_value_types")]
    if node.op == "ParseSingleExample":
        keys = [[key] for name in ("sparse_keys", "dense_keys") for key in values.get(name, ())]
    else:
        tensors = [_constant(nodes.get(ref.partition(":")[0])) for ref in node.inputs[2:]]
        keys = [[] if tensor is None else list(tensor.array.flat) for tensor in tensors]
    if node.op != "ParseExampleV2":  # The others take each key on its own.
        groups = [[dtype] for group in groups for dtype in group]
    for names, dtypes in zip(keys, groups, strict=False):
        for key, dtype in zip(names, dtypes, strict=False):
            if isinstance(key, bytes) and dtype in _LIST_NUMBERS:
                yield key.decode("utf-8", "replace"), dtype


def _constant(node: Node | None) -> Tensor | None:
    value = node.attrs.get("value") if node and node.op == "Const" else None
    return value if isinstance(value, Tensor) and value.dtype is DType.string else None


def _is_protobuf_json(example: dict[str, Any]) -> bool:
    return any(isinstance(example.get(name), dict) for name in ("features", "context", "featureLists", "feature_lists"))


def _example(example: dict[str, Any], types: Mapping[str, DType]) -> bytes:
    if not _is_protobuf_json(example):
        return _map(1, {key: _feature(key, held, types.get(key)) for key, held in example.items()})
    parts = _members(example, "features", "context", "featurelists")
    table = _members(parts.get("features", parts.get("context", {})), "feature").get("feature", {})
    serialized = _map(1, {key: _typed_feature(key, held) for key, held in _object(table).items()})
    if "featurelists" not in parts:
        return serialized
    lists = {}
    for key, held in _object(_members(parts["featurelists"], "featurelist").get("featurelist", {})).items():
        steps = _as_list(_members(held, "feature").get("feature", []))
        lists[key] = b"".join(_delimited(1, _typed_feature(key, step)) for step in steps)
    return serialized + _map(2, lists)


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise GraphError(f"expected a JSON object in the example, not {value!r:.60}")
    return value


def _members(value: Any, *known: str) -> dict[str, Any]:
    """By their names in lower case, since protobuf takes both floatList and float_list."""
    members = {name.replace("_", "").lower(): held for name, held in _object(value).items()}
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
        items = b"".join(_delimited(1, _utf8(item) if isinstance(item, str) else item) for item in values)
    elif dtype is DType.float32:
        items = _delimited(1, np.array(values, "<f4").tobytes()) if values else b""
    else:
        items = _delimited(1, b"".join(encode_varint(int(item)) for item in values)) if values else b""
    return _delimited(_LIST_NUMBERS[dtype], items)


def _can_hold(dtype: DType, item: Any) -> bool:
    if dtype is DType.string or not isinstance(item, int | float):
        return dtype is DType.string and isinstance(item, str | bytes)
    if dtype is DType.float32:
        return not float(np.finfo(np.float32).max) * (1 + 2**-25) < abs(item) < np.inf
    return -(2**63) <= item < 2**63 and item == int(item)


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _map(number: int, entries: Mapping[str, bytes]) -> bytes:
    rows = (_delimited(1, _delimited(1, _utf8(key)) + _delimited(2, value)) for key, value in entries.items())
    return _delimited(number, b"".join(rows))


def _delimited(number: int, content: bytes) -> bytes:
    return encode_varint(number << 3 | LENGTH) + encode_varint(len(content)) + content
