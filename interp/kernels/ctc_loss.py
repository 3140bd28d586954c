"""The loss of connectionist temporal classification (CTC)."""

import itertools

import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.kernels.ctc import live_steps
from graphdef.interp.kernels.nn import log_softmax
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("CTCLoss")
def ctc_loss(
    logits: Array,
    indices: Array,
    values: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[Array, Array]:
    live = live_steps(logits, lengths)
    require(lengths.min() >= 0, "sequence_length must not be negative")
    require_rank(values, 1, "labels_values")
    require_shape(indices, (len(values), 2), "labels_indices")
    places = indices.tolist()
    require(all(a < b for a, b in itertools.pairwise(places)), "labels_indices must be in order, without repeats")
    require((indices >= 0).all() and (indices[:, 0] < len(live)).all(), "labels_indices point outside the batch")

    loss, gradient = np.zeros(len(live), logits.dtype), np.zeros(logits.shape, logits.dtype)
    for item, steps in enumerate(live):
        given = values[indices[:, 0] == item]
        require(len(given), f"item {item} has no labels")
        labels = _labels(given, logits.shape[2] - 1, preprocess_collapse_repeated)
        if len(given) > lengths[item]:
            require(ignore_longer_outputs_than_inputs, f"item {item} has more labels than steps")
        else:
            log_probabilities = log_softmax(logits[steps, item].astype(np.float64))
            loss[item], gradient[steps, item] = _loss_and_gradient(log_probabilities, labels, ctc_merge_repeated)
    return loss, gradient


def _labels(given: Array, blank: int, collapse: bool) -> Array:
    """One item's labels, less the blanks that may pad them."""
    labels: Array = given[given < blank]
    require((given[: len(labels)] < blank).all(), "a label follows a blank")
    require((labels >= 0).all(), "a label is negative")
    return labels[np.diff(labels, prepend=-1) != 0] if collapse else labels


def _loss_and_gradient(log_probabilities: Array, labels: Array, merge: bool) -> tuple[float, Array]:
    blank = log_probabilities.shape[1] - 1
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    emitted = log_probabilities[:, states]
    before = _arrivals(emitted, states, merge)
    after = _arrivals(emitted[::-1, ::-1], states[::-1], merge)[::-1, ::-1]
    through = before + emitted + after
    total = np.logaddexp.reduce(through[0])
    gradient = np.exp(log_probabilities)
    if total > -np.inf:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


def _arrivals(emitted: Array, states: Array, merge: bool) -> Array:
    """The log probability of arriving in each state at each step. States alternate between blanks and labels."""
    is_blank = states == states[0]
    may_stay = is_blank | merge
    may_skip = ~is_blank[2:] & ~(merge & (states[2:] == states[:-2]))
    arrivals = np.full(emitted.shape, -np.inf)
    arrivals[0, :2] = 0
    for step in range(1, len(emitted)):
        left, here = arrivals[step - 1] + emitted[step - 1], arrivals[step]
        here[may_stay] = left[may_stay]
        here[1:] = np.logaddexp(here[1:], left[:-1])
        here[2:] = np.logaddexp(here[2:], np.where(may_skip, left[:-2], -np.inf))
    return arrivals
