"""Resizing, colours, crops and projective transforms."""

import itertools

import numpy as np
from cases._signals import FLOATS, Signals, ancient
from recording import op

make = Signals(5)
MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
RESIZES = ("ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic", "ResizeArea")
FILTERS = ("box", "triangle", "gaussian", "keyscubic", "mitchellcubic", "lanczos1", "lanczos3", "lanczos5")


def cases():
    for family in (resizes, filters, colours, crops, transforms):
        yield from family()


def resizes():
    for size, mode in itertools.product([[1, 1], [5, 7], [3, 10], [11, 2], [15, 21]], MODES):
        for name in RESIZES[:3] if "half_pixel_centers" in mode else RESIZES:
            yield op(name, make(1, 5, 7, 1, dtype=make.pick("float32", "uint8", "float64", "int32")), size, **mode)
        flow = make(1, *size, 2)
        yield op("ResizeNearestNeighborGrad", flow, [5, 7], **mode)
        yield op("ResizeBilinearGrad", flow, make(1, 5, 7, 2, dtype=make.pick(*FLOATS)), **mode)
        yield op("ResizeBicubicGrad", flow, make(1, 5, 7, 2), **mode)
    for name in RESIZES:
        for shape in (0, 2, 2, 1), (1, 0, 2, 1), (1, 2, 2, 0), (2, 2, 1), (2, 1, 1, 3):
            yield op(name, make(*shape), [3, 3])
        yield op(name, make(1, 2, 2, 1), [0, 3])
        yield op(name, make(1, 2, 2, 1, dtype="float16"), [3, 3])
        yield op(name, make.special(1, 6, 6, 1), [6, 6])
        yield op(name, make.special(1, 6, 6, 1), [9, 4])
        yield op(name, make(1, 1, 3, 1), [2, 2], align_corners=True)
    yield op("ResizeBilinear", make(1, 2, 2, 1), [3, 3], align_corners=True, half_pixel_centers=True)


def filters():
    for kernel_type, antialias in itertools.product(FILTERS, [True, False]):
        attrs = {"kernel_type": kernel_type, "antialias": antialias}
        x = make(1, 9, 4, 2)
        yield op("ScaleAndTranslate", x, [4, 7], [4 / 9, 7 / 4], [0.0, 0.0], **attrs)
        yield op("ScaleAndTranslate", make(1, 9, 4, 1, dtype="uint8"), [5, 5], [0.5, 1.0], [1.25, -2.0], **attrs)
        yield op("ScaleAndTranslateGrad", make(1, 4, 7, 2), x, [0.4, 1.5], [0.5, 0.0], **attrs)
    yield op("ScaleAndTranslate", make(1, 2, 2, 1), [3, 3], [0.0, 1.0], [0.0, 0.0])
    yield op("ScaleAndTranslate", make(1, 2, 2, 1), [3, 3], [1.0, 1.0], [0.0, 0.0], kernel_type="sinc")


def colours():
    corners = np.array(list(itertools.product([0, 0.5, 1], repeat=3)), np.float32).reshape(3, 9, 3)
    for x in corners, make(2, 2, 2, 3), make.unit(2, 2, 3, dtype="float16"), make(0, 2, 3), make(3), make(1, 2, 4):
        yield op("RGBToHSV", x)
        yield op("HSVToRGB", x)
        for amount in -0.7, 0.0, 0.25, 2.5:
            if x.dtype == np.float32:
                yield op("AdjustContrastv2", x, amount)
                yield op("AdjustHue", x, amount)
                yield op("AdjustSaturation", x, amount)
    for dtype in "uint8", "float64":
        yield ancient(op("AdjustContrast", make(2, 3, 2, dtype=dtype), 2.0, 0.0, 5.0))


def crops():
    boxes = np.array([[0, 0, 1, 1], [0.9, 0.7, 0.1, 0.2], [-0.3, 0.2, 1.4, 0.6], [0.5, 0.5, 0.5, 0.5]], np.float32)
    owners = [0, 1, 1, 0]
    for size, method in itertools.product([[1, 1], [3, 4], [1, 5]], ["bilinear", "nearest"]):
        x, flow = make(2, 4, 6, 2, dtype=make.pick("float32", "uint8", "float16", "int64")), make(4, *size, 2)
        yield op("CropAndResize", x, boxes, owners, size, method=method, extrapolation_value=-7.0)
        yield op("CropAndResizeGradImage", flow, boxes, owners, [2, 4, 6, 2], method=method, T="float32")
        yield op("CropAndResizeGradBoxes", flow, x, boxes, owners)
    x = make(2, 4, 6, 2)
    yield op("CropAndResize", x, boxes[:0], np.zeros(0, np.int32), [2, 2])
    yield op("CropAndResize", x, boxes, owners, [0, 2])
    yield op("CropAndResize", x, boxes, [0, -1, 0, 0], [2, 2])
    yield op("CropAndResize", x, boxes * np.float32(np.nan), owners, [2, 2])


def transforms():
    matrices = np.array([[0.8, -0.6, -5.2, 0.6, 0.8, 1.3, 0, 0], [3, 0, -9, 0.25, -4, 13, -0.25, 0.125]], np.float32)
    for interpolation, fill_mode in itertools.product(
        ["NEAREST", "BILINEAR"], ["CONSTANT", "NEAREST", "REFLECT", "WRAP"]
    ):
        attrs = {"interpolation": interpolation, "fill_mode": fill_mode}
        yield op("ImageProjectiveTransformV2", make(2, 4, 5, 2), matrices[:1], [4, 5], **attrs)
        for x in make(2, 4, 5, 1), make(2, 1, 3, 1, dtype="uint8"):
            yield op("ImageProjectiveTransformV3", x, matrices, [5, 6], 3.0, **attrs)
    yield op("ImageProjectiveTransformV2", make(3, 2, 2, 1), matrices, [2, 2], interpolation="NEAREST")
    yield op("ImageProjectiveTransformV2", make(2, 2, 2, 1), matrices, [0, 2], interpolation="NEAREST")
