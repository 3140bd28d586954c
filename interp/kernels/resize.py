"""Resizing batches of images, and the gradients of that."""

from collections.abc import Sequence

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, zeros
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.kernels._sampling import Grid, Samples, along, filtered
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("ResizeNearestNeighbor")
def resize_nearest(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    rows, columns = grids_for(images, size, align_corners, half_pixel_centers)
    return images.take(columns.nearest(), axis=2).take(rows.nearest(), axis=1)


@kernel("ResizeBilinear")
def resize_bilinear(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    return interpolate(images.astype(np.float32, copy=False), size, align_corners, half_pixel_centers)


def interpolate(images: Array, size: Array, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Bilinear resizing in the images' own floating-point type."""
    rows, columns = grids_for(images, size, align_corners, half_pixel_centers)
    result = images
    if (rows.count, columns.count) == images.shape[1:3]:
        return result
    for axis, grid in (2, columns), (1, rows):
        lower, upper, fraction = grid.neighbours()
        checked_shape((*result.shape[:axis], grid.count, *result.shape[axis + 1 :]), result.dtype)
        start = result.take(lower, axis)
        result = result.take(upper, axis)
        result -= start
        result *= along(fraction, axis)
        result += start
    return result


@kernel("ResizeBicubic")
def resize_bicubic(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    return _resample(images, [grid.cubic() for grid in grids_for(images, size, align_corners, half_pixel_centers)])


@kernel("ResizeArea")
def resize_area(images: Array, size: Array, *, align_corners: bool) -> Array:
    return _resample(images, [grid.area() for grid in grids_for(images, size, align_corners, False)])


@kernel("ScaleAndTranslate")
def scale_and_translate(
    images: Array, size: Array, scale: Array, translation: Array, *, kernel_type: str, antialias: bool
) -> Array:
    return _resample(
        images, _filters(grids_for(images, size, False, False), scale, translation, kernel_type, antialias)
    )


@kernel("ResizeNearestNeighborGrad")
def resize_nearest_gradient(gradient: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    require_rank(gradient, 4, "the gradient")
    require_shape(size, [2], "size")
    wide = working_copy(gradient)
    result = zeros((len(gradient), *size.tolist(), gradient.shape[3]), wide.dtype)
    rows, columns = _grids_between(result, gradient, align_corners, half_pixel_centers)
    np.add.at(result, np.ix_(np.arange(len(result)), rows.nearest(), columns.nearest()), wide)
    return result.astype(gradient.dtype, copy=False)


@kernel("ResizeBilinearGrad", "ResizeBicubicGrad")
def resize_gradient(gradient: Array, images: Array, *, op: str, align_corners: bool, half_pixel_centers: bool) -> Array:
    grids = _grids_between(images, gradient, align_corners, half_pixel_centers)
    samples = [grid.linear() if op == "ResizeBilinearGrad" else grid.cubic() for grid in grids]
    return _resample_transposed(gradient, images, samples)


@kernel("ScaleAndTranslateGrad")
def scale_and_translate_gradient(
    gradient: Array, images: Array, scale: Array, translation: Array, *, kernel_type: str, antialias: bool
) -> Array:
    grids = _grids_between(images, gradient, False, False)
    return _resample_transposed(gradient, images, _filters(grids, scale, translation, kernel_type, antialias))


def grids_for(images: Array, size: Array, align_corners: bool, half_pixel_centers: bool) -> list[Grid]:
    require_rank(images, 4, "the images")
    require_shape(size, [2], "size")
    require(images.shape[3], "the images must have at least one channel")
    # An empty batch must not hide a size at which the grids themselves would be too large.
    _, *counts, _ = checked_shape((max(len(images), 1), *size.tolist(), images.shape[3]), np.dtype(np.float32))
    return [Grid(*pair, align_corners, half_pixel_centers) for pair in zip(images.shape[1:3], counts, strict=True)]


def _grids_between(images: Array, resized: Array, align_corners: bool, half_pixel_centers: bool) -> list[Grid]:
    require_rank(images, 4, "the original images")
    require_rank(resized, 4, "the gradient")
    return [Grid(images.shape[axis], resized.shape[axis], align_corners, half_pixel_centers) for axis in (1, 2)]


def _filters(
    grids: Sequence[Grid], scale: Array, translation: Array, kernel_type: str, antialias: bool
) -> list[Samples]:
    require_shape(scale, [2], "the scale")
    require_shape(translation, [2], "the translation")
    return [
        filtered(grid.size, grid.count, factor, shift, kernel_type, antialias)
        for grid, factor, shift in zip(grids, scale, translation, strict=True)
    ]


def _resample(images: Array, samples: Sequence[Samples]) -> Array:
    rows, columns = samples
    return columns.apply(rows.apply(images.astype(np.float32, copy=False), axis=1), axis=2)


def _resample_transposed(gradient: Array, images: Array, samples: Sequence[Samples]) -> Array:
    require_shape(gradient, (len(images), *gradient.shape[1:3], images.shape[3]), "the gradient")
    rows, columns = samples
    return rows.apply_transposed(columns.apply_transposed(gradient, axis=2), axis=1).astype(images.dtype, copy=False)
