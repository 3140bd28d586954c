"""Drawing on pictures."""

import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
_REDS = (1, 0, 1, 0, 0.5, 0.5, 0.5, 0, 0, 1)
_GREENS = (1, 0, 0, 1, 0, 0.5, 0, 0, 1, 0)
_BLUES = (0, 1, 0, 0, 0.5, 0, 0, 0.5, 1, 1)


@kernel("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_bounding_boxes(images: Array, boxes: Array, colors: Array | None = None) -> Array:
    require_rank(images, 4, "images")
    batch, height, width, depth = images.shape
    require(boxes.ndim == 3 and boxes.shape[::2] == (batch, 4), f"boxes must have shape [{batch}, ?, 4]")
    require(depth in (1, 3, 4), f"images must have 1, 3 or 4 channels, not {depth}")
    palette, canvas = _palette(colors, depth), images.copy()
    corners = np.trunc(boxes * (np.array([height, width] * 2, np.float32) - 1))
    # C++ turns what is not a number, or is too large, into the lowest integer.
    corners = np.where(np.abs(corners) < 2.0**63, corners, -(2.0**63)).astype(np.int64)
    for picture, its_corners in zip(canvas, corners.tolist(), strict=True):
        for index, (top, left, bottom, right) in enumerate(its_corners):
            if max(top, 0) > min(bottom, height - 1) or max(left, 0) > min(right, width - 1):
                continue
            color = palette[index % len(palette)]
            picture[[row for row in (top, bottom) if 0 <= row < height], max(left, 0) : right + 1] = color
            picture[max(top, 0) : bottom + 1, [column for column in (left, right) if 0 <= column < width]] = color
    return canvas


def _palette(colors: Array | None, depth: int) -> Array:
    if colors is not None:
        require(colors.ndim == 2 and colors.shape[1] >= depth, f"colors must be a matrix of {depth} columns or more")
        if len(colors):
            return colors[:, :depth]
    return np.ones((1, 1)) if depth == 1 else np.transpose([_REDS, _GREENS, _BLUES, [1] * len(_REDS)])[:, :depth]
