"""Strings that a graph decodes: WAV files, and serialised `tf.Example` messages."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphdef.interp.kernels.audio import encode_wav
from graphdef.ir.analysis.order import execution_order
from graphdef.ir.bodies import function_body
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS, EXAMPLE_PARSERS, IDENTITIES
from graphdef.ir.refs import Ref, producer
from graphdef.ir.tensor import Tensor
from graphdef.ir.wire import delimited, pack_varints
from graphdef.testing.feeds.values import Flavour, draw_array

Encoder: TypeAlias = Callable[[np.random.Generator, Sequence[Any]], bytes]
"""Makes one string, with some of the given numbers and words in it if they fit."""

_SAMPLE_RATE = 16_000
_MOST_CALLS = 300


class Encoding(NamedTuple):
    """How to make one string, and the shape in which the decoder takes them."""

    make: Encoder
    shape: tuple[int, ...]


class _Feature(NamedTuple):
    key: bytes
    dtype: DType
    size: int


def encoding_of(graph: Graph, name: str) -> Encoding | None:
    """What the string tensor of this node must hold, if it goes into a decoder, in a function or not."""
    decoders = list(_decoders(graph, [name], {}, set()))
    if not decoders:
        return None
    first = decoders[0][0]
    if first.op == "DecodeWav":
        return Encoding(_wav, ())
    features = {each.key: each for _, found in decoders for each in found}
    return Encoding(partial(_example, list(features.values())), () if first.op == "ParseSingleExample" else (2,))


def _decoders(
    graph: Graph, sources: Iterable[str], arguments: Mapping[str, Tensor | None], entered: set[Hashable]
) -> Iterator[tuple[Node, list[_Feature]]]:
    """The decoders that these nodes lead to. `arguments` has what is known of the values of a function's inputs."""
    reached = set(sources)
    constant = partial(_constant, graph, arguments)
    for node in execution_order(graph.nodes, []):
        fed = [producer(ref) in reached for ref in node.inputs]
        if not any(fed):
            continue
        if node.op == "DecodeWav" or node.op in EXAMPLE_PARSERS:
            if fed[0]:
                yield node, [] if node.op == "DecodeWav" else _features(graph, node, constant)
            continue
        reached.add(node.name)
        for callee in graph.library.callees(node):
            if (callee, *fed) in entered or len(entered) > _MOST_CALLS:
                continue
            entered.add((callee, *fed))
            try:
                body = function_body(graph, callee, node.attrs)
            except GraphError:
                continue
            names = list(map(producer, body.inputs.values()))
            if node.op in CALLS or node.op == callee:
                known = dict(zip(names, map(constant, node.inputs), strict=False))
                yield from _decoders(body, compress(names, fed), known, entered)
            else:  # A loop or a dataset may hand the strings to any argument.
                yield from _decoders(body, names, {}, entered)


def _constant(graph: Graph, arguments: Mapping[str, Tensor | None], ref: Ref) -> Tensor | None:
    node = graph.nodes.get(producer(ref))
    for _ in graph.nodes:  # A broken graph may have a cycle.
        if node is None or node.op not in IDENTITIES or not node.inputs:
            break
        node = graph.nodes.get(producer(node.inputs[0]))
    return None if node is None else node.attrs.get("value") if node.op == "Const" else arguments.get(node.name)


def _wav(rng: np.random.Generator, hints: Sequence[Any]) -> bytes:
    """A second of noise."""
    samples = rng.integers(-3000, 3000, (_SAMPLE_RATE, 1)).astype(np.float32) / (1 << 15)
    return bytes(encode_wav(samples, np.array(_SAMPLE_RATE)).item())


def _features(graph: Graph, node: Node, constant: Callable[[Ref], Tensor | None]) -> list[_Feature]:
    attrs = graph.attrs_of(node)
    if node.op == "ParseSingleExample":
        keys = [*attrs["sparse_keys"], *attrs["dense_keys"]]
    else:
        count = attrs["Nsparse"] + attrs["Ndense"] if node.op == "ParseExample" else 3
        constants = map(constant, node.inputs[2 : 2 + count])
        keys = [key for tensor in constants if tensor is not None for key in tensor.array.flat]
    dense_sizes = [math.prod(size or 1 for size in shape.dims or ()) for shape in attrs["dense_shapes"]]
    ragged = attrs.get("ragged_value_types", ())
    dtypes = [*attrs["sparse_types"], *attrs["Tdense"], *ragged]
    sizes = [*[2] * len(attrs["sparse_types"]), *dense_sizes, *[2] * len(ragged)]
    return list(map(_Feature, keys, dtypes, sizes))


def _example(features: list[_Feature], rng: np.random.Generator, hints: Sequence[Any]) -> bytes:
    entries = (
        delimited(1, delimited(1, key) + delimited(2, _feature(rng, dtype, size, hints)))
        for key, dtype, size in features
    )
    return delimited(1, b"".join(entries))


def _feature(rng: np.random.Generator, dtype: DType, size: int, hints: Sequence[Any]) -> bytes:
    check_tensor_bytes(8 * size)
    values: Any = draw_array(rng, dtype, (size,), Flavour.POSITIVE if dtype.is_integer else Flavour.PLAIN)
    fitting = [hint for hint in hints if isinstance(hint, bytes) == (dtype is DType.string)]
    # Some features keep their usual values, since one that is an index would fail on most numbers.
    if fitting and (dtype is DType.string or rng.random() < 0.7):
        with np.errstate(all="ignore"):
            values = np.array(fitting, object if dtype is DType.string else None)
            values = values[rng.integers(len(fitting), size=size)].astype(dtype.numpy)
    if dtype is DType.string:
        return delimited(1, b"".join(delimited(1, item) for item in values))
    if dtype.is_floating:
        return delimited(2, delimited(1, values.astype("<f4").tobytes()))
    return delimited(3, delimited(1, pack_varints(values)))
