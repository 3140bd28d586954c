"""Random numbers.

Uniform, normal and multinomial ops that take their seed or state as an input give TensorFlow's values. The rest
have the right distribution and can be repeated, but draw other values than TensorFlow does.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.interp.kernels import _philox
from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar, vector
from graphdef.interp.kernels._elementwise import check_broadcast
from graphdef.interp.kernels._philox import Philox, Stream
from graphdef.interp.kernels._special import ndtri, normal_cdf
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import Variable, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.traits import STATELESS_SAMPLERS

_PHILOX, _ANY_ALGORITHM = 1, 3
_BLOCKS_PER_SAMPLE = 256  # How far a generator's counter moves on.
_LARGEST_POISSON_RATE = 1e18  # NumPy draws these as int64.
_FAR_TAIL = -35.0  # Deviations, beyond which the normal distribution function is about to underflow.

# The first of these that is part of an op's name says what it draws.
_SAMPLERS = {
    "FullInt": _philox.full_integers,
    "Uniform": _philox.uniform,
    "Truncated": _philox.truncated_normal,
    "Normal": _philox.normal,
}


def _stream_of(generator: np.random.Generator) -> Stream:
    return lambda positions: generator.integers(2**32, size=(*positions.shape, 4), dtype=np.uint32)


def _generator_of(stream: Philox) -> np.random.Generator:
    return np.random.default_rng([stream.key, stream.low, stream.high])


def _seeded(seed: Array) -> Philox:
    require(seed.shape == (2,), "the seed must have the shape [2]")
    return Philox.seeded(*seed.tolist())


def seeded_generator(seed: Array) -> np.random.Generator:
    """NumPy's generator for the seed of a stateless op."""
    return _generator_of(_seeded(seed))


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
    require(dtype.is_integer if "FullInt" in op else dtype.is_floating, f"the op cannot draw {dtype}")
    sampler = next(sampler for word, sampler in _SAMPLERS.items() if word in op)
    return sampler(stream, math.prod(sizes), dtype.numpy).reshape(sizes)


@kernel("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
def sample(shape: Array, *, dtype: DType, seed: int, seed2: int, op: str, context: Context) -> Array:
    return _sample(op, _stream_of(context.random(seed, seed2)), shape, dtype)


@kernel(*STATELESS_SAMPLERS)
def seeded_sample(shape: Array, seed: Array, *, dtype: DType, op: str) -> Array:
    return _sample(op, _seeded(seed), shape, dtype)


@kernel(*(f"{op}V2" for op in STATELESS_SAMPLERS))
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


@kernel("RngReadAndSkip")
def read_and_skip(resource: Array, algorithm: Array, samples: Array) -> Array:
    """The state of a `tf.random.Generator`, which is its counter and then its key, before it moves on."""
    variable = unbox(resource, Variable)
    state = variable.read()
    stream = _stream_from_state(state, algorithm)
    counter = (stream.high << 64 | stream.low) + _BLOCKS_PER_SAMPLE * scalar(samples, "delta") % 2**64
    moved = np.array([counter % 2**64, (counter >> 64) % 2**64], np.uint64).view(np.int64)
    variable.write(np.concatenate([moved, state[2:]]))
    return state[:3]


def _stream_from_state(state: Array, algorithm: Array) -> Philox:
    require(state.dtype == np.int64 and state.ndim == 1 and state.size >= 3, "the state must be three int64 numbers")
    words = state.view(np.uint64)
    return _keyed(words[2:3], words[:2], algorithm)


def _taken_stream(resource: Array, algorithm: Array, shape: Array, dtype: DType) -> Philox:
    count = math.prod(_sizes(shape, dtype.numpy))
    return _stream_from_state(read_and_skip(resource, algorithm, np.array(count)), algorithm)


@kernel("RngSkip")
def skip(resource: Array, algorithm: Array, samples: Array) -> None:
    read_and_skip(resource, algorithm, samples)


@kernel("StatefulUniform", "StatefulUniformFullInt", "StatefulStandardNormalV2", "StatefulTruncatedNormal")
def generator_sample(resource: Array, algorithm: Array, shape: Array, *, dtype: DType, op: str) -> Array:
    return _sample(op, _taken_stream(resource, algorithm, shape, dtype), shape, dtype)


@kernel("StatefulUniformInt")
def generator_integers(
    resource: Array, algorithm: Array, shape: Array, low: Array, high: Array, *, dtype: DType
) -> Array:
    return _integers(_taken_stream(resource, algorithm, shape, dtype), shape, low, high)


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
    return _gamma(seeded_generator(seed), _sizes_ending_with(shape, alpha), alpha)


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
    return _poisson(seeded_generator(seed), _sizes_ending_with(shape, rate), rate, dtype)


def _binomial(generator: np.random.Generator, shape: Array, counts: Array, probs: Array, dtype: DType) -> Array:
    check_broadcast(counts, probs)
    counts, probs = np.broadcast_arrays(counts, probs)
    sizes = _sizes_ending_with(shape, probs)
    trials, chance = np.maximum(counts.astype(np.int64), 0), np.clip(probs.astype(np.float64), 0, 1)
    drawn = generator.binomial(trials, np.nan_to_num(chance), sizes)
    return np.where(np.isnan(chance), np.nan, drawn).astype(dtype.numpy)


@kernel("StatelessRandomBinomial")
def seeded_binomial(shape: Array, seed: Array, counts: Array, probs: Array, *, dtype: DType) -> Array:
    return _binomial(seeded_generator(seed), shape, counts, probs, dtype)


@kernel("StatefulRandomBinomial")
def generator_binomial(
    resource: Array, algorithm: Array, shape: Array, counts: Array, probs: Array, *, dtype: DType
) -> Array:
    return _binomial(_generator_of(_taken_stream(resource, algorithm, shape, dtype)), shape, counts, probs, dtype)


def _bounded_normal(generator: np.random.Generator, sizes: tuple[int, ...], parameters: Sequence[Array]) -> Array:
    mean, deviation, least, most = (x.astype(np.float64) for x in parameters)
    require((deviation > 0).all() and (least < most).all(), "a deviation must be positive, and minval below maxval")
    low, high = (least - mean) / deviation, (most - mean) / deviation
    # The distribution function keeps its precision only below the mean, so an interval above it is mirrored.
    sign = np.where(low + high > 0, -1, 1)
    low, high = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    share = 1 - generator.random(sizes)
    inverted = ndtri(normal_cdf(low) + share * (normal_cdf(high) - normal_cdf(low)))
    in_far_tail = -np.sqrt(high**2 - 2 * np.log1p((1 - share) * np.expm1((high**2 - low**2) / 2)))
    drawn = mean + sign * deviation * np.where(high < _FAR_TAIL, in_far_tail, inverted)
    return np.asarray(np.clip(drawn, least, most), parameters[0].dtype)


@kernel("ParameterizedTruncatedNormal")
def bounded_normal(shape: Array, *parameters: Array, seed: int, seed2: int, context: Context) -> Array:
    """A parameter is one number, or one for each index of axis 0."""
    sizes = _sizes(shape, parameters[0].dtype)
    require(sizes, "the result must have rank 1 or more")
    require(all(x.shape in ((), (1,), sizes[:1]) for x in parameters), f"a parameter must have 1 or {sizes[0]} values")
    columns = [x.reshape(-1, *[1] * (len(sizes) - 1)) for x in parameters]
    return _bounded_normal(context.random(seed, seed2), sizes, columns)


@kernel("StatelessParameterizedTruncatedNormal")
def seeded_bounded_normal(shape: Array, seed: Array, *parameters: Array) -> Array:
    check_broadcast(*parameters)
    sizes = _sizes_ending_with(shape, np.broadcast_arrays(*parameters)[0])
    return _bounded_normal(seeded_generator(seed), sizes, parameters)
