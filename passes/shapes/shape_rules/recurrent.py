"""Fused LSTM and GRU cells."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    concatenated,
    length_of,
    merged_sizes,
    shape_like,
    with_rank,
)
from graphdef.passes.shapes.sizes import Size, Sizes, divide, merge

_LSTM_GATES = 4
_LSTM_OUTPUTS = 7


def _state_sizes(batch: Size, cell: Fact, hidden: Fact, bias: Fact) -> Sizes | None:
    implied = (batch, divide(length_of(bias, "the bias"), _LSTM_GATES))
    return merge(merged_sizes([cell, hidden]), implied, "the shape of the state and the one that x and the bias imply")


@shape_rule("LSTMBlockCell")
def lstm_cell(x: Fact, cell: Fact, hidden: Fact, *weights: Fact) -> list[Result]:
    return [_state_sizes(with_rank(x, 2, "x")[0], cell, hidden, weights[-1])] * _LSTM_OUTPUTS


@shape_rule("BlockLSTM", "BlockLSTMV2")
def block_lstm(most_steps: Fact, x: Fact, cell: Fact, hidden: Fact, *weights: Fact) -> list[Result]:
    steps, batch, _ = with_rank(x, 3, "x")
    return [concatenated((steps,), _state_sizes(batch, cell, hidden, weights[-1]))] * _LSTM_OUTPUTS


@shape_rule("GRUBlockCell")
def gru_cell(x: Fact, hidden: Fact, *weights: Fact) -> list[Result]:
    return [merge(hidden.sizes, (with_rank(x, 2, "x")[0], length_of(weights[-1], "b_c")))] * 4


@shape_rule("LSTMBlockCellGrad")
def lstm_cell_gradient(x: Fact, cell: Fact, hidden: Fact, weights: Fact, *others: Fact) -> list[Result]:
    batch, cells = with_rank(cell, 2, "cs_prev")
    return [(batch, cells), (batch, None), (cells,), (cells,), (cells,)]


@shape_rule("BlockLSTMGrad", "BlockLSTMGradV2")
def block_lstm_gradient(most_steps: Fact, *operands: Fact) -> list[Result]:
    return list(map(shape_like, operands[:8]))


@shape_rule("GRUBlockCellGrad")
def gru_cell_gradient(x: Fact, hidden: Fact, *others: Fact) -> list[Result]:
    return [shape_like(x), shape_like(hidden), shape_like(hidden), (with_rank(x, 2, "x")[0], None)]
