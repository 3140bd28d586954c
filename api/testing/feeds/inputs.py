"""Making up inputs for a graph that someone else wrote."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import attrs
import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.refs import producer
from graphdef.ir.shape import Dims, Shape, dims_compatible
from graphdef.testing.feeds.encodings import Encoder, encoding_of
from graphdef.testing.feeds.values import Flavour, draw_array

Sizes: TypeAlias = tuple[int, ...]

_IMAGE_SIZE = 32
_MODERATE = (
    Flavour.TIES,
    Flavour.SPECIAL,
    Flavour.POSITIVE,
    Flavour.WIDE,
    Flavour.ECHO,
    Flavour.PLAIN,
    Flavour.SPECIAL,
)


@attrs.frozen(eq=False)
class Guess:
    """How to feed one input: with `value`, with numbers from 0 up to `bound`, or else with any of its type.

    `is_left_out` lets a PlaceholderWithDefault take its default. `encoder` makes strings that the graph decodes.
    """

    dtype: DType
    dims: Dims | None
    shape: Sizes
    bound: int | None = None
    value: Array | None = None
    is_left_out: bool = False
    encoder: Encoder | None = None

    @property
    def is_resizable(self) -> bool:
        return self.dims is None or None in self.dims

    def resized(self, shape: Sequence[int]) -> "Guess":
        """With as much of that shape as the input's declared shape allows."""
        if self.dims is not None:
            given = shape if len(shape) == len(self.dims) else self.shape
            shape = [size if fixed is None else fixed for fixed, size in zip(self.dims, given, strict=True)]
        keeps_value = self.value is not None and (self.value.ndim == 0 or tuple(shape) == self.shape)
        return attrs.evolve(self, shape=tuple(shape), value=self.value if keeps_value else None)

    def unconstrained(self) -> "Guess":
        return Guess(self.dtype, self.dims, self.shape, encoder=self.encoder)

    def encoded(self, rng: np.random.Generator, hints: Sequence[Any]) -> Array:
        assert self.encoder is not None
        return np.array([self.encoder(rng, hints) for _ in range(math.prod(self.shape))], object).reshape(self.shape)

    def draw(self, rng: np.random.Generator, flavour: Flavour, echoes: Array | None) -> Array:
        check_tensor_bytes(8 * math.prod(self.shape))
        if self.value is not None:
            return np.broadcast_to(self.value, self.shape).astype(self.dtype.numpy)
        if self.encoder is not None:
            return self.encoded(rng, echoes.tolist() if flavour is Flavour.ECHO and echoes is not None else ())
        if self.bound is None:
            return draw_array(rng, self.dtype, self.shape, flavour, echoes)
        if self.dtype is DType.string:
            return draw_array(rng, self.dtype, self.shape, Flavour.POSITIVE)
        numbers = np.asarray(self.bound * rng.random(self.shape))
        return (numbers if self.dtype.is_floating else np.asarray(np.floor(numbers))).astype(self.dtype.numpy)


Guesses: TypeAlias = dict[str, Guess]


def first_guess(graph: Graph, name: str) -> Guess:
    ref = graph.feed_ref(name)
    node, dtype = graph.nodes[producer(ref)], graph.dtype_of(ref)
    if dtype in (None, DType.resource, DType.variant):
        raise GraphError(f"no value can be made up for the input {name!r}, whose type is {dtype or 'unknown'}")
    assert dtype is not None
    if node.op == "Const":
        value = node.attrs["value"].array
        return Guess(dtype, value.shape, value.shape, value=None if dtype.is_floating else value)
    dims = graph.placeholder_dims(node) if node.op in PLACEHOLDERS else _inferred_dims(graph, ref)
    if dtype is DType.string and (encoding := encoding_of(graph, node.name)):
        return Guess(dtype, dims, _likely_shape(dims), encoder=encoding.make).resized(encoding.shape)
    recorded = node.attrs.get("_output_shapes")
    hint = recorded[0].dims if type(recorded) is tuple and recorded and type(recorded[0]) is Shape else None
    likely = hint if hint is not None and dims_compatible(hint, dims) and dims is None else dims
    return Guess(dtype, dims, _likely_shape(likely), is_left_out=node.op == "PlaceholderWithDefault")


def _inferred_dims(graph: Graph, ref: str) -> Dims | None:
    from graphdef.passes.shapes import infer_shapes

    dims: Dims | None = infer_shapes(graph.with_io(inputs=[]))[ref].shape
    return dims


def _likely_shape(dims: Dims | None) -> Sizes:
    if dims is None:
        return (2, 3)
    usual = [2, *[_IMAGE_SIZE if len(dims) == 4 else 3] * (len(dims) - 2), 3]
    return tuple(usual[axis] if size is None or size < 0 else size for axis, size in enumerate(dims))


def draw_feeds(
    guesses: Guesses, rng: np.random.Generator, flavour: Flavour = Flavour.PLAIN, echoes: Array | None = None
) -> dict[str, Array]:
    return {name: guess.draw(rng, flavour, echoes) for name, guess in guesses.items() if not guess.is_left_out}


def variations(
    guesses: Guesses, working: Mapping[str, Any], rng: np.random.Generator, echoes: Array, extreme: bool
) -> Iterator[Iterator[dict[str, Array]]]:
    """Without end: attempts at one more set of feeds, each tamer than the last, for use until the graph takes one."""
    flavours = (Flavour.EXTREME, *_MODERATE) if extreme else _MODERATE
    resizings = (None, None, 1, 0, None, -1, -1, None, 5, -1, None)
    for flavour, resizing in zip(cycle(flavours), cycle(resizings), strict=False):
        yield _attempts(guesses, working, rng, flavour, echoes, resizing)


def _attempts(
    guesses: Guesses,
    working: Mapping[str, Any],
    rng: np.random.Generator,
    flavour: Flavour,
    echoes: Array,
    resizing: int | None,
) -> Iterator[dict[str, Array]]:
    free = {
        name: guess if guess.is_left_out and rng.random() < 0.3 else guess.unconstrained()
        for name, guess in guesses.items()
    }
    is_constrained = any(guess.bound or guess.is_left_out or guess.value is not None for guess in guesses.values())
    plans = [free, _other_bounds(guesses, rng), guesses] if is_constrained else [free]
    if resizing is not None and any(guess.is_resizable for guess in guesses.values()):
        resized = [_resized(plan, rng, resizing, batch_only) for batch_only in (False, True) for plan in plans[::2]]
        plans = resized + plans
    for plan in plans:
        yield draw_feeds(plan, rng, flavour, echoes)
    floats = {name: guess for name, guess in guesses.items() if guess.dtype.is_floating}
    if floats and len(floats) < len(guesses):
        yield {**working, **draw_feeds(floats, rng, flavour, echoes)}


def _other_bounds(guesses: Guesses, rng: np.random.Generator) -> Guesses:
    """Indices that are known to work may be far fewer than all that do."""
    return {
        name: attrs.evolve(guess, bound=guess.bound * int(rng.choice((2, 8, 64, 1000))))
        if guess.bound
        else guess.unconstrained()
        if guess.is_left_out
        else guess
        for name, guess in guesses.items()
    }


def _resized(guesses: Guesses, rng: np.random.Generator, size: int, batch_only: bool) -> Guesses:
    """Unknown sizes all become `size`; if that is negative, each becomes something small, and so do unknown ranks."""
    batch, rank = size if size >= 0 else int(rng.integers(1, 5)), int(rng.integers(4))

    def shape(guess: Guess) -> list[int]:
        if batch_only:
            return [batch, *guess.shape[1:]] if guess.shape else []
        count = rank if guess.dims is None else len(guess.shape)
        return [size] * count if size >= 0 else rng.choice((1, 2, 3, 3), count).tolist()

    return {name: guess.resized(shape(guess)) for name, guess in guesses.items()}
