"""Convolutions.

With a shared filter, the rows join the op's own batch. A filter for each row needs grouped convolutions, which
TensorFlow's CPU kernels have for few ops, so the windows are copied out and multiplied instead. The letters in the
products are: b row, n image, p output position, k tap of the filter, g group, i and o channels within a group.
"""

from typing import Any

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import FILTER_GRADIENTS, TRANSPOSED_CONVOLUTIONS
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import folded_shape, on_folded_batch, row_dim
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule
from graphdef.passes.batching.shaping import Dim


@batching_rule("ExtractImagePatches", "ExtractVolumePatches")
def patches(build: BatchBuilder, node: Node, x: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [x])


@batching_rule("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(build: BatchBuilder, node: Node, x: Operand, filters: Operand) -> Ref | list[Ref]:
    if not filters.batched:
        return on_folded_batch(build, node, [x], [filters])
    x = _channels_last(build, node, x)
    windows = _Windows(build, node, build.row_shape(x), build.row_shape(filters))
    result = windows.multiply((windows.copy_out(x), "npkgi"), (windows.grouped_filter(filters), "kigo"), "npgo")
    return _in_format(build, node, build.reshape_rows(result, windows.output_shape()))


@batching_rule(*FILTER_GRADIENTS)
def filter_gradient(build: BatchBuilder, node: Node, x: Operand, sizes: Operand, gradient: Operand) -> Ref:
    x, gradient = _channels_last(build, node, x), _channels_last(build, node, gradient)
    windows = _Windows(build, node, build.row_shape(x), sizes.shared())
    result = windows.multiply((windows.copy_out(x), "npkgi"), (windows.grouped_output(gradient), "npgo"), "kigo")
    return build.reshape_rows(result, sizes.ref)


@batching_rule(*TRANSPOSED_CONVOLUTIONS)
def input_gradient(build: BatchBuilder, node: Node, sizes: Operand, filters: Operand, gradient: Operand) -> Ref:
    if sizes.shape not in ((2,), (_rank_of(node),)):
        raise CannotBatchError("the length of its input sizes is unknown")
    is_spatial_only = sizes.shape == (2,)
    if not filters.batched:
        whole = sizes.shared() if is_spatial_only else folded_shape(build, sizes)
        return build.unfold(build.like(node, whole, filters.ref, build.fold(gradient)), gradient)
    gradient, shape = _channels_last(build, node, gradient), build.cast(sizes.shared(), DType.int32)
    if is_spatial_only:
        shape = build.vector(row_dim(build, gradient, 0), shape, row_dim(build, filters, -2))
    elif _is_channels_first(node):
        shape = build.vector(_last_for_second(build, shape))
    windows = _Windows(build, node, shape, build.row_shape(filters))
    shares = windows.multiply(
        (windows.grouped_output(gradient), "npgo"), (windows.grouped_filter(filters), "kigo"), "npkgi"
    )
    return _in_format(build, node, build.reshape_rows(windows.add_up(shares), shape))


class _Windows:
    """The geometry of a convolution of one row, from the shapes of its input, channels last, and of its filter."""

    def __init__(self, build: BatchBuilder, node: Node, input_shape: Ref, filter_shape: Ref) -> None:
        if 0 in (build.fact(filter_shape).items or ()):
            raise CannotBatchError("its filter is empty")
        self._build, self._rank = build, _rank_of(node)
        self._images, channels = (build.calc("GatherV2", input_shape, axis, 0) for axis in (0, self._rank - 1))
        inputs, outputs = (build.calc("GatherV2", filter_shape, self._rank - back, 0) for back in (2, 1))
        is_depthwise = node.op.startswith("Depthwise")
        self._inputs = 1 if is_depthwise else inputs
        self._groups = build.calc("FloorDiv", channels, self._inputs)
        self._outputs = outputs if is_depthwise else build.calc("FloorDiv", outputs, self._groups)
        spatial, window = build.part(input_shape, 1, -1), build.part(filter_shape, 0, -2)
        self._pixels, self._taps = build.calc("Prod", spatial, 0), build.calc("Prod", window, 0)
        self._grid = self._trace(node, spatial, window)
        self._positions = build.count(self._grid, 0, -1)
        self._sources = build.reshape(build.cast(self._grid, DType.int32), self._positions, self._taps)

    def _trace(self, node: Node, spatial: Ref, window: Ref) -> Ref:
        """For each output position and tap, the pixel that it reads, counted from 1, or 0 in the padding.

        The op itself finds that out, from an image of those numbers and a filter that copies each tap to a channel.
        """
        build = self._build
        numbers = build.cast(build.range(1, build.calc("AddV2", self._pixels, 1)), DType.float64)
        copier = build.op("MatrixDiag", build.cast(build.repeated(1, self._taps), DType.float64))
        image, filters = build.reshape(numbers, 1, spatial, 1), build.reshape(copier, window, 1, self._taps)
        geometry = _geometry(node)
        if node.op.startswith("Conv3DBackprop") and geometry["padding"] == b"SAME":
            # Where windows leave gaps, Conv3D centres them and its gradients do not.
            image, geometry["padding"] = _padded_as_same(build, image, window, geometry), b"VALID"
        return build.op(f"Conv{self._rank - 2}D", image, filters, **geometry)

    def output_shape(self) -> Ref:
        channels = self._build.product(self._groups, self._outputs)
        return self._build.vector(self._images, self._build.shape(self._grid, 1, -1), channels)

    def grouped_filter(self, filters: Operand) -> Operand:
        return self._reshaped(filters, self._taps, self._inputs, self._groups, self._outputs)

    def grouped_output(self, y: Operand) -> Operand:
        return self._reshaped(y, self._images, self._positions, self._groups, self._outputs)

    def copy_out(self, x: Operand) -> Operand:
        pixels = self._reshaped(x, self._images, self._pixels, self._groups, self._inputs)
        padded = self._build.op("Pad", pixels.ref, [[0, 0]] * (1 + x.batched) + [[1, 0], [0, 0], [0, 0]])
        return Operand(self._build.op("GatherV2", padded, self._sources, 1 + x.batched), x.batched)

    def add_up(self, shares: Ref) -> Ref:
        """The reverse of `copy_out`: each pixel gets the sum of its shares."""
        build = self._build
        by_tap = build.op("Transpose", shares, [2, 3, 0, 1, 4, 5])
        totals = build.op("UnsortedSegmentSum", by_tap, build.op("Sub", self._sources, 1), self._pixels)
        return build.op("Transpose", totals, [1, 2, 0, 3, 4])

    def multiply(self, first: tuple[Operand, str], second: tuple[Operand, str], result: str) -> Ref:
        terms = ",".join("b" * x.batched + letters for x, letters in (first, second))
        return self._build.op("Einsum", [first[0].ref, second[0].ref], equation=f"{terms}->b{result}")

    def _reshaped(self, x: Operand, *sizes: Dim) -> Operand:
        return Operand(self._build.reshape(x.ref, [self._build.size] * x.batched, sizes), x.batched)


def _geometry(node: Node) -> dict[str, Any]:
    """The attributes that place the windows, for channels that come last."""
    lists = {key: node.attrs[key] for key in ("strides", "dilations", "explicit_paddings") if node.attrs.get(key)}
    if _is_channels_first(node):
        lists = {key: _moved_last(entries, _rank_of(node)) for key, entries in lists.items()}
    return {**lists, "padding": node.attrs["padding"]}


def _padded_as_same(build: BatchBuilder, volume: Ref, window: Ref, geometry: dict[str, Any]) -> Ref:
    dilations = geometry.get("dilations", [1] * 5)
    reach = build.op("Mul", build.op("Sub", build.vector(1, window, 1), 1), dilations)
    room = build.op("FloorMod", build.op("Sub", build.shape(volume), 1), geometry["strides"])
    total = build.op("Maximum", build.op("Sub", reach, room), 0)
    before = build.op("FloorDiv", total, 2)
    return build.op("Pad", volume, build.op("Pack", [before, build.op("Sub", total, before)], axis=1))


def _rank_of(node: Node) -> int:
    return 5 if "3D" in node.op else 4


def _is_channels_first(node: Node) -> bool:
    return bytes(node.attrs.get("data_format", b"")).startswith(b"NC")


def _channels_last(build: BatchBuilder, node: Node, x: Operand) -> Operand:
    x = build.with_rank(x, _rank_of(node))
    return Operand(build.move_axis(x.ref, 1 + x.batched, -1), x.batched) if _is_channels_first(node) else x


def _in_format(build: BatchBuilder, node: Node, ref: Ref) -> Ref:
    return build.move_axis(ref, _rank_of(node), 2) if _is_channels_first(node) else ref


def _last_for_second(build: BatchBuilder, shape: Ref) -> list[Ref]:
    return [build.part(shape, 0, 1), build.part(shape, 2), build.part(shape, 1, 2)]


def _moved_last(entries: tuple[int, ...], rank: int) -> tuple[int, ...]:
    """An attribute with one or two entries for each axis, with those of the second axis last."""
    each = len(entries) // rank
    return (*entries[:each], *entries[2 * each :], *entries[each : 2 * each])
