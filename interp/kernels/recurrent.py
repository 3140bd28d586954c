"""The LSTM and GRU cells that are single ops."""

from collections.abc import Sequence

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, scalar, zeros
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.kernels.unary import sigmoid
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

_LSTM_OUTPUTS = 7


@kernel("LSTMBlockCell")
def lstm_cell(x: Array, *others: Array, forget_bias: float, cell_clip: float, use_peephole: bool) -> list[Array]:
    require_rank(x, 2, "x")
    sequences = lstm(
        np.array(1),
        x[None],
        *others,
        op="BlockLSTM",
        forget_bias=forget_bias,
        cell_clip=cell_clip,
        use_peephole=use_peephole,
    )
    return [sequence[0] for sequence in sequences]


@kernel("BlockLSTM", "BlockLSTMV2")
def lstm(
    length: Array, x: Array, *others: Array, op: str, cell_clip: float, use_peephole: bool, forget_bias: float = 0.0
) -> list[Array]:
    """Gives the input gate, the state, the forget and output gates, the cell's input and output, and `h`, by step."""
    state, h, weights, *peepholes, bias = map(working_copy, others)
    require_rank(x, 3, "x")
    require_rank(state, 2, "cs_prev")
    steps, batch, features = x.shape
    cells = state.shape[1]
    require(state.shape == h.shape == (batch, cells), f"cs_prev and h_prev must have shape {[batch, cells]}")
    require_shape(weights, (features + cells, 4 * cells), "w")
    require_shape(bias, (4 * cells,), "b")
    require(all(each.ndim == 1 for each in peepholes), "wci, wcf and wco must have rank 1")
    require(not use_peephole or all(len(each) == cells for each in peepholes), "each cell must have its peepholes")
    require(0 <= scalar(length, "seq_len_max") <= steps, f"seq_len_max must be in [0, {steps}]")

    results = zeros((_LSTM_OUTPUTS, steps, batch, cells), x.dtype)
    for step in range(int(length)):
        gates = np.concatenate([working_copy(x[step]), h], axis=1) @ weights + bias
        admit, second, third, emit = (gates[:, i * cells : (i + 1) * cells] for i in range(4))
        forget, candidate = (second, third) if op == "BlockLSTMV2" else (third, second)
        if use_peephole:
            admit, forget = admit + state * peepholes[0], forget + state * peepholes[1]
        admit, forget, candidate = sigmoid(admit), sigmoid(forget + forget_bias), np.tanh(candidate)
        state = admit * candidate + forget * state
        if cell_clip > 0:
            state = np.clip(state, -cell_clip, cell_clip)
        emit = sigmoid(emit + state * peepholes[2] if use_peephole else emit)
        squashed = np.tanh(state)
        h = emit * squashed
        results[:, step] = admit, state, forget, emit, candidate, squashed, h
    return list(results)


@kernel("GRUBlockCell")
def gru_cell(*operands: Array) -> tuple[Array, Array, Array, Array]:
    x, h, gate_weights, weights, gate_bias, bias = map(working_copy, operands)
    require_rank(x, 2, "x")
    require_rank(h, 2, "h_prev")
    (batch, features), cells = x.shape, h.shape[1]
    require_shape(h, (batch, cells), "h_prev")
    require_shape(gate_weights, (features + cells, 2 * cells), "w_ru")
    require_shape(weights, (features + cells, cells), "w_c")
    require_shape(gate_bias, (2 * cells,), "b_ru")
    require_shape(bias, (cells,), "b_c")
    gates = sigmoid(np.concatenate([x, h], axis=1) @ gate_weights + gate_bias)
    reset, update = gates[:, :cells], gates[:, cells:]
    candidate = np.tanh(np.concatenate([x, h * reset], axis=1) @ weights + bias)
    return reset, update, candidate, update * (h - candidate) + candidate


def _lstm_step_gradient(
    earlier: Array, peepholes: list[Array], kept: Sequence[Array], state_slope: Array, h_slope: Array
) -> tuple[Array, list[Array], list[Array]]:
    """The gradients of the state before the step, of the gates' sums (i, c, f, o) and of the peepholes."""
    admit, state, forget, emit, candidate, squashed = kept
    at_emit = emit * (1 - emit) * h_slope * squashed
    at_state = (1 - squashed**2) * h_slope * emit + state_slope + at_emit * peepholes[2]
    at_admit, at_forget = admit * (1 - admit) * at_state * candidate, forget * (1 - forget) * at_state * earlier
    gates = [at_admit, (1 - candidate**2) * at_state * admit, at_forget, at_emit]
    through_peepholes = [each.sum(axis=0) for each in (at_admit * earlier, at_forget * earlier, at_emit * state)]
    return at_state * forget + at_admit * peepholes[0] + at_forget * peepholes[1], gates, through_peepholes


@kernel("LSTMBlockCellGrad")
def lstm_cell_gradient(
    x: Array, earlier: Array, h: Array, weights: Array, *others: Array, use_peephole: bool
) -> list[Array]:
    peepholes, (*kept, state_slope, h_slope) = [each * use_peephole for each in others[:3]], others[4:]
    require_rank(earlier, 2, "cs_prev")
    require(all(each.shape == earlier.shape for each in (h, *others[4:])), "the states and gates must have one shape")
    at_earlier, gates, at_peepholes = _lstm_step_gradient(earlier, peepholes, kept, state_slope, h_slope)
    return [at_earlier, np.concatenate(gates, axis=1), *(each * use_peephole for each in at_peepholes)]


@kernel("BlockLSTMGrad", "BlockLSTMGradV2")
def lstm_gradient(length: Array, x: Array, *others: Array, op: str, use_peephole: bool) -> list[Array]:
    first_state, first_h, weights, *peepholes, _ = others[:7]
    *kept, hs, state_slopes, h_slopes = others[7:]
    require_rank(x, 3, "x")
    require_rank(first_state, 2, "cs_prev")
    (steps, batch, features), cells = x.shape, first_state.shape[1]
    require(all(each.shape == (steps, batch, cells) for each in others[7:]), "the states and gates must have one shape")
    require_shape(weights, (features + cells, 4 * cells), "w")
    require(0 <= scalar(length, "seq_len_max") <= steps, f"seq_len_max must be in [0, {steps}]")
    at_x, at_state, at_h, at_weights, *at_peepholes, at_bias = map(np.zeros_like, (x, *others[:7]))
    peepholes = [each * use_peephole for each in peepholes]
    for step in reversed(range(int(length))):
        state, h = (kept[1][step - 1], hs[step - 1]) if step else (first_state, first_h)
        at_state, (admit, candidate, forget, emit), through = _lstm_step_gradient(
            state, peepholes, [each[step] for each in kept], at_state + state_slopes[step], at_h + h_slopes[step]
        )
        middle = (forget, candidate) if op == "BlockLSTMGradV2" else (candidate, forget)
        gates = np.concatenate([admit, *middle, emit], axis=1)
        at_x[step], at_h = np.split(gates @ weights.T, [features], axis=1)
        at_weights += np.concatenate([x[step], h], axis=1).T @ gates
        at_bias += gates.sum(axis=0)
        at_peepholes = [total + each * use_peephole for total, each in zip(at_peepholes, through, strict=True)]
    return [at_x, at_state, at_h, at_weights, *at_peepholes, at_bias]


@kernel("GRUBlockCellGrad")
def gru_cell_gradient(x: Array, h: Array, gate_weights: Array, weights: Array, *others: Array) -> list[Array]:
    reset, update, candidate, slope = others[2:]
    require(
        x.ndim == 2 and all(each.shape == h.shape for each in others[2:]), "the state and gates must have one shape"
    )
    at_candidate = slope * (1 - update) * (1 - candidate**2)
    at_x, at_reset_h = np.split(at_candidate @ weights.T, [x.shape[1]], axis=1)
    gates = np.concatenate(
        [at_reset_h * h * reset * (1 - reset), slope * (h - candidate) * update * (1 - update)], axis=1
    )
    more_at_x, at_h = np.split(gates @ gate_weights.T, [x.shape[1]], axis=1)
    return [at_x + more_at_x, at_h + at_reset_h * reset + slope * update, at_candidate, gates]
