"""Windows over tensors whose channels come first, and whose sizes may be known only when the model runs."""

from collections.abc import Sequence
from typing import Any

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.windows import Sliding
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    arange,
    flatten,
    larger,
    pad,
    part,
    product,
    reshape,
    sizes,
    take,
    unsqueeze,
)
from graphdef.targets.onnx.converters._scatter import scatter_along


def _reach(slide: Sliding, window: Sequence[Length], axis: int) -> Length:
    return (window[axis] - 1) * slide.dilations[axis] + 1


def _needed(slide: Sliding, window: Sequence[Length], axis: int, count: Length) -> Length:
    """How much SAME padding adds to an axis. Below 0, the windows stop short of its end."""
    stride = slide.strides[axis]
    return _reach(slide, window, axis) - 1 - (0 if stride == 1 else (count + stride - 1) % stride)


def paddings(slide: Sliding, window: Sequence[Length], spatial: Sequence[Length]) -> list[tuple[Length, Length]]:
    if slide.padding != "SAME":
        return list(slide.pads)
    totals = [0 if window[axis] == 1 else larger(_needed(slide, window, axis, n), 0) for axis, n in enumerate(spatial)]
    return [(total // 2, total - total // 2) for total in totals]


def padding_attributes(slide: Sliding, window: Sequence[Length], x: Value) -> dict[str, Any] | None:
    """How to tell ONNX's Conv or a pooling of the padding, if an attribute can."""
    pairs = paddings(slide, window, sizes(x)[2:])
    if slide.padding == "VALID" and any(n is not None and n < taps for n, taps in zip(x.dims[2:], window, strict=True)):
        return None  # ONNX Runtime would find one window where there is none.
    if not any(isinstance(before, Value) for before, _ in pairs):
        return {"pads": [pair[side] for side in (0, 1) for pair in pairs]}
    # ONNX Runtime refuses dilations here, and lets a padding go below 0.
    is_plain = max(slide.dilations) == 1 and all(taps >= step for taps, step in zip(window, slide.strides, strict=True))
    return {"auto_pad": "SAME_UPPER"} if is_plain else None


def without_leading_slack(x: Value, slide: Sliding, window: Sequence[Length]) -> Value:
    """In three dimensions, TensorFlow centres windows that stop short of the end of an axis."""
    for axis, count in enumerate(sizes(x)[2:] if x.rank == 5 and slide.padding == "SAME" else ()):
        if isinstance(window[axis], Value) or slide.strides[axis] - _reach(slide, window, axis) > 1:
            x = part(x, axis + 2, larger(-_needed(slide, window, axis, count), 0) // 2)
    return x


def _places(build: OnnxBuilder, slide: Sliding, window: Sequence[Length], axis: int, padded: Length) -> Value:
    """For each window along a padded axis, the positions of its elements."""
    stride = slide.strides[axis]
    count = larger(padded - _reach(slide, window, axis) + stride, 0) // stride
    return unsqueeze(arange(build, count) * stride, 1) + arange(build, window[axis]) * slide.dilations[axis]


def patches(x: Value, slide: Sliding, window: Sequence[Length], blank: Any = None) -> Value:
    """Each window's elements, with the axes [batch, channel, *position, place in the window]."""
    rank = len(window)
    x = pad(x, [(0, 0), (0, 0), *paddings(slide, window, sizes(x)[2:])], blank)
    for axis, padded in reversed(list(enumerate(sizes(x)[2:]))):
        x = take(x, _places(x.build, slide, window, axis, padded), axis + 2)
    x = x.transpose([0, 1, *range(2, 2 * rank + 2, 2), *range(3, 2 * rank + 2, 2)])
    return reshape(x, [*sizes(x)[: rank + 2], product(window)])


def summed_patches(values: Value, slide: Sliding, window: Sequence[Length], spatial: Sequence[Length]) -> Value:
    """The opposite of `patches`: each element of a tensor of these spatial sizes gets the sum of its copies."""
    rank, outer = len(window), sizes(values)[:-1]
    x = reshape(values, [*outer, *window])
    x = x.transpose([0, 1, *[2 + axis + side * rank for axis in range(rank) for side in (0, 1)]])
    x = reshape(x, [*outer[:2], *map(product, zip(outer[2:], window, strict=True))])
    for axis, (count, (before, after)) in enumerate(zip(spatial, paddings(slide, window, spatial), strict=True)):
        places = flatten(_places(x.build, slide, window, axis, before + count + after)).cast(DType.int64)
        x = part(scatter_along(x, axis + 2, places, before + count + after), axis + 2, before, before + count)
    return x
