"""Recognising a loop that is an LSTM or a GRU.

Libraries spell a cell in many ways: with one kernel or several, joined or split, in any order of gates. So each gate's
input is worked out as a linear function of the step's input and state, whatever ops compute it.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.targets.onnx.builder import Value
from graphdef.targets.onnx.converters._common import (
    Length,
    larger,
    pad,
    part,
    sizes,
    smaller,
    squeeze,
    tensor,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._lists import OnnxList
from graphdef.targets.onnx.converters._steps import TracedLoop
from graphdef.targets.onnx.operations import Result, either_way, made_by, number_in

# A gate's input is seldom more than a few ops from its sources.
_DEEPEST = 12


class _NoCell(Exception):
    """The loop is something else."""


class _Linear(NamedTuple):
    """The sum of each source times its matrix, plus `bias`."""

    terms: dict[Result, Array]
    bias: Array

    def columns(self, chosen: slice) -> "_Linear":
        return _Linear({port: matrix[:, chosen] for port, matrix in self.terms.items()}, self.bias[chosen])

    def plus(self, other: "_Linear") -> "_Linear":
        if len(self.bias) != len(other.bias):
            raise _NoCell
        shared = {port: matrix + other.terms[port] for port, matrix in self.terms.items() if port in other.terms}
        return _Linear({**self.terms, **other.terms, **shared}, self.bias + other.bias)

    def padded(self, before: int, after: int) -> "_Linear":
        terms = {port: np.pad(matrix, [(0, 0), (before, after)]) for port, matrix in self.terms.items()}
        return _Linear(terms, np.pad(self.bias, (before, after)))


def _width(port: Result) -> int:
    shape = port.slot.shape
    if shape is None or len(shape) != 2 or not shape[1] or port.slot.dtype is not DType.float32:
        raise _NoCell
    return shape[1]


def _linear(port: Result, depth: int = 0) -> _Linear:
    operation, inputs = port.operation, made_by(port, port.operation.op)
    arrays, is_last_axis = [each.operation.array for each in inputs], operation.attributes.get("axis") in (1, -1)
    if depth > _DEEPEST:
        raise _NoCell
    inner = functools.partial(_linear, depth=depth + 1)
    if (
        operation.op == "MatMul"
        and (weights := arrays[1]) is not None
        and weights.ndim == 2
        and np.isfinite(weights).all()
    ):
        left = inner(inputs[0])
        return _Linear({source: matrix @ weights for source, matrix in left.terms.items()}, left.bias @ weights)
    if operation.op == "Add":
        for varying, fixed in either_way(port, "Add"):
            if (shift := fixed.operation.array) is not None and shift.shape[:-1] in ((), (1,)):
                base = inner(varying)
                return base.plus(_Linear({}, np.zeros_like(base.bias) + shift.ravel()))
        return inner(inputs[0]).plus(inner(inputs[1]))
    if operation.op == "Concat" and is_last_axis:
        parts = list(map(inner, inputs))
        ends = list(itertools.accumulate(len(each.bias) for each in parts))
        spread = [each.padded(end - len(each.bias), ends[-1] - end) for each, end in zip(parts, ends, strict=True)]
        return functools.reduce(_Linear.plus, spread)
    if operation.op == "Split" and is_last_axis and (counts := arrays[1]) is not None:
        return inner(inputs[0]).columns(slice(counts[: port.number].sum(), counts[: port.number + 1].sum()))
    if operation.op == "Slice":
        start, stop, axis, step = [*map(number_in, inputs[1:]), 1][:4]
        if start is not None and stop is not None and axis == step == 1:
            return inner(inputs[0]).columns(slice(int(start), int(stop)))
    return _Linear({port: np.eye(_width(port), dtype=np.float32)}, np.zeros(_width(port), np.float32))


def _gated(port: Result, other: Callable[[Result], bool]) -> tuple[Result, Result] | None:
    """For a sigmoid times something that fits: the sigmoid's input, and that."""
    pairs = [(made_by(gate, "Sigmoid"), value) for gate, value in either_way(port, "Mul")]
    return next(((gate[0], value) for gate, value in pairs if gate and other(value)), None)


def _is_tanh(port: Result) -> bool:
    return bool(made_by(port, "Tanh"))


class _RecurrentCell(NamedTuple):
    """The places of its state among the loop's variables, `h` first, and its gates in ONNX's order."""

    op: str
    state: list[int]
    gates: list[_Linear]
    options: dict[str, Any]
    inner_bias: Array | None = None  # What a GRU adds to the state's share of its candidate.


def _lstm(loop: TracedLoop, h: int, c: int) -> _RecurrentCell | None:
    cell = loop.after[c].port
    emitted = _gated(loop.after[h].port, lambda port: made_by(port, "Tanh") == [cell])
    for old, new in either_way(cell, "Add"):
        kept, admitted = _gated(old, loop.before[c].port.__eq__), _gated(new, _is_tanh)
        if emitted and kept and admitted:
            gates = admitted[0], emitted[0], kept[0], made_by(admitted[1], "Tanh")[0]
            return _RecurrentCell("LSTM", [h, c], list(map(_linear, gates)), {})
    return None


def _gru(loop: TracedLoop, h: int) -> _RecurrentCell | None:
    state = loop.before[h].port
    for old, new in either_way(loop.after[h].port, "Add"):
        kept = _gated(old, state.__eq__)
        for rest, candidate in either_way(new, "Mul"):
            one, update = made_by(rest, "Sub") or (rest, rest)
            if kept and number_in(one) == 1 and made_by(update, "Sigmoid") == [kept[0]] and _is_tanh(candidate):
                return _with_reset(h, state, _linear(kept[0]), _linear(made_by(candidate, "Tanh")[0]))
    return None


def _with_reset(h: int, state: Result, update: _Linear, candidate: _Linear) -> _RecurrentCell | None:
    """The reset gate scales the state either before its product with the weights, or after."""
    for source, matrix in candidate.terms.items():
        if (found := _gated(source, lambda port: True)) is None or candidate.terms.get(state, matrix[:0]).any():
            continue
        scaled, others = _linear(found[1]), {port: each for port, each in candidate.terms.items() if port != source}
        if found[1] == state:
            gates = [update, _linear(found[0]), _Linear({**others, state: matrix}, candidate.bias)]
            return _RecurrentCell("GRU", [h], gates, {})
        if list(scaled.terms) == [state] and np.array_equal(matrix, np.eye(len(matrix))):
            gates = [update, _linear(found[0]), _Linear({**others, **scaled.terms}, candidate.bias)]
            return _RecurrentCell("GRU", [h], gates, {"linear_before_reset": 1}, scaled.bias)
    return None


def as_recurrent_layer(loop: TracedLoop) -> list[Value] | None:
    """The last state of a loop, computed by ONNX's LSTM or GRU, if the loop is one of those and nothing more."""
    places = [index for index, x in enumerate(loop.before) if x.dtype is DType.float32 and x.content is None]
    if len(places) > 3 or any(operation.is_check for operation in loop.block.operations):
        return None
    try:
        cells = [_lstm(loop, h, c) for h, c in itertools.permutations(places, 2)] + [_gru(loop, h) for h in places]
        cell, count = next(filter(None, cells), None), loop.count()
        return None if cell is None or count is None else _layer(loop, cell, count)
    except _NoCell:
        return None


def recurrent_operator(op: str, x: Value, weights: Sequence[Array], starts: list[Value], **options: Any) -> list[Value]:
    """ONNX's LSTM or GRU. It gets at least one step and one row, since ONNX Runtime ends the process on none."""
    steps, batch, _ = sizes(x)
    no_steps, no_rows = larger(1 - steps, 0), larger(1 - batch, 0)
    x = pad(x, [(0, no_steps), (0, no_rows), (0, 0)])
    starts = [unsqueeze(pad(each, [(0, no_rows), (0, 0)]), 0) for each in starts]
    width = weights[1].shape[-1]
    results = x.build.ops(op, x, *weights, None, *starts, hidden_size=width, outputs=1 + len(starts), **options)
    if isinstance(no_rows, int) and not no_rows:
        return results
    shapes = [(None, 1, None, width), *[(1, None, width)] * len(starts)]
    return [part(y.with_shape(shape), -2, 0, batch).with_shape(shape) for y, shape in zip(results, shapes, strict=True)]


def _layer(loop: TracedLoop, cell: _RecurrentCell, count: Length) -> list[Value]:
    build, h = loop.build, loop.before[cell.state[0]].port
    times = [
        x.port
        for index, x in enumerate(loop.before)
        if loop.is_counter(index) and number_in(loop.start[index].port) == 0
    ]
    sources = {port for gate in cell.gates for port in gate.terms} - {h}
    read = made_by(next(iter(sources)), "Gather") if len(sources) == 1 else []
    if (
        not read
        or read[1] not in times
        or not loop.is_outside(read[0])
        or any(len(gate.bias) != _width(h) for gate in cell.gates)
    ):
        raise _NoCell
    (x,) = sources
    step_shape = x.slot.shape or ()
    starts = [loop.start[index] for index in cell.state]
    if x.operation.attributes["axis"] or any(
        each.shape is None or (each.dims[0] == 1) != (step_shape[0] == 1) for each in starts
    ):
        raise _NoCell

    def stacked(source: Result) -> Array:
        blank = np.zeros((_width(source), _width(h)), np.float32)
        return np.concatenate([gate.terms.get(source, blank).T for gate in cell.gates])[None]

    biases = np.concatenate([gate.bias for gate in cell.gates] + [np.zeros_like(gate.bias) for gate in cell.gates])
    if cell.inner_bias is not None:
        biases[-_width(h) :] = cell.inner_bias
    sequence = Value(build, read[0], read[0].slot.shape).with_shape((None, *step_shape))
    if not isinstance(count, int) or count != sequence.dims[0]:
        sequence = part(sequence, 0, 0, count)
    every, *last = recurrent_operator(cell.op, sequence, [stacked(x), stacked(h), biases[None]], starts, **cell.options)

    def unless_idle(result: Value, start: Value) -> Value:
        return where(count > 0, result, start) if isinstance(count, Value) else result if count else start

    results = {
        index: unless_idle(squeeze(each, 0), loop.start[index]) for index, each in zip(cell.state, last, strict=True)
    }
    every = squeeze(every, 1) if isinstance(count, int) and count else part(squeeze(every, 1), 0, 0, count)
    for index, (start, before, after) in enumerate(zip(loop.start, loop.before, loop.after, strict=True)):
        if loop.is_counter(index):
            results[index] = start + tensor(build, count, start.dtype)
        elif index not in results:
            results[index] = _recorded(
                start, before, after, loop.after[cell.state[0]].port, times, [every, last[0]], count
            )
    return [results[index] for index in range(len(loop.start))]


def _recorded(
    start: Value, before: Value, after: Value, h: Result, times: list[Result], outputs: list[Value], count: Length
) -> Value:
    """A list to which each step writes its `h`: at the step's number, or over the one before."""
    if not isinstance(start.content, OnnxList) or start.content.reserved is None or after.content.last_write is None:
        raise _NoCell
    old, index, item = after.content.last_write
    if old is not before.content or item.port != h or not (index.port in times or number_in(index.port) == 0):
        raise _NoCell
    every, last = outputs
    if index.port not in times:
        count = smaller(count, 1)
        every = last if isinstance(count, int) and count else part(last, 0, 0, count)
    spare = larger(start.content.reserved - count, 0)
    return start.content.holding(rows=pad(every, [(0, spare), (0, 0), (0, 0)])).value
