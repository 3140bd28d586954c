"""Strings that a graph decodes: WAV files, and serialised `tf.Example` messages."""

import io
import math
import wave
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import EXAMPLE_PARSERS
from graphdef.ir.refs import producer
from graphdef.ir.wire import delimited, pack_varints
from graphdef.testing.feeds.values import Flavour, draw_array

Encoder: TypeAlias = Callable[[np.random.Generator], bytes]

_SAMPLE_RATE = 16_000


class Encoding(NamedTuple):
    """How to make one string, and the shape in which the decoder takes them."""

    make: Encoder
    shape: tuple[int, ...]


class _Feature(NamedTuple):
    key: bytes
    dtype: DType
    size: int


def encoding_of(graph: Graph, name: str) -> Encoding | None:
    """What the string tensor of this node must hold, if it goes into a decoder."""
    for node in graph.node_list:
        is_decoder = node.op == "DecodeWav" or node.op in EXAMPLE_PARSERS
        if is_decoder and name in ancestors(graph.nodes, node.inputs[:1]):
            if node.op == "DecodeWav":
                return Encoding(_wav, ())
            shape = () if node.op == "ParseSingleExample" else (2,)
            return Encoding(partial(_example, _features(graph, node)), shape)
    return None


def _wav(rng: np.random.Generator) -> bytes:
    """A second of noise."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(rng.integers(-3000, 3000, _SAMPLE_RATE).astype("<i2").tobytes())
    return buffer.getvalue()


def _features(graph: Graph, node: Node) -> list[_Feature]:
    attrs = graph.attrs_of(node)
    if node.op == "ParseSingleExample":
        keys = [*attrs["sparse_keys"], *attrs["dense_keys"]]
    else:
        count = attrs["Nsparse"] + attrs["Ndense"] if node.op == "ParseExample" else 3
        constants = [graph.nodes[producer(ref)].attrs.get("value") for ref in node.inputs[2 : 2 + count]]
        keys = [key for tensor in constants if tensor is not None for key in tensor.array.flat]
    dense_sizes = [math.prod(size or 1 for size in shape.dims or ()) for shape in attrs["dense_shapes"]]
    ragged = attrs.get("ragged_value_types", ())
    dtypes = [*attrs["sparse_types"], *attrs["Tdense"], *ragged]
    sizes = [*[2] * len(attrs["sparse_types"]), *dense_sizes, *[2] * len(ragged)]
    return list(map(_Feature, keys, dtypes, sizes))


def _example(features: list[_Feature], rng: np.random.Generator) -> bytes:
    entries = (
        delimited(1, delimited(1, key) + delimited(2, _feature(rng, dtype, size))) for key, dtype, size in features
    )
    return delimited(1, b"".join(entries))


def _feature(rng: np.random.Generator, dtype: DType, size: int) -> bytes:
    check_tensor_bytes(8 * size)
    values: Any = draw_array(rng, dtype, (size,), Flavour.POSITIVE if dtype.is_integer else Flavour.PLAIN)
    if dtype is DType.string:
        return delimited(1, b"".join(delimited(1, item) for item in values))
    if dtype.is_floating:
        return delimited(2, delimited(1, values.astype("<f4").tobytes()))
    return delimited(3, delimited(1, pack_varints(values)))
