"""Folding operations into their neighbours, so that a tensor is written once and not once for each step."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from graphdef.interp.backends.onednn import operations as ops
from graphdef.interp.backends.onednn.expressions import constant
from graphdef.interp.backends.onednn.operations import Algorithm, NativeTensor, Operation

# oneDNN takes 32 post-ops.
_MOST_ACTIVATIONS = 8


def fuse(operations: Sequence[Operation], outputs: Sequence[NativeTensor]) -> list[Operation]:
    """The same computation in fewer operations. It changes those that it is given."""
    fuser = _Fuser(Counter([*outputs, *(value for operation in operations for value in operation.operands)]))
    for operation in operations:
        fuser.add(operation)
    return _needed(list(fuser.makers.values()), outputs)


def _needed(operations: Sequence[Operation], outputs: Sequence[NativeTensor]) -> list[Operation]:
    needed, kept = set(outputs), []
    for operation in reversed(operations):
        if operation.output in needed:
            kept.append(operation)
            needed.update(operation.operands)
    return kept[::-1]


class _Fuser:
    def __init__(self, uses: Counter[NativeTensor]) -> None:
        self.uses = uses
        self.makers: dict[NativeTensor, Operation] = {}  # In the order in which they run.

    def add(self, operation: Operation) -> None:
        if isinstance(operation, ops.Unary) and self._fuse_activation(operation):
            return
        is_addition = isinstance(operation, ops.Binary) and operation.algorithm is Algorithm.ADD
        if is_addition and (self._fuse_sum(operation) or self._fuse_scale_and_shift(operation)):
            return
        if isinstance(operation, ops.Pool):
            self._absorb_padding(operation)
        if isinstance(operation, ops.Reshape):
            self._absorb_reshape(operation)
        self.makers[operation.output] = operation

    def _sole_maker(self, value: NativeTensor) -> Operation | None:
        """The operation behind a value, seen through a reshape, if nothing else needs its result."""
        maker = self.makers.get(value) if self.uses[value] == 1 else None
        return self._sole_maker(maker.inputs[0]) if isinstance(maker, ops.Reshape) else maker

    def _take_over(self, maker: Operation, output: NativeTensor) -> None:
        """Let `maker` give `output`. It moves to the end, where its new operands are ready."""
        del self.makers[maker.output]
        shape = maker.output.shape
        maker.output = output if output.shape == shape else NativeTensor(shape)
        self.makers[maker.output] = maker
        if maker.output is not output:
            self.uses[maker.output] = 1
            self.makers[output] = ops.Reshape([maker.output], output)

    def _fuse_activation(self, unary: Operation) -> bool:
        maker = self._sole_maker(unary.inputs[0])
        # A batch norm could take a ReLU, but in some layouts it then gives -0.
        if not isinstance(maker, ops.Product | ops.Binary) or len(maker.activations) >= _MOST_ACTIVATIONS:
            return False
        maker.activations += unary.activations
        self._take_over(maker, unary.output)
        return True

    def _fuse_sum(self, addition: Operation) -> bool:
        shape = addition.output.shape
        for value, other in addition.inputs, addition.inputs[::-1]:
            maker = self._sole_maker(value) if value.shape == shape else None
            if not isinstance(maker, ops.Product) or maker.activations or maker.addend is not None:
                continue
            channels, *trailing = maker.output.shape[maker.channel_axis :]
            if maker.bias is None and ops.is_per_channel(shape, other.shape, channels, math.prod(trailing)):
                maker.bias = self._reshaped(other, (channels,))
            elif other.shape == shape:
                maker.addend = self._reshaped(other, maker.output.shape)
            else:
                continue
            self._take_over(maker, addition.output)
            return True
        return False

    def _fuse_scale_and_shift(self, addition: Operation) -> bool:
        """What is left of a batch norm that no convolution could absorb."""
        scaled, shift = addition.inputs
        scaling = self.makers.get(scaled) if self.uses[scaled] == 1 else None
        if not isinstance(scaling, ops.Binary) or scaling.algorithm is not Algorithm.MULTIPLY or scaling.activations:
            return False
        (x, scale), channels = scaling.inputs, scaled.shape[-1]
        if not scale.shape == shift.shape == (1, 1, 1, channels):
            return False
        statistics = [self._reshaped(each, (channels,)) for each in (scale, shift)]
        statistics += [constant(np.full(channels, number, np.float32)) for number in (0, 1)]
        self.makers[addition.output] = ops.BatchNorm([x, *statistics], addition.output, 3, 0.0, node=addition.node)
        return True

    def _reshaped(self, value: NativeTensor, shape: ops.Sizes) -> NativeTensor:
        if value.constant is not None:
            return constant(value.constant.reshape(shape))
        if value.shape == shape:
            return value
        reshape = ops.Reshape([value], NativeTensor(shape))
        self.makers[reshape.output] = reshape
        return reshape.output

    def _absorb_reshape(self, reshape: Operation) -> None:
        inner = self.makers.get(reshape.inputs[0])
        if isinstance(inner, ops.Reshape):
            self.uses[inner.output] -= 1
            self.uses[inner.inputs[0]] += bool(self.uses[inner.output])
            reshape.inputs = list(inner.inputs)

    def _absorb_padding(self, pool: ops.Pool) -> None:
        """Zeros around the result of a ReLU do not change a maximum."""
        pad = self.makers.get(pool.inputs[0])
        if not isinstance(pad, ops.Pad) or pool.algorithm is not Algorithm.MAX_POOL:
            return
        source = self.makers.get(pad.inputs[0])
        if source is None or source.activations[-1:] not in ([ops.RELU], [ops.RELU6]):
            return
        pads = [pair for axis, pair in enumerate(pad.pads) if axis not in (0, pool.channel_axis)]
        spans = [
            evolve(span, size=span.size - before - after, before=span.before + before, after=span.after + after)
            for span, (before, after) in zip(pool.spans, pads, strict=True)
        ]
        is_spatial = not any((*pad.pads[0], *pad.pads[pool.channel_axis]))
        if is_spatial and all(max(span.before, span.after) < span.window for span in spans):
            self.uses[source.output] += 1
            pool.inputs, pool.spans = list(pad.inputs), spans
