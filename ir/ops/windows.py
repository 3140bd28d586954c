"""Where the windows of a convolution or a pooling lie. Plain integers only; None is an unknown size."""

import functools
from collections.abc import Iterator, Sequence
from typing import TypeVar

import attrs

from graphdef.ir.errors import GraphError

Item = TypeVar("Item")


def is_channels_first(data_format: str) -> bool:
    if data_format == "NCHW_VECT_C":
        raise GraphError("the data format NCHW_VECT_C is not supported")
    return data_format in ("NCHW", "NCDHW", "CHANNELS_FIRST")


def split_axes(values: Sequence[Item], data_format: str) -> tuple[Item, tuple[Item, ...], Item]:
    """The batch entry, the spatial entries and the channel entry of a list that has one for each axis."""
    if is_channels_first(data_format):
        return values[0], tuple(values[2:]), values[1]
    return values[0], tuple(values[1:-1]), values[-1]


def join_axes(batch: Item, spatial: Sequence[Item], channels: Item, data_format: str) -> tuple[Item, ...]:
    """The inverse of `split_axes`."""
    return (batch, channels, *spatial) if is_channels_first(data_format) else (batch, *spatial, channels)


def channels_to_back(rank: int) -> list[int]:
    """The transpose from channels first to channels last."""
    return [0, *range(2, rank), 1]


def channels_to_front(rank: int) -> list[int]:
    return [0, rank - 1, *range(1, rank - 1)]


def spatial_entries(values: Sequence[int], data_format: str, rank: int, what: str) -> tuple[int, ...]:
    """The spatial part of strides, dilations or window sizes, given for all axes of a tensor of that rank."""
    if len(values) != rank:
        raise GraphError(f"{what} must have {rank} entries, but has {len(values)}")
    if min(values) < 1:
        raise GraphError(f"{what} must be positive, but is {list(values)}")
    batch, spatial, channels = split_axes(values, data_format)
    if batch != 1 or channels != 1:
        raise GraphError(f"{what} must be 1 for the batch and the channels of {data_format}, but is {list(values)}")
    return spatial


@attrs.frozen
class Span:
    """`count` windows along an axis of `size` elements, which is padded by `before` and `after`."""

    size: int
    window: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int

    @property
    def slack(self) -> int:
        """By how many elements the input is longer than the stretch that the windows cover."""
        return self.size - (self.count - 1) * self.stride - (self.window - 1) * self.dilation - 1

    def taps(self) -> Iterator[tuple[int, slice, slice]]:
        """Each place in the window, the windows in which it falls inside the input, and the elements it falls on."""
        lowest = -(((self.count - 1) * self.stride - self.before) // self.dilation)
        highest = (self.before + self.size - 1) // self.dilation
        for tap in range(max(lowest, 0), min(highest + 1, self.window)):
            offset = tap * self.dilation - self.before
            first = max(-(offset // self.stride), 0)
            last = min((self.size - 1 - offset) // self.stride, self.count - 1)
            if first <= last:
                elements = slice(offset + first * self.stride, offset + last * self.stride + 1, self.stride)
                yield tap, slice(first, last + 1), elements


@attrs.frozen(cache_hash=True)
class Sliding:
    """How a window moves, with one entry for each spatial axis. `pads` are zeros unless the padding is EXPLICIT."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str
    pads: tuple[tuple[int, int], ...]

    def output_sizes(self, sizes: Sequence[int | None], window: Sequence[int | None]) -> tuple[int | None, ...]:
        """The spatial sizes of the result, as far as those of the input and of the window tell."""
        counts: list[int | None] = []
        for axis, (size, taps) in enumerate(zip(sizes, window, strict=True)):
            if size is None or (taps is None and self.padding != "SAME"):
                counts.append(None)
            else:
                counts.append(self._span(axis, size, 1 if taps is None else taps).count)
        return tuple(counts)

    @functools.lru_cache(maxsize=1024)  # noqa: B019  (instances are small, immutable values)
    def spans(self, sizes: tuple[int, ...], window: tuple[int, ...]) -> tuple[Span, ...]:
        """The pads and the number of windows along each spatial axis."""
        return tuple([self._span(axis, *pair) for axis, pair in enumerate(zip(sizes, window, strict=True))])

    def _span(self, axis: int, size: int, window: int) -> Span:
        stride, dilation = self.strides[axis], self.dilations[axis]
        reach = (window - 1) * dilation + 1
        if self.padding == "SAME":
            count = -(-size // stride)
            needed = max((count - 1) * stride + reach - size, 0)
            return Span(size, window, stride, dilation, needed // 2, needed - needed // 2, count)
        before, after = self.pads[axis]
        room = before + size + after - reach + stride
        # TensorFlow rounds towards zero, so a window that is only a little too large gives an empty result.
        if room <= -stride:
            raise GraphError(f"a window of {reach} does not fit in spatial axis {axis}, of {before + size + after}")
        return Span(size, window, stride, dilation, before, after, max(room // stride, 0))


@functools.lru_cache(maxsize=1024)
def sliding(
    rank: int,
    strides: tuple[int, ...],
    padding: str,
    data_format: str = "NHWC",
    dilations: tuple[int, ...] | None = None,
    explicit_paddings: tuple[int, ...] = (),
) -> Sliding:
    """Check an op's attributes, as the graph holds them but with strings decoded, for an input of that rank."""
    return Sliding(
        spatial_entries(strides, data_format, rank, "strides"),
        spatial_entries((1,) * rank if dilations is None else dilations, data_format, rank, "dilations"),
        padding,
        _spatial_pads(explicit_paddings, padding, data_format, rank),
    )


def _spatial_pads(flat: tuple[int, ...], padding: str, data_format: str, rank: int) -> tuple[tuple[int, int], ...]:
    if padding != "EXPLICIT":
        if flat:
            raise GraphError(f"explicit_paddings must be empty where the padding is {padding}")
        return ((0, 0),) * (rank - 2)
    if len(flat) != 2 * rank:
        raise GraphError(f"explicit_paddings must have {2 * rank} entries, but has {len(flat)}")
    batch, spatial, channels = split_axes(list(zip(flat[::2], flat[1::2], strict=True)), data_format)
    if min(flat) < 0 or any(batch + channels):
        raise GraphError(f"explicit_paddings must not be negative or pad the batch or the channels: {list(flat)}")
    return spatial
