"""Ops that write values as strings."""

import math
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import is_floating, require, scalar, widened
from graphdef.interp.kernels._text import map_elements, strings
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.limits import check_tensor_bytes

_NEEDS_ESCAPE = re.compile(rb"""[\x00-\x1f\x7f"'\\]""")
_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b'"': rb"\"", b"'": rb"\'", b"\\": rb"\\"}


def _float_printer(flag: str, width: str, conversion: str) -> Callable[[float], bytes]:
    """C's printf, which unlike Python shows the sign of a NaN, and never pads a word with zeros."""
    finite = f"%{flag}{width}{conversion}".encode()
    word = f"%{flag if flag == '-' else ''}{width}s".encode()
    plus = flag.encode() if flag in ("+", " ") else b""

    def show(value: float) -> bytes:
        if math.isfinite(value):
            return finite % value
        return word % ((b"-" if math.copysign(1, value) < 0 else plus) + b"%f" % abs(value))

    return show


@kernel("AsString")
def as_string(x: Array, *, T: DType, precision: int, scientific: bool, shortest: bool, width: int, fill: str) -> Array:
    require(T is not DType.variant, "a variant cannot be written as a string")
    require(fill in ("", " ", "+", "-", "0", "#"), "fill must be empty, or one of ' ', '+', '-', '0' and '#'")
    require(not (scientific and shortest), "scientific and shortest exclude each other")
    check_tensor_bytes(x.size * max(width, precision))
    least = str(width) if width > 0 else ""
    if T.is_floating or T.is_complex:
        style = "g" if shortest else "e" if scientific else "f"
        show = _float_printer(fill, least, f".{precision}{style}" if precision >= 0 else style)
        if T.is_complex:
            return map_elements(lambda value: b"(%s,%s)" % (show(value.real), show(value.imag)), x)
        return map_elements(show, widened(x))
    is_plain = precision < 0 and not scientific and not shortest
    require(is_plain or T is DType.string, f"{T} has no precision, scientific or shortest form")
    if T is DType.bool:
        return map_elements(lambda value: b"true" if value else b"false", x)
    if x.dtype.kind == "u" and fill in ("+", " "):
        fill = ""  # C gives an unsigned number no sign.
    return map_elements(f"%{fill}{least}{'s' if T is DType.string else 'd'}".encode().__mod__, x)


def _quoted(item: bytes) -> bytes:
    return b'"%s"' % _NEEDS_ESCAPE.sub(lambda match: _ESCAPES.get(match[0]) or b"\\%03o" % match[0][0], item)


def _element_printer(dtype: np.dtype[Any]) -> Callable[[Any], bytes]:
    if dtype.kind == "O":
        return _quoted
    if not is_floating(dtype):
        return b"%d".__mod__
    exact = np.float64 if dtype.itemsize == 8 else np.float32
    short, full = (b"%.15g", b"%.17g") if exact is np.float64 else (b"%.6g", b"%.9g")

    def show(value: Any) -> bytes:
        if math.isnan(value):
            return b"-nan" if np.signbit(value) else b"nan"
        text = short % float(value)
        return text if exact(text) == value else full % float(value)

    return show


def _summary(x: Any, edge: int, show: Callable[[Any], bytes], depth: int = 0) -> bytes:
    """Nested brackets, with `edge` items from each end of each axis."""
    if not np.ndim(x):
        return show(x)
    is_cut = 2 * edge < len(x)
    shown = [*x[:edge], *x[len(x) - edge :]] if is_cut else x
    parts = [_summary(item, edge, show, depth + 1) for item in shown]
    gap = b" " if x.ndim == 1 else b"\n" * (x.ndim - 1) + b" " * (depth + 1)
    if is_cut:
        parts.insert(edge, b"..." if edge else gap + b"...")
    return b"[%s]" % gap.join(parts)


@kernel("StringFormat")
def string_format(
    values: list[Array], *, T: tuple[DType, ...], template: bytes, placeholder: bytes, summarize: int
) -> Array:
    for dtype in T:
        require(not dtype.is_complex and dtype not in (DType.variant, DType.resource), f"cannot format a {dtype}")
    require(placeholder, "placeholder must not be empty")
    first, *texts = template.split(placeholder)
    require(len(texts) == len(values), f"the template has {len(texts)} placeholders for {len(values)} inputs")
    most = summarize if summarize >= 0 else sys.maxsize
    summaries = [_summary(x[()], min(most, x.size), _element_printer(x.dtype)) for x in values]
    return strings([first + b"".join(summary + text for summary, text in zip(summaries, texts, strict=True))], ())


@kernel("ShardedFilename")
def sharded_filename(basename: Array, shard: Array, num_shards: Array) -> Array:
    parts = scalar(basename, "basename"), scalar(shard, "shard"), scalar(num_shards, "num_shards")
    return strings([b"%s-%05d-of-%05d" % parts], ())


@kernel("ShardedFilespec")
def sharded_filespec(basename: Array, num_shards: Array) -> Array:
    return strings([b"%s-?????-of-%05d" % (scalar(basename, "basename"), scalar(num_shards, "num_shards"))], ())
