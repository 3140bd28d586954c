"""Sampling images at computed places: crops of boxes, and projective transforms."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, zeros
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.kernels._rounding import round_half_away
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError

_FLOAT32 = np.dtype(np.float32)


@kernel("CropAndResize")
def crop_and_resize(
    images: Array, boxes: Array, owners: Array, size: Array, *, method: str, extrapolation_value: float
) -> Array:
    require_shape(size, [2], "crop_size")
    require(np.isfinite(boxes).all(), "the boxes must be finite")
    crops = _Crops.of(images.shape, boxes, owners, size.tolist())
    if method == "nearest":
        values = images[crops.nearest()].astype(np.float32)
    else:
        top_left, top_right, bottom_left, bottom_right = crops.corner_values(images)
        down, across = crops.fractions()
        top = top_left + (top_right - top_left) * across
        bottom = bottom_left + (bottom_right - bottom_left) * across
        values = top + (bottom - top) * down
    return np.where(crops.inside, values, extrapolation_value)


@kernel("CropAndResizeGradImage")
def crop_and_resize_image_gradient(
    gradient: Array, boxes: Array, owners: Array, image_size: Array, *, T: DType, method: str
) -> Array:
    require_rank(gradient, 4, "the gradient")
    require_shape(image_size, [4], "image_size")
    result = zeros(image_size.tolist(), np.promote_types(T.numpy, np.float32))
    crops = _Crops.of(result.shape, boxes, owners, gradient.shape[1:3])
    flow = crops.masked(gradient, result.shape[3])
    if method == "nearest":
        np.add.at(result, crops.nearest(), flow)
    else:
        down, across = crops.fractions()
        weights = [row * column for row in (1 - down, down) for column in (1 - across, across)]
        for corner, weight in zip(crops.corners(), weights, strict=True):
            np.add.at(result, corner, flow * weight)
    return result.astype(T.numpy, copy=False)


@kernel("CropAndResizeGradBoxes")
def crop_and_resize_box_gradient(gradient: Array, images: Array, boxes: Array, owners: Array) -> Array:
    require_rank(gradient, 4, "the gradient")
    crops = _Crops.of(images.shape, boxes, owners, gradient.shape[1:3], divide_first=True)
    flow = np.ascontiguousarray(crops.masked(gradient, images.shape[3]))
    top_left, top_right, bottom_left, bottom_right = crops.corner_values(images)
    down, across = crops.fractions()
    by_row = flow * ((1 - across) * (bottom_left - top_left) + across * (bottom_right - top_right))
    by_column = flow * ((1 - down) * (top_right - top_left) + down * (bottom_right - bottom_left))
    y1, y2 = _edge_gradients(by_row.sum(axis=(2, 3)), images.shape[1])
    x1, x2 = _edge_gradients(by_column.sum(axis=(1, 3)), images.shape[2])
    return np.stack([y1, x1, y2, x2], axis=1)


def _edge_gradients(by_place: Array, size: int) -> tuple[Array, Array]:
    count = by_place.shape[1]
    nearness = np.linspace(0, 1, count, dtype=np.float32) if count > 1 else np.float32(0.5)
    return (by_place * (1 - nearness)).sum(axis=1) * (size - 1), (by_place * nearness).sum(axis=1) * (size - 1)


@attrs.frozen(eq=False)
class _Crops:
    """Where each pixel of each crop lies. The arrays broadcast to [box, row, column]; `inside` has a fourth axis."""

    owners: Array
    rows: Array
    columns: Array
    inside: Array

    @classmethod
    def of(
        cls, shape: tuple[int, ...], boxes: Array, owners: Array, size: Sequence[int], *, divide_first: bool = False
    ) -> "_Crops":
        require(len(shape) == 4 and shape[1] and shape[2], "the images must have rank 4, a height and a width")
        require(min(size) > 0, "the crops must have a positive height and width")
        if boxes.size == owners.size == 0:
            boxes, owners = boxes.reshape(0, 4), owners.reshape(0)
        require_rank(owners, 1, "box_ind")
        require_shape(boxes, (len(owners), 4), "the boxes")
        require(((owners >= 0) & (owners < shape[0])).all(), f"box_ind must be in [0, {shape[0]})")
        checked_shape((max(len(boxes), 1), *size, max(shape[3], 1)), _FLOAT32)
        rows, rows_inside = _crop_places(boxes[:, 0:1], boxes[:, 2:3], shape[1], size[0], divide_first)
        columns, columns_inside = _crop_places(boxes[:, 1:2], boxes[:, 3:4], shape[2], size[1], divide_first)
        inside = rows_inside[:, :, None, None] & columns_inside[:, None, :, None]
        return cls(owners[:, None, None], rows[:, :, None], columns[:, None, :], inside)

    def nearest(self) -> tuple[Array, Array, Array]:
        return self.owners, round_half_away(self.rows).astype(np.intp), round_half_away(self.columns).astype(np.intp)

    def corners(self) -> Iterator[tuple[Array, Array, Array]]:
        for rows in np.floor(self.rows), np.ceil(self.rows):
            for columns in np.floor(self.columns), np.ceil(self.columns):
                yield self.owners, rows.astype(np.intp), columns.astype(np.intp)

    def corner_values(self, images: Array) -> list[Array]:
        return [images[corner].astype(np.float32, copy=False) for corner in self.corners()]

    def fractions(self) -> tuple[Array, Array]:
        return (self.rows % 1)[..., None], (self.columns % 1)[..., None]

    def masked(self, gradient: Array, channels: int) -> Array:
        require_shape(gradient, (*self.inside.shape[:3], channels), "the gradient")
        return np.where(self.inside, gradient, 0)


def _crop_places(start: Array, stop: Array, size: int, count: int, divide_first: bool) -> tuple[Array, Array]:
    """Evenly spaced places in each box, with 0 for those outside the image; and which are inside."""
    if count > 1:
        # TensorFlow's kernels differ in this, and the last bit decides on which side of a pixel a place lies.
        step = (
            (stop - start) * ((size - 1) / (count - 1)) if divide_first else (stop - start) * (size - 1) / (count - 1)
        )
        places = start * (size - 1) + np.arange(count, dtype=np.float32) * step
    else:
        places = 0.5 * (start + stop) * (size - 1)
    inside = (places >= 0) & (places <= size - 1)
    return np.where(inside, places, 0), inside


@kernel("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform(
    images: Array,
    transforms: Array,
    size: Array,
    fill_value: Array | None = None,
    *,
    interpolation: str,
    fill_mode: str,
) -> Array:
    require_rank(images, 4, "the images")
    require(transforms.shape in ((1, 8), (len(images), 8)), "there must be 8 numbers for all images, or for each")
    require(size.shape == (2,) and size.min() > 0, "output_shape must be a positive height and width")
    require(fill_value is None or fill_value.ndim == 0, "fill_value must have rank 0")
    require(interpolation in ("NEAREST", "BILINEAR"), "interpolation must be NEAREST or BILINEAR")
    _, height, width, _ = checked_shape((max(len(images), 1), *size.tolist(), max(images.shape[3], 1)), _FLOAT32)
    fill = (np.zeros(()) if fill_value is None else fill_value).astype(images.dtype)
    if images.size == 0:
        return np.full((len(images), height, width, images.shape[3]), fill)
    a, b, c, d, e, f, g, h = transforms.T[:, :, None, None]
    y, x = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    depth = g * x + h * y + 1
    rows = _fold_into((d * x + e * y + f) / depth, images.shape[1], fill_mode)
    columns = _fold_into((a * x + b * y + c) / depth, images.shape[2], fill_mode)
    if interpolation == "NEAREST":
        values = _read(images, round_half_away(rows), round_half_away(columns), fill)
    else:
        values = _read_between(images, rows, columns, fill)
    return np.where(depth[..., None] == 0, fill, values)


def _fold_into(places: Array, size: int, fill_mode: str) -> Any:
    if fill_mode == "CONSTANT":
        return places
    outside = [places < 0, places > size - 1]
    if fill_mode == "REFLECT":
        turned = np.fmod(places, 2 * size)
        below = np.where(turned < -size, turned + 2 * size, -turned - 1)
        places = np.select(outside, [below, np.where(turned >= size, 2 * size - turned - 1, turned)], places)
    elif fill_mode == "WRAP":
        # TensorFlow counts the turns in steps of size - 1, but takes off whole sizes.
        turns = np.trunc(places / max(size - 1, 1))
        places = np.select(outside, [places + size * (1 - turns), places - size * turns], places)
    elif fill_mode != "NEAREST":
        raise GraphError("fill_mode must be CONSTANT, NEAREST, REFLECT or WRAP")
    return np.clip(places, 0, size - 1)


def _read(images: Array, rows: Array, columns: Array, fill: Array) -> Array:
    inside = (rows >= 0) & (rows < images.shape[1]) & (columns >= 0) & (columns < images.shape[2])
    indices = [np.where(inside, places, 0).astype(np.intp) for places in (rows, columns)]
    return np.where(inside[..., None], images[np.arange(len(images))[:, None, None], *indices], fill)


def _read_between(images: Array, rows: Array, columns: Array, fill: Array) -> Any:
    top, left = np.floor(rows), np.floor(columns)

    def along_row(row: Array) -> Any:
        first, second = (_read(images, row, column, fill).astype(np.float32) for column in (left, left + 1))
        return (left + 1 - columns)[..., None] * first + (columns - left)[..., None] * second

    mixed = (top + 1 - rows)[..., None] * along_row(top) + (rows - top)[..., None] * along_row(top + 1)
    return mixed.astype(images.dtype)
