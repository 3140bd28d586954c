"""The geometry of sliding windows, on sizes that may be symbols."""

from collections.abc import Sequence

from graphdef.ir.ops.windows import Sliding
from graphdef.passes.shapes.sizes import Size, Sizes, static


def window_counts(slide: Sliding, spatial: Sizes, window: Sequence[Size]) -> Sizes:
    """How many windows there are along each spatial axis."""
    counts = slide.output_sizes(static(spatial) or (), static(window) or ())
    return tuple(
        [
            size if count is None and _keeps_size(slide, axis, window[axis]) else count
            for axis, (size, count) in enumerate(zip(spatial, counts, strict=True))
        ]
    )


def _keeps_size(slide: Sliding, axis: int, window: Size) -> bool:
    if slide.strides[axis] != 1:
        return False
    if slide.padding == "SAME":
        return True
    return isinstance(window, int) and (window - 1) * slide.dilations[axis] == sum(slide.pads[axis])
