"""Cutting windows out of images: at given offsets, or at random."""

import math

import numpy as np

from graphdef.interp.kernels._common import require, require_rank, scalar, vector, zeros
from graphdef.interp.kernels._layout import require_shape
from graphdef.interp.kernels.random import seeded_generator
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array


@kernel("ExtractGlimpse", "ExtractGlimpseV2")
def extract_glimpse(
    images: Array,
    size: Array,
    offsets: Array,
    *,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
    op: str,
    context: Context,
) -> Array:
    require_rank(images, 4, "the input")
    require_shape(size, [2], "size")
    require_shape(offsets, [len(images), 2], "offsets")
    require(noise in ("", "uniform") or not uniform_noise, "uniform_noise and noise contradict each other")
    require(noise in ("", "uniform", "gaussian", "zero"), "noise must be uniform, gaussian or zero")
    result = zeros((len(images), *size.tolist(), images.shape[3]), images.dtype)
    extent = np.array(images.shape[1:3], np.float32)
    corners = offsets * extent if normalized else offsets
    is_old = op == "ExtractGlimpse"
    if centered:
        corners = (corners / 2 if is_old or normalized else corners) + extent / 2
    if is_old or (centered and normalized):
        corners = corners - size.astype(np.float32) / 2
    for glimpse, image, corner in zip(result, images, corners.astype(np.int64), strict=True):
        start, stop = np.clip([corner, corner + size], 0, image.shape[:2])
        if noise != "zero" and image.size and (stop - start < size).any():
            glimpse[...] = _noise(image, glimpse.shape, noise == "uniform" or uniform_noise, context.random())
        if (start < stop).all():
            glimpse[tuple(map(slice, start - corner, stop - corner))] = image[tuple(map(slice, start, stop))]
    return result


def _noise(image: Array, shape: tuple[int, ...], is_uniform: bool, random: np.random.Generator) -> Array:
    if is_uniform:
        return np.asarray(image.min() + random.random(shape) * np.ptp(image))
    drawn = image.mean(axis=(0, 1)) + random.standard_normal(shape) * image.std(axis=(0, 1))
    return np.asarray(np.clip(drawn, image.min(axis=(0, 1)), image.max(axis=(0, 1))))


@kernel("RandomCrop")
def random_crop(image: Array, size: Array, *, seed: int, seed2: int, context: Context) -> Array:
    require_rank(image, 3, "the image")
    require_shape(size, [2], "size")
    require(((size >= 0) & (size <= image.shape[:2])).all(), "the crop must fit within the image")
    corner = context.random(seed, seed2).integers(image.shape[:2] - size, endpoint=True)
    return image[tuple(map(slice, corner, corner + size))]


@kernel("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", "StatelessSampleDistortedBoundingBox")
def sample_box(
    image_size: Array,
    boxes: Array,
    least_covered: Array | None = None,
    seeds: Array | None = None,
    *,
    aspect_ratio_range: tuple[float, ...],
    area_range: tuple[float, ...],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    min_object_covered: float = 0,
    seed: int = 0,
    seed2: int = 0,
    context: Context,
) -> list[Array]:
    """A crop that covers enough of some box, or the whole image if no attempt gives one."""
    require_shape(image_size, [3], "image_size")
    height, width, _ = vector(image_size, "image_size")
    require(height > 0 and width > 0 and max_attempts > 0, "the image's size and max_attempts must be positive")
    require(len(aspect_ratio_range) == 2 and min(aspect_ratio_range) > 0, "an aspect ratio must be positive")
    require(len(area_range) == 2 and min(area_range) > 0 and max(area_range) <= 1, "an area must lie in (0, 1]")
    wanted = min_object_covered if least_covered is None else scalar(least_covered, "min_object_covered")
    require(wanted >= 0, "min_object_covered must not be negative")
    whole = np.array([0, 0, height, width])
    objects = _pixel_boxes(boxes, height, width) if boxes.size or not use_image_if_no_bounding_boxes else whole[None]
    random = context.random(seed, seed2) if seeds is None else seeded_generator(seeds)
    crop = whole
    for attempt in range(1, max_attempts + 1):
        context.count_iteration(attempt)
        aspect = random.uniform(min(aspect_ratio_range), max(aspect_ratio_range))
        drawn = _random_box(height, width, aspect, area_range, random)
        if drawn is not None and (_covered_shares(drawn, objects) >= wanted).any():
            crop = drawn
            break
    begin, size = np.append(crop[:2], 0), np.append(crop[2:] - crop[:2], -1)
    relative = (crop / np.tile(whole[2:], 2)).astype(np.float32).reshape(1, 1, 4)
    return [begin.astype(image_size.dtype), size.astype(image_size.dtype), relative]


def _pixel_boxes(boxes: Array, height: int, width: int) -> Array:
    require(boxes.size, "there are no boxes, and use_image_if_no_bounding_boxes is not set")
    require(boxes.ndim == 3 and boxes.shape[2] == 4, "bounding_boxes must have shape [batch, boxes, 4]")
    require(((boxes >= 0) & (boxes <= 1)).all(), "the corners of a box must lie between 0 and 1")
    return np.asarray(boxes.reshape(-1, 4) * np.array([height, width] * 2, np.float32), np.int64)


def _random_box(
    height: int, width: int, aspect: float, area_range: tuple[float, ...], random: np.random.Generator
) -> Array | None:
    least, most = (share * height * width for share in area_range)
    tallest = min(round(math.sqrt(most / aspect)), int((width + 0.5 - 1e-7) / aspect), height)
    rows = int(random.integers(min(round(math.sqrt(least / aspect)), tallest), tallest, endpoint=True))
    rows += rows * round(rows * aspect) < least
    rows -= rows * round(rows * aspect) > most
    columns = round(rows * aspect)
    if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    top, left = random.integers([max(height - rows, 1), max(width - columns, 1)])
    return np.array([top, left, top + rows, left + columns])


def _covered_shares(crop: Array, objects: Array) -> Array:
    areas = np.prod(objects[:, 2:] - objects[:, :2], axis=1)
    overlaps = np.maximum(np.minimum(objects[:, 2:], crop[2:]) - np.maximum(objects[:, :2], crop[:2]), 0)
    return np.asarray(overlaps.prod(axis=1)[areas > 0] / areas[areas > 0])
