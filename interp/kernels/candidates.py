"""Drawing classes for sampled losses, such as `tf.nn.nce_loss`."""

from collections.abc import Callable

import attrs
import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

_INT64 = np.dtype(np.int64)


@attrs.frozen
class _Distribution:
    support: int  # How many classes can be drawn.
    quantile: Callable[[Array], Array]
    probability: Callable[[Array], Array]


def _check_classes(true_classes: Array, num_true: int) -> None:
    require(true_classes.shape[1:] == (num_true,), f"true_classes must be a matrix with {num_true} columns")


@kernel("UniformCandidateSampler", "LogUniformCandidateSampler", "FixedUnigramCandidateSampler")
def sample(
    true_classes: Array,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    seed2: int,
    unigrams: tuple[float, ...] = (),
    vocab_file: str = "",
    distortion: float = 1,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    op: str,
    context: Context,
) -> list[Array]:
    """The classes drawn, and how often each true and each drawn class is expected among them."""
    _check_classes(true_classes, num_true)
    require(((true_classes >= 0) & (true_classes < range_max)).all(), f"a class must lie in [0, {range_max})")
    require(not vocab_file, "running a graph never opens a file. Give the weights as `unigrams`.")
    if op.startswith("Fixed"):
        reserved = np.zeros(checked_shape([num_reserved_ids], _INT64))
        weights = np.concatenate([reserved, np.power(unigrams, distortion)])[shard::num_shards]
        require(len(weights) == range_max, f"there are {len(weights)} weights for {range_max} classes")
        distribution = _weighted(weights)
    else:
        distribution = _log_uniform(range_max) if op.startswith("Log") else _uniform(range_max)
    checked_shape([num_sampled], _INT64)
    drawn, tries = _draw(distribution, num_sampled, unique, context.random(seed, seed2), context)
    chances = map(distribution.probability, (true_classes, drawn))
    expected = (p * tries if tries == num_sampled else -np.expm1(tries * np.log1p(-p)) for p in chances)
    return [drawn, *(counts.astype(np.float32) for counts in expected)]


def _uniform(count: int) -> _Distribution:
    return _Distribution(count, lambda u: u * count, lambda classes: np.full(classes.shape, 1 / count))


def _log_uniform(count: int) -> _Distribution:
    scale = np.log1p(count)
    return _Distribution(count, lambda u: np.expm1(u * scale) % count, lambda k: np.log1p(1 / (k + 1)) / scale)


def _weighted(weights: Array) -> _Distribution:
    require((weights >= 0).all() and 0 < weights.sum() < np.inf, "the weights must be finite, and some positive")
    bounds = np.cumsum(weights)
    return _Distribution(
        len(np.unique(bounds[bounds > 0])),
        lambda u: np.searchsorted(bounds, u * bounds[-1], side="right"),
        lambda classes: weights[classes] / bounds[-1],
    )


def _draw(
    distribution: _Distribution, count: int, unique: bool, random: np.random.Generator, context: Context
) -> tuple[Array, int]:
    """The classes, and how many draws it took to get them."""
    require(count <= distribution.support or not unique, f"there are fewer than {count} classes to draw")
    drawn = distribution.quantile(random.random(count)).astype(np.int64)
    if not unique:
        return drawn, count
    while len(firsts := np.unique(drawn, return_index=True)[1]) < count:
        context.count_iteration(len(drawn) // count)
        checked_shape([2 * len(drawn)], _INT64)
        drawn = np.append(drawn, distribution.quantile(random.random(len(drawn))).astype(np.int64))
    kept = np.sort(firsts)[:count]
    return drawn[kept], int(kept[-1]) + 1


@kernel("AllCandidateSampler")
def every_class(true_classes: Array, *, num_true: int, num_sampled: int) -> list[Array]:
    _check_classes(true_classes, num_true)
    classes = np.arange(*checked_shape([num_sampled], _INT64))
    return [classes, np.ones(true_classes.shape, np.float32), np.ones(num_sampled, np.float32)]


@kernel("ComputeAccidentalHits")
def accidental_hits(true_classes: Array, sampled: Array, *, num_true: int) -> list[Array]:
    """For each true class that was drawn: its row, its last place among the drawn, and the lowest float."""
    _check_classes(true_classes, num_true)
    require_rank(sampled, 1, "sampled_candidates")
    order = np.argsort(sampled, kind="stable")
    rows, columns = np.nonzero(np.isin(true_classes, sampled))
    places = order[np.searchsorted(sampled[order], true_classes[rows, columns], side="right") - 1]
    return [rows.astype(np.int32), places, np.full(len(rows), np.finfo(np.float32).min)]
