"""`tf.train.Example`s that are written as JSON, serialized for an input that parses them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from graphdef.cli.feeding.inputs import FedTensor
from graphdef.cli.terminal import warn
from graphdef.interp.kernels._example import LIST_NUMBERS
from graphdef.interp.kernels._json_examples import is_protobuf_json, serialized_example
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import EXAMPLE_PARSERS
from graphdef.ir.tensor import Tensor


def example_feed(value: dict[str, Any] | list[dict[str, Any]], fed: FedTensor) -> Array:
    """An object is one example, and a list is a batch. Each is in protobuf's JSON form, or maps names to values."""
    if fed.dtype not in (None, DType.string):
        raise GraphError(f"a JSON object stands for a tf.Example, which is a string, but {fed}")
    parsers = list(_parsers(fed.graph))
    types = {key: dtype for node, nodes in parsers for key, dtype in _parsed_features(node, nodes)}
    examples = value if isinstance(value, list) else [value]
    if types:
        for key in dict.fromkeys(key for one in examples if not is_protobuf_json(one) for key in one):
            if key not in types:
                warn(f"note: the graph does not parse a feature {key!r:.80}.{did_you_mean(key, types)}")
    serialized = [serialized_example(example, types) for example in examples]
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
            if isinstance(key, bytes) and dtype in LIST_NUMBERS:
                yield key.decode("utf-8", "replace"), dtype


def _constant(node: Node | None) -> Tensor | None:
    value = node.attrs.get("value") if node and node.op == "Const" else None
    return value if isinstance(value, Tensor) and value.dtype is DType.string else None
