"""The LSTM and GRU cells that are single ops."""

import functools

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._cells import recurrent_operator
from graphdef.targets.onnx.converters._common import (
    apply,
    clip,
    concat,
    length,
    pad,
    part,
    reshape,
    size,
    sizes,
    squeeze,
    take,
    vector,
)
from graphdef.targets.onnx.converters._flow import repeat
from graphdef.targets.onnx.registry import converter


def _columns(x: Value, count: int) -> list[Value]:
    return x.build.ops("Split", x, vector(x.build, [size(x, -1) // count] * count), axis=-1, outputs=count)


@converter("LSTMBlockCell")
def lstm_cell(
    build: OnnxBuilder,
    x: Value,
    *others: Value,
    op: str,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float = 0.0,
) -> list[Value]:
    state, h, weights, *peepholes, bias = others
    admit, second, third, emit = _columns(apply("MatMul", concat([x, h], 1), weights) + bias, 4)
    forget, candidate = (second, third) if op == "BlockLSTMV2" else (third, second)
    if use_peephole:
        admit, forget = admit + state * peepholes[0], forget + state * peepholes[1]
    admit, forget, candidate = apply("Sigmoid", admit), apply("Sigmoid", forget + forget_bias), apply("Tanh", candidate)
    state = admit * candidate + forget * state
    state = clip(state, -cell_clip, cell_clip) if cell_clip > 0 else state
    emit = apply("Sigmoid", emit + state * peepholes[2] if use_peephole else emit)
    return [admit, state, forget, emit, candidate, apply("Tanh", state), emit * apply("Tanh", state)]


@converter("BlockLSTM", "BlockLSTMV2")
def lstm(
    build: OnnxBuilder,
    steps: Value,
    x: Value,
    *others: Value,
    op: str,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float = 0.0,
) -> list[Value]:
    """ONNX's LSTM gives `h` alone for each step, so the Loop stays only where another result is read."""
    state, h, weights, *peepholes, bias = others
    count, (batch, cells) = length(steps), sizes(state.with_shape((None, None)))
    cell = functools.partial(lstm_cell, op=op, cell_clip=cell_clip, use_peephole=use_peephole, forget_bias=forget_bias)

    def step(index: Value, state: Value, h: Value) -> list[Value]:
        results = cell(build, take(x, index), state, h, weights, *peepholes, bias)
        return [results[1], results[-1], *results]

    results = [reshape(each, [count, batch, cells]) for each in repeat(build, count, [state, h], step)[2:]]
    if (
        weights.value is not None
        and bias.value is not None
        and x.dtype is DType.float32
        and cell_clip <= 0
        and not use_peephole
    ):
        order = [0, 3, 1, 2] if op == "BlockLSTMV2" else [0, 3, 2, 1]
        width = len(bias.value) // 4
        matrix, shifts = (
            weights.value.T.reshape(4, width, -1)[order].reshape(1, 4 * width, -1),
            bias.value.reshape(4, -1)[order],
        )
        shifts[2] += forget_bias
        parameters = matrix[..., :-width], matrix[..., -width:], np.pad(shifts.reshape(1, -1), [(0, 0), (0, 4 * width)])
        every = recurrent_operator("LSTM", x, parameters, [h, state])[0]
        results[-1] = part(squeeze(every, 1), 0, 0, count)
    return [pad(each, [(0, size(x, 0) - count), (0, 0), (0, 0)]) for each in results]


@converter("GRUBlockCell")
def gru_cell(build: OnnxBuilder, x: Value, h: Value, *parameters: Value) -> list[Value]:
    gate_weights, weights, gate_bias, bias = parameters
    reset, update = _columns(apply("Sigmoid", apply("MatMul", concat([x, h], 1), gate_weights) + gate_bias), 2)
    candidate = apply("Tanh", apply("MatMul", concat([x, h * reset], 1), weights) + bias)
    return [reset, update, candidate, update * (h - candidate) + candidate]
