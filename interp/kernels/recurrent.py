"""The LSTM and GRU cells that are single ops."""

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
