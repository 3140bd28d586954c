"""Choosing a primitive and layouts for each operation."""

from __future__ import annotations

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Sequence
from ctypes import c_void_p

import numpy as np

from graphdef.interp.backends.onednn import operations as ops
from graphdef.interp.backends.onednn.operations import Algorithm, Declined, NativeTensor, Operation, Sizes
from graphdef.interp.backends.onednn.placement import Assembler, Place, Storage, constant_place, dense_place
from graphdef.interp.backends.onednn.primitives import INFERENCE, Layout, Primitive, PrimitiveArg, dims
from graphdef.ir.ops.windows import Span

_GLOBAL_STATISTICS, _SCALE_AND_SHIFT = 0x1, 0x6
_LEFT_TO_RIGHT = 1
# With fewer channels than this, as a photograph has, blocks would be mostly padding.
_FEWEST_BLOCKED_CHANNELS = 4


def _channels_second(rank: int, channel_axis: int) -> Sizes:
    """oneDNN names the axes of an image in this order, however they lie in memory."""
    return (0, channel_axis, *(axis for axis in range(1, rank) if axis != channel_axis))


def _image_place(shape: Sizes, order: Sizes, block: int | None) -> Place:
    """Room for an image with its channels in blocks, or else innermost."""
    if block is not None:
        layout = Layout.blocked([shape[axis] for axis in order], block)
        return Place(Storage(layout.nbytes), shape, blocked=layout, order=order)
    return _place_in_order(shape, (0, *order[2:], order[1]))


def _place_in_order(shape: Sizes, order: Sizes) -> Place:
    return dense_place(tuple(shape[axis] for axis in order)).transposed(tuple(np.argsort(order).tolist()))


def _pads(spans: Sequence[Span]) -> tuple[object, object]:
    return dims([span.before for span in spans]), dims([span.after for span in spans])


class Lowering:
    """Turns operations into instructions, one by one. `places` then tells where each value is."""

    def __init__(self, assembler: Assembler, operations: Sequence[Operation], outputs: Sequence[NativeTensor]) -> None:
        self.assembler = assembler
        self.places: dict[NativeTensor, Place] = {}
        self._unread = Counter([*outputs, *(value for operation in operations for value in operation.operands)])
        self._holders: dict[Storage, list[NativeTensor]] = {}
        # Thin, depthwise networks run a fifth faster in blocks. Others run best with their channels innermost.
        has_depthwise = any(isinstance(each, ops.Convolution) and each.is_depthwise for each in operations)
        self._blocks = (16, 8) if has_depthwise else ()

    def put(self, value: NativeTensor, place: Place) -> None:
        self.places[value] = place
        self._holders.setdefault(place.buffer, []).append(value)

    def place_of(self, value: NativeTensor) -> Place:
        return self.places[value] if value.constant is None else constant_place(value.constant)

    def add(self, operation: Operation) -> None:
        self.put(operation.output, self._lower(operation))
        self._unread.subtract(operation.operands)

    def _may_overwrite(self, buffer: Storage) -> bool:
        """Whether the operation in hand reads it once, and nothing does later."""
        return buffer.data is None and sum(self._unread[value] for value in self._holders.get(buffer, ())) <= 1

    def _dense(self, value: NativeTensor) -> Place:
        return self.assembler.dense(self.place_of(value))

    def _as_image(self, value: NativeTensor, order: Sizes) -> Place:
        """The value in a layout for which oneDNN has tuned pooling and normalisation."""
        place = self.place_of(value)
        if place.order == order:
            return place
        wanted = _image_place(value.shape, order, None)
        return Place(self.assembler.converted(place, order, wanted.layout(order)), wanted.shape, wanted.strides)

    @functools.singledispatchmethod
    def _lower(self, operation: Operation) -> Place:
        raise NotImplementedError(type(operation).__name__)

    @_lower.register
    def _convolution(self, conv: ops.Convolution) -> Place:
        order = _channels_second(len(conv.output.shape), conv.channel_axis)
        takes_blocks = len(order) == 4 and not conv.is_transposed and (conv.is_depthwise or not conv.is_grouped)
        for block in self._blocks if takes_blocks and not _widens_few_pixels(conv) else ():
            with contextlib.suppress(Declined):
                primitive, result = _describe_convolution(conv, order, block)
                if primitive.implementation.startswith("jit"):
                    return self._emit_product(conv, primitive, result, order)
        return self._emit_product(conv, *_describe_convolution(conv, order, None), order)

    @_lower.register
    def _matmul(self, matmul: ops.MatMul) -> Place:
        result = dense_place(matmul.output.shape)
        strided = [self.assembler.strided(self.place_of(value)) for value in matmul.inputs]
        with contextlib.suppress(Declined):
            primitive = _describe_matmul(matmul, strided, result)
            if primitive.is_tuned:
                return self._emit_product(matmul, primitive, result, None)
        dense = [dense_place(value.shape) for value in matmul.inputs]
        return self._emit_product(matmul, _describe_matmul(matmul, dense, result), result, None)

    def _emit_product(self, product: ops.Product, primitive: Primitive, result: Place, order: Sizes | None) -> Place:
        convert = self.assembler.converted
        x, weights = map(self.place_of, product.inputs)
        buffers: dict[int, Storage] = {
            PrimitiveArg.SRC: convert(x, order, primitive.layout(PrimitiveArg.SRC)),
            PrimitiveArg.WEIGHTS: convert(weights, None, primitive.layout(PrimitiveArg.WEIGHTS)),
            PrimitiveArg.DST: result.buffer,
        }
        if product.bias is not None:
            buffers[PrimitiveArg.BIAS] = self._dense(product.bias).buffer
        if product.addend is not None:
            addend = self.place_of(product.addend)
            copy = not self._may_overwrite(addend.buffer)
            buffers[PrimitiveArg.DST] = convert(addend, order, primitive.layout(PrimitiveArg.DST), copy=copy)
        self.assembler.emit(primitive, buffers)
        return Place(buffers[PrimitiveArg.DST], result.shape, result.strides, result.blocked, result.order)

    @_lower.register
    def _pool(self, pool: ops.Pool) -> Place:
        order = _channels_second(len(pool.output.shape), pool.channel_axis)
        x = self._as_image(pool.inputs[0], order)
        result = _image_place(pool.output.shape, order, _block_of(x))
        strides, window = dims([span.stride for span in pool.spans]), dims([span.window for span in pool.spans])
        geometry = strides, window, dims(()), *_pads(pool.spans)
        primitive = Primitive(
            "pooling_forward", INFERENCE, pool.algorithm, x.layout(order), result.layout(order), *geometry
        )
        self.assembler.emit(primitive, {PrimitiveArg.SRC: x.buffer, PrimitiveArg.DST: result.buffer})
        return result

    @_lower.register
    def _softmax(self, softmax: ops.Softmax) -> Place:
        x = self._dense(softmax.inputs[0])
        return self._emit_like(
            x, Primitive("softmax_forward", INFERENCE, ops.Algorithm.SOFTMAX, x.layout(), x.layout(), 1)
        )

    @_lower.register
    def _batch_norm(self, norm: ops.BatchNorm) -> Place:
        order = _channels_second(len(norm.output.shape), norm.channel_axis)
        x = self._as_image(norm.inputs[0], order)
        arguments = INFERENCE, x.layout(order), x.layout(order), norm.epsilon, _GLOBAL_STATISTICS | _SCALE_AND_SHIFT
        primitive = Primitive("batch_normalization_forward", *arguments)
        return self._emit_like(x, primitive, self._statistics(norm))

    @_lower.register
    def _layer_norm(self, norm: ops.LayerNorm) -> Place:
        x = self._dense(norm.inputs[0])
        arguments = INFERENCE, x.layout(), x.layout(), None, norm.epsilon, _SCALE_AND_SHIFT
        return self._emit_like(x, Primitive("layer_normalization_forward", *arguments), self._statistics(norm))

    def _statistics(self, norm: Operation) -> dict[int, Storage]:
        roles = (PrimitiveArg.SCALE, PrimitiveArg.SHIFT, PrimitiveArg.MEAN, PrimitiveArg.VARIANCE)
        return {role: self._dense(value).buffer for role, value in zip(roles, norm.inputs[1:], strict=False)}

    @_lower.register
    def _unary(self, unary: ops.Unary) -> Place:
        x = self.place_of(unary.inputs[0])
        if x.buffer.nbytes > 4 * unary.output.size:  # oneDNN is slow to keep the padding of a block at zero.
            x = self.assembler.dense(x)
        layout = x.layout(x.order or None)
        [(algorithm, alpha, beta)] = unary.activations
        return self._emit_like(x, Primitive("eltwise_forward", INFERENCE, algorithm, layout, layout, alpha, beta))

    @_lower.register
    def _binary(self, binary: ops.Binary) -> Place:
        x, y = map(self.place_of, binary.inputs)
        if binary.algorithm is Algorithm.DIVIDE:  # The padding of a block would be 0 / 0.
            x = self.assembler.strided(x)
        if x.shape == y.shape:
            layout = other = x.layout(x.order or None)
            operand = self.assembler.converted(y, x.order or None, layout)
        elif x.blocked is not None and _is_same_at_each_pixel(x, y):
            layout, other = x.blocked, _image_place(y.shape, x.order, _block_of(x)).layout(x.order)
            operand = self.assembler.converted(y, x.order, other)
        else:
            x, operand = self.assembler.dense(x), self.assembler.dense(y).buffer
            layout, other = _broadcast_layouts(*ops.merged_axes(x.shape, y.shape))
        primitive = Primitive("binary", binary.algorithm, layout, other, layout, activations=binary.activations)
        return self._emit_like(x, primitive, {PrimitiveArg.SRC_1: operand})

    def _emit_like(self, x: Place, primitive: Primitive, others: dict[int, Storage] | None = None) -> Place:
        result = x.like()
        self.assembler.emit(primitive, {PrimitiveArg.SRC: x.buffer, PrimitiveArg.DST: result.buffer, **(others or {})})
        return result

    @_lower.register
    def _concat(self, concat: ops.Concat) -> Place:
        return self._joined([self._dense(value) for value in concat.inputs], concat.axis)

    @_lower.register
    def _pad(self, pad: ops.Pad) -> Place:
        x = self._dense(pad.inputs[0])
        for axis, pair in reversed(list(enumerate(pad.pads))):
            shapes = [(*x.shape[:axis], count, *x.shape[axis + 1 :]) for count in pair]
            before, after = ([constant_place(np.zeros(shape, np.float32))] if shape[axis] else [] for shape in shapes)
            x = self._joined([*before, x, *after], axis)
        return x

    def _joined(self, parts: Sequence[Place], axis: int) -> Place:
        if len(parts) == 1:
            return parts[0]
        shape = parts[0].shape
        result = dense_place((*shape[:axis], sum(part.shape[axis] for part in parts), *shape[axis + 1 :]))
        rows = math.prod(shape[:axis])
        whole, *layouts = [dense_place((rows, math.prod(each.shape[axis:]))).layout() for each in (result, *parts)]
        table = (c_void_p * len(parts))(*[layout.pointer for layout in layouts])
        sources = {PrimitiveArg.FIRST_OF_MANY + index: part.buffer for index, part in enumerate(parts)}
        self.assembler.emit(
            Primitive("concat", whole, len(parts), 1, table), {**sources, PrimitiveArg.DST: result.buffer}
        )
        return result

    @_lower.register
    def _reshape(self, reshape: ops.Reshape) -> Place:
        return self.assembler.reshaped(self.place_of(reshape.inputs[0]), reshape.output.shape)

    @_lower.register
    def _lstm(self, lstm: ops.Lstm) -> Place:
        x, h, c, kernel, recurrent, bias = (self._dense(value) for value in lstm.inputs)
        batch, units = h.shape
        result, state = dense_place(lstm.output.shape), dense_place(c.shape)
        # oneDNN gives states and weights axes for the layer and the direction, and weights one for the gate.
        states, biases = dense_place((1, 1, batch, units)).layout(), dense_place((1, 1, 4, units)).layout()
        weights = [dense_place((1, 1, each.shape[0], 4, units), each.buffer) for each in (kernel, recurrent)]
        layouts = x.layout(), states, states, *(Layout.any(each.shape) for each in weights), None, None, biases
        primitive = Primitive("lstm_forward", INFERENCE, _LEFT_TO_RIGHT, *layouts, result.layout(), states, states, 0)
        places = {PrimitiveArg.SRC: x, PrimitiveArg.SRC_1: h, PrimitiveArg.SRC_2: c, PrimitiveArg.BIAS: bias}
        places |= {PrimitiveArg.DST: result, PrimitiveArg.DST_1: state.like(), PrimitiveArg.DST_2: state}
        buffers: dict[int, Storage] = {role: place.buffer for role, place in places.items()}
        for role, place in zip((PrimitiveArg.WEIGHTS, PrimitiveArg.WEIGHTS_1), weights, strict=True):
            buffers[role] = self.assembler.converted(place, None, primitive.layout(role))
        self.assembler.emit(primitive, buffers)
        self.put(lstm.state, state)
        return result

    @_lower.register
    def _transpose(self, transpose: ops.Transpose) -> Place:
        return self.assembler.strided(self.place_of(transpose.inputs[0])).transposed(transpose.order)


def _block_of(place: Place) -> int | None:
    if place.blocked is None:
        return None
    shape = [place.shape[axis] for axis in place.order]
    return 16 if place.blocked.matches(Layout.blocked(shape, 16)) else 8


def _widens_few_pixels(conv: ops.Convolution) -> bool:
    """In blocks, oneDNN runs such a convolution at half speed. The last stage of a MobileNet has several."""
    outputs, inputs, *window = conv.inputs[1].shape
    is_small = conv.output.size <= 49 * outputs and math.prod(window) == 1
    return is_small and not conv.is_grouped and inputs <= 256 and outputs > max(512, 4 * inputs - 1)


def _is_same_at_each_pixel(image: Place, other: Place) -> bool:
    _, channels, *sizes = (other.shape[axis] for axis in image.order)
    return channels == image.shape[image.order[1]] and math.prod(sizes) == 1


def _broadcast_layouts(shape: Sizes, other: Sizes) -> tuple[Layout, Layout]:
    """oneDNN has tuned code for an operand that varies along the channels alone, so name its axis as those."""
    if len(shape) < 3 and other[0] > 1:
        shape, other = (1, *shape), (1, *other)
    order = (0, 2, 1) if len(shape) == 3 and other[2] > 1 else None
    return dense_place(shape).layout(order), dense_place(other).layout(order)


def _bias_layout(product: ops.Product, leading_axes: int) -> Layout | None:
    return None if product.bias is None else dense_place((1,) * leading_axes + product.bias.shape).layout()


def _describe_convolution(conv: ops.Convolution, order: Sizes, block: int | None) -> tuple[Primitive, Place]:
    (x, filters), spans = conv.inputs, conv.spans
    is_thin = block is not None and x.shape[conv.channel_axis] < _FEWEST_BLOCKED_CHANNELS and not conv.is_grouped
    source = _place_in_order(x.shape, order) if is_thin else _image_place(x.shape, order, block)
    result = _image_place(conv.output.shape, order, block)
    kind, algorithm, pads = "convolution_forward", Algorithm.DIRECT_CONVOLUTION, _pads(spans)
    if conv.is_transposed:
        kind, algorithm = "deconvolution_forward", Algorithm.DIRECT_DECONVOLUTION
        pads = pads[0], dims([-span.slack - span.before for span in spans])
    layouts = source.layout(order), Layout.any(filters.shape), _bias_layout(conv, 0), result.layout(order)
    steps = dims([span.stride for span in spans]), dims([span.dilation - 1 for span in spans])
    arguments = INFERENCE, algorithm, *layouts, *steps, *pads
    return Primitive(kind, *arguments, accumulates=conv.addend is not None, activations=conv.activations), result


def _describe_matmul(matmul: ops.MatMul, operands: Sequence[Place], result: Place) -> Primitive:
    a, b = operands
    weights = b.layout() if matmul.inputs[1].constant is None else Layout.any(b.shape)
    layouts = a.layout(), weights, _bias_layout(matmul, len(result.shape) - 1), result.layout()
    return Primitive("matmul", *layouts, accumulates=matmul.addend is not None, activations=matmul.activations)
