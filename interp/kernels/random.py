"""Random numbers.

The stateless uniform, normal and multinomial ops give TensorFlow's values. The rest have the right distribution
and can be repeated, but draw other values than TensorFlow does.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from graphdef.interp.kernels import _philox
from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar, vector
from graphdef.interp.kernels._elementwise import check_broadcast
from graphdef.interp.kernels._philox import Philox, Stream
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType

if TYPE_CHECKING:
    from graphdef.interp.context import Context

_PHILOX, _ANY_ALGORITHM = 1, 3
_LARGEST_POISSON_RATE = 1e18  # NumPy draws these as int64.

_STATEFUL = {
    "RandomUniform": _philox.uniform,
    "RandomStandardNormal": _philox.normal,
    "TruncatedNormal": _philox.truncated_normal,
}
_STATELESS = {
    "StatelessRandomUniform": _philox.uniform,
    "StatelessRandomNormal": _philox.normal,
    "StatelessTruncatedNormal": _philox.truncated_normal,
    "StatelessRandomUniformFullInt": _philox.full_integers,
}


def _stream_of(generator: np.random.Generator) -> Stream:
    return lambda positions: generator.integers(2**32, size=(*positions.shape, 4), dtype=np.uint32)


def _generator_of(stream: Philox) -> np.random.Generator:
    return np.random.default_rng([stream.key, stream.low, stream.high])


def _seeded(seed: Array) -> Philox:
    require(seed.shape == (2,), "the seed must have the shape [2]")
    return Philox.seeded(*seed.tolist())


def _keyed(key: Array, counter: Array, algorithm: Array) -> Philox:
    require(scalar(algorithm, "alg") in (_PHILOX, _ANY_ALGORITHM), "only the Philox algorithm is supported")
    require(key.shape == (1,), "the key must have the shape [1]")
    require(counter.ndim == 1 and counter.size >= 2, "the counter must be a vector of two or more numbers")
    return Philox(key.item(), *counter[:2].tolist())


def _sizes(shape: Array, dtype: np.dtype[Any], trailing: tuple[int, ...] = ()) -> tuple[int, ...]:
    return checked_shape((*vector(shape, "shape"), *trailing), dtype)


@kernel("StatelessRandomGetAlg")
def get_algorithm() -> Array:
    return np.array(_PHILOX, np.int32)


@kernel("StatelessRandomGetKeyCounter")
def get_key_counter(seed: Array) -> tuple[Array, Array]:
    stream = _seeded(seed)
    return np.array([stream.key], np.uint64), np.array([stream.low, stream.high], np.uint64)


@kernel("StatelessRandomGetKeyCounterAlg")
def get_key_counter_algorithm(seed: Array) -> tuple[Array, Array, Array]:
    return (*get_key_counter(seed), get_algorithm())


def _sample(op: str, stream: Stream, shape: Array, dtype: DType) -> Array:
    sizes = _sizes(shape, dtype.numpy)
    sampler = _STATEFUL.get(op) or _STATELESS[op.removesuffix("V2")]
    return sampler(stream, math.prod(sizes), dtype.numpy).reshape(sizes)


@kernel(*_STATEFUL)
def sample(shape: Array, *, dtype: DType, seed: int, seed2: int, op: str, context: Context) -> Array:
    return _sample(op, _stream_of(context.random(seed, seed2)), shape, dtype)


@kernel(*_STATELESS)
def seeded_sample(shape: Array, seed: Array, *, dtype: DType, op: str) -> Array:
    return _sample(op, _seeded(seed), shape, dtype)


@kernel(*(f"{op}V2" for op in _STATELESS))
def keyed_sample(shape: Array, key: Array, counter: Array, algorithm: Array, *, dtype: DType, op: str) -> Array:
    return _sample(op, _keyed(key, counter, algorithm), shape, dtype)


def _integers(stream: Stream, shape: Array, low: Array, high: Array) -> Array:
    sizes = _sizes(shape, low.dtype)
    span = scalar(high, "maxval") - scalar(low, "minval")
    require(span > 0 or 0 in sizes, "minval must be less than maxval")
    bits = _philox.full_integers(stream, math.prod(sizes), np.dtype(f"u{low.itemsize}"))
    return np.reshape((bits % max(span, 1)).astype(low.dtype) + low, sizes)


@kernel("RandomUniformInt")
def integers(shape: Array, low: Array, high: Array, *, seed: int, seed2: int, context: Context) -> Array:
    return _integers(_stream_of(context.random(seed, seed2)), shape, low, high)


@kernel("StatelessRandomUniformInt")
def seeded_integers(shape: Array, seed: Array, low: Array, high: Array) -> Array:
    return _integers(_seeded(seed), shape, low, high)


@kernel("StatelessRandomUniformIntV2")
def keyed_integers(shape: Array, key: Array, counter: Array, algorithm: Array, low: Array, high: Array) -> Array:
    return _integers(_keyed(key, counter, algorithm), shape, low, high)


def _multinomial(stream: Stream, logits: Array, num_samples: Array, dtype: DType) -> Array:
    require_rank(logits, 2, "logits")
    require(logits.shape[1] > 0, "there must be at least one class")
    sizes = checked_shape((len(logits), scalar(num_samples, "num_samples")), dtype.numpy)
    logits = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    weights = np.nan_to_num(np.exp(logits - logits.max(axis=1, keepdims=True)))
    bounds = np.cumsum(weights, axis=1)
    draws = _philox.uniform(stream, math.prod(sizes), bounds.dtype).reshape(sizes) * bounds[:, -1:]
    # Complex numbers sort by real part first, so one search serves every row.
    rows = np.arange(len(logits))[:, None]
    found = np.searchsorted((rows + 1j * bounds).ravel(), rows + 1j * draws, side="right")
    return np.asarray(found - rows * logits.shape[1], dtype.numpy)


@kernel("Multinomial")
def multinomial(
    logits: Array, num_samples: Array, *, output_dtype: DType, seed: int, seed2: int, context: Context
) -> Array:
    return _multinomial(_stream_of(context.random(seed, seed2)), logits, num_samples, output_dtype)


@kernel("StatelessMultinomial")
def seeded_multinomial(logits: Array, num_samples: Array, seed: Array, *, output_dtype: DType) -> Array:
    return _multinomial(_seeded(seed), logits, num_samples, output_dtype)


def _shuffled(generator: np.random.Generator, x: Array) -> Array:
    return x[generator.permutation(len(x))] if x.ndim and x.size else x


@kernel("RandomShuffle")
def shuffle(x: Array, *, seed: int, seed2: int, context: Context) -> Array:
    return _shuffled(context.random(seed, seed2), x)


@kernel("StatelessShuffle")
def keyed_shuffle(x: Array, key: Array, counter: Array, algorithm: Array) -> Array:
    return _shuffled(_generator_of(_keyed(key, counter, algorithm)), x)


def _sizes_ending_with(shape: Array, parameter: Array) -> tuple[int, ...]:
    sizes = _sizes(shape, parameter.dtype)
    require(sizes[len(sizes) - parameter.ndim :] == parameter.shape, "shape must end with the parameter's shape")
    return sizes


def _gamma(generator: np.random.Generator, sizes: tuple[int, ...], alpha: Array) -> Array:
    concentration = np.where(alpha > 0, alpha.astype(np.float64), np.nan)
    return np.asarray(generator.standard_gamma(concentration, sizes), alpha.dtype)


@kernel("RandomGamma")
def gamma(shape: Array, alpha: Array, *, seed: int, seed2: int, context: Context) -> Array:
    return _gamma(context.random(seed, seed2), _sizes(shape, alpha.dtype, alpha.shape), alpha)


@kernel("StatelessRandomGammaV2")
def seeded_gamma(shape: Array, seed: Array, alpha: Array) -> Array:
    return _gamma(_generator_of(_seeded(seed)), _sizes_ending_with(shape, alpha), alpha)


@kernel("StatelessRandomGammaV3")
def keyed_gamma(shape: Array, key: Array, counter: Array, algorithm: Array, alpha: Array) -> Array:
    return _gamma(_generator_of(_keyed(key, counter, algorithm)), _sizes_ending_with(shape, alpha), alpha)


def _poisson(generator: np.random.Generator, sizes: tuple[int, ...], rate: Array, dtype: DType) -> Array:
    rate = rate.astype(np.float64)
    require(((rate >= 0) & (rate <= _LARGEST_POISSON_RATE)).all(), "a rate must lie between 0 and 1e18")
    return np.asarray(generator.poisson(rate, sizes)).astype(dtype.numpy)


@kernel("RandomPoisson", "RandomPoissonV2")
def poisson(shape: Array, rate: Array, *, dtype: DType, seed: int, seed2: int, context: Context) -> Array:
    return _poisson(context.random(seed, seed2), _sizes(shape, dtype.numpy, rate.shape), rate, dtype)


@kernel("StatelessRandomPoisson")
def seeded_poisson(shape: Array, seed: Array, rate: Array, *, dtype: DType) -> Array:
    return _poisson(_generator_of(_seeded(seed)), _sizes_ending_with(shape, rate), rate, dtype)


@kernel("StatelessRandomBinomial")
def seeded_binomial(shape: Array, seed: Array, counts: Array, probs: Array, *, dtype: DType) -> Array:
    check_broadcast(counts, probs)
    counts, probs = np.broadcast_arrays(counts, probs)
    sizes = _sizes_ending_with(shape, probs)
    trials, chance = np.maximum(counts.astype(np.int64), 0), np.clip(probs.astype(np.float64), 0, 1)
    drawn = _generator_of(_seeded(seed)).binomial(trials, np.nan_to_num(chance), sizes)
    return np.where(np.isnan(chance), np.nan, drawn).astype(dtype.numpy)
