"""Ops that measure, cut and join strings."""

import itertools
import math
import re

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar, vector
from graphdef.interp.kernels._rows import check_splits, sparse_rows, splits_of
from graphdef.interp.kernels._text import from_text, map_elements, strings
from graphdef.interp.kernels.index import check_indices
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes
from graphdef.ir.ops.axes import normalize_axis

# TensorFlow counts characters by the bytes that do not continue one, and does not validate them.
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)


@kernel("StringLength")
def string_length(x: Array, *, unit: str) -> Array:
    if unit == "BYTE":
        return map_elements(len, x, np.int32)
    return map_elements(lambda item: len(item.translate(None, _CONTINUATION_BYTES)), x, np.int32)


@kernel("StringLower", "StringUpper")
def change_case(x: Array, *, op: str, encoding: str) -> Array:
    require(encoding in ("", "utf-8"), "encoding must be 'utf-8', or empty for ASCII")
    is_lower = op == "StringLower"
    if not encoding:
        return map_elements(bytes.lower if is_lower else bytes.upper, x)
    change = str.lower if is_lower else str.upper
    # TensorFlow reads these as C strings, which end at a zero byte.
    return map_elements(lambda item: from_text(change(item.partition(b"\0")[0].decode(errors="replace"))), x)


@kernel("StringStrip")
def string_strip(x: Array) -> Array:
    return map_elements(bytes.strip, x)


def _substring(item: bytes, position: int, length: int, unit: str) -> bytes:
    units = item if unit == "BYTE" else _CHARACTER.findall(item)
    if abs(position) > len(units):
        raise GraphError(f"position {position} is out of range for {item!r:.80}")
    start = position + len(units) if position < 0 else position
    if isinstance(units, bytes):
        return units[start:] if length < 0 else units[start : start + length]
    require(position >= 0 or length >= 0, "with UTF8_CHAR, pos and len cannot both be negative")
    return b"".join(units[start : start + max(length, 0)])


@kernel("Substr")
def substr(x: Array, positions: Array, lengths: Array, *, unit: str) -> Array:
    require(positions.shape == lengths.shape, "pos and len must have the same shape")
    try:
        operands = np.broadcast(x, positions, lengths)
    except ValueError:
        raise GraphError("the shapes of the input and pos do not broadcast") from None
    shape = checked_shape(operands.shape, x.dtype)
    return strings((_substring(item, int(start), int(length), unit) for item, start, length in operands), shape)


def _joined(rows: list[list[bytes]], separator: bytes, shape: tuple[int, ...]) -> Array:
    # Tiling repeats a string for the price of a pointer, so the result can be far larger than the input.
    check_tensor_bytes(sum(sum(map(len, row)) + len(separator) * len(row) for row in rows))
    return strings(map(separator.join, rows), shape)


@kernel("StringJoin")
def string_join(parts: list[Array], *, separator: bytes) -> Array:
    shapes = {part.shape for part in parts} - {()}
    require(len(shapes) <= 1, "the inputs must be scalars or have the same shape")
    shape = shapes.pop() if shapes else ()
    table = np.empty((*shape, len(parts)), object)
    for column, part in enumerate(parts):
        table[..., column] = part
    return _joined(table.reshape(math.prod(shape), len(parts)).tolist(), separator, shape)


@kernel("ReduceJoin")
def reduce_join(x: Array, reduction_indices: Array, *, keep_dims: bool, separator: bytes) -> Array:
    """The axis that is listed first varies fastest."""
    axes = [normalize_axis(axis, x.ndim) for axis in reduction_indices.ravel().tolist()]
    require(len(set(axes)) == len(axes), "an axis is given twice")
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    sizes = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keep_dims or axis in kept]
    shape = checked_shape(sizes, x.dtype)
    rows = x.transpose([*kept, *axes[::-1]]).reshape(math.prod(shape), math.prod(x.shape[axis] for axis in axes))
    return _joined(rows.tolist(), separator, shape)


@kernel("UnsortedSegmentJoin")
def unsorted_segment_join(x: Array, segment_ids: Array, num_segments: Array, *, separator: bytes) -> Array:
    require(x.shape[: segment_ids.ndim] == segment_ids.shape, "the input's shape must start with that of segment_ids")
    shape = checked_shape((scalar(num_segments, "num_segments"), *x.shape[segment_ids.ndim :]), x.dtype)
    check_indices(segment_ids, shape[0], "segment")
    width = math.prod(shape[1:])
    targets = segment_ids.reshape(-1, 1).astype(np.int64) * width + np.arange(width)
    groups: list[list[bytes]] = [[] for _ in range(math.prod(shape))]
    for target, item in zip(targets.ravel().tolist(), x.ravel().tolist(), strict=True):
        if item or groups[target]:  # TensorFlow writes no separator while the result is empty.
            groups[target].append(item)
    return _joined(groups, separator, shape)


def _as_sparse(rows: list[list[bytes]]) -> list[Array]:
    return sparse_rows(list(map(len, rows)), strings(itertools.chain.from_iterable(rows)))


def _single_bytes(item: bytes) -> list[bytes]:
    return [item[index : index + 1] for index in range(len(item))]


@kernel("StringSplit")
def string_split(x: Array, delimiter: Array, *, skip_empty: bool) -> list[Array]:
    """Each byte of the delimiter is a delimiter. With none, each byte of the input is a token."""
    items, delimiters = vector(x, "the input"), scalar(delimiter, "delimiter")
    if not delimiters:
        return _as_sparse(list(map(_single_bytes, items)))
    first = delimiters[:1]
    table = bytes.maketrans(delimiters, first * len(delimiters))
    rows: list[list[bytes]] = [item.translate(table).split(first) if item else [] for item in items]
    return _as_sparse([list(filter(None, row)) for row in rows] if skip_empty else rows)


@kernel("StringSplitV2")
def string_split_v2(x: Array, sep: Array, *, maxsplit: int) -> list[Array]:
    items, separator = vector(x, "the input"), scalar(sep, "sep")
    if maxsplit == 0:
        return _as_sparse([[item] for item in items])
    rows = [item.split(separator or None, maxsplit) for item in items]
    if not separator:
        # What follows the last permitted split is a token even if it is empty.
        rows = [[*row, b""] if len(row) == maxsplit else row for row in rows]
    return _as_sparse(rows)


@kernel("StringNGrams")
def string_ngrams(
    data: Array,
    splits: Array,
    *,
    separator: bytes,
    ngram_widths: tuple[int, ...],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Array]:
    """A negative `pad_width` pads as far as leaves a token in each n-gram."""
    require(all(width > 0 for width in ngram_widths), "ngram_widths must be positive")
    tokens = vector(data, "data")
    if not tokens:
        return [strings([]), np.zeros_like(splits)]
    check_splits(splits, len(tokens))
    widest = max(map(len, [*tokens, left_pad, right_pad])) + len(separator) + 1

    def ngrams(row: list[bytes], width: int) -> list[bytes]:
        margin = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        count = len(row) + 2 * margin - width + 1
        if count <= 0:
            return []
        if margin:
            check_tensor_bytes(len(splits) * margin * width * widest)
        padded = [left_pad] * margin + row + [right_pad] * margin
        return [separator.join(padded[start : start + width]) for start in range(count)]

    rows = []
    for start, stop in itertools.pairwise(splits.tolist()):
        row = tokens[start:stop]
        found = [ngram for width in ngram_widths for ngram in ngrams(row, width)]
        if preserve_short_sequences and row and not found:
            require(pad_width >= 0, "pad_width must not be negative when a short sequence is preserved")
            found = ngrams(row, len(row) + 2 * pad_width)
        rows.append(found)
    return [strings(itertools.chain.from_iterable(rows)), splits_of(list(map(len, rows)), splits.dtype)]
