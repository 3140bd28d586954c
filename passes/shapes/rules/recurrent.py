"""Fused LSTM and GRU cells."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.rules._common import Result, with_rank
from graphdef.passes.shapes.sizes import merge


@shape_rule("LSTMBlockCell")
def lstm_cell(x: Fact, cell: Fact, hidden: Fact, *weights: Fact) -> list[Result]:
    return [merge(with_rank(cell, 2, "cs_prev"), hidden.sizes)] * 7


@shape_rule("BlockLSTM", "BlockLSTMV2")
def block_lstm(most_steps: Fact, x: Fact, cell: Fact, hidden: Fact, *weights: Fact) -> list[Result]:
    steps, batch, _ = with_rank(x, 3, "x")
    return [merge((steps, batch, None), (None, *with_rank(cell, 2, "cs_prev")))] * 7


@shape_rule("GRUBlockCell")
def gru_cell(x: Fact, hidden: Fact, *weights: Fact) -> list[Result]:
    return [with_rank(hidden, 2, "h_prev")] * 4
