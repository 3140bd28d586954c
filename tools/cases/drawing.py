"""Drawing on pictures."""

import numpy as np
from cases._arrays import f32, sample
from recording import op

BOXES = [
    [0.1, 0.2, 0.8, 0.9],
    [-0.5, 0.0, 0.5, 0.6],
    [0.4, 0.4, 1.5, 1.3],
    [0.9, 0.1, 0.2, 0.5],  # Upside down.
    [1.2, 0.0, 1.5, 1.0],  # Below the picture.
    [-0.05, -0.1, 0.3, 0.3],  # Truncation brings it inside.
    [0.5, 0.5, 0.5, 0.5],
    [-2.0, -2.0, 3.0, 3.0],
    [np.nan, 0.3, 0.6, np.inf],
    [0.0, -1.0, 1.0, -0.5],
    [0.0, 0.0, 1.0, 1.0],
]


def cases():
    boxes = f32([BOXES, BOXES[::-1]])
    for depth in 1, 2, 3, 4:
        images = sample((2, 9, 7, depth))
        yield op("DrawBoundingBoxes", images, boxes)
        yield op("DrawBoundingBoxesV2", images, boxes, sample((3, 4)) + 9)
    images = sample((2, 9, 7, 3))
    for shape in (2, 3), (0, 3), (2, 2), (3,):
        yield op("DrawBoundingBoxesV2", images, boxes, sample(shape) + 9)
    nested = f32([[[0, 0, 1 - index / 11, 1 - index / 11] for index in range(12)]])
    yield op("DrawBoundingBoxes", np.zeros((1, 14, 14, 3), np.float32), nested)
    yield op("DrawBoundingBoxes", images, boxes[:, :0])
    yield op("DrawBoundingBoxes", images, boxes[:1])
    yield op("DrawBoundingBoxes", images, boxes[..., :3])
    yield op("DrawBoundingBoxes", images[:, :1, :1], boxes)
    yield op("DrawBoundingBoxes", images[:0], boxes[:0])
