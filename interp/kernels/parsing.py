"""Ops that read numbers and fields out of strings."""

import base64
import math
import re
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar
from graphdef.interp.kernels._text import map_elements
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError

_INTEGER = re.compile(rb"([+-]?)0*([0-9]{1,20})")
_DECIMAL = re.compile(rb"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan(?:\(\w*\))?)", re.IGNORECASE)
_HEXADECIMAL = re.compile(rb"[+-]?0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)(?:p[+-]?[0-9]+)?", re.IGNORECASE)
_BASE64 = re.compile(rb"(?:[-\w]{4})*(?:[-\w]{2}(?:==)?|[-\w]{3}=?)?")
_QUOTED_FIELD = re.compile(rb'"((?:[^"]|"")*)"')


def _parse_number(item: bytes, dtype: np.dtype[Any]) -> float:
    text = item.strip()
    if dtype.kind in "iu":
        match, bounds = _INTEGER.fullmatch(text), np.iinfo(dtype)
        if match and (bounds.min or match[1] != b"-") and bounds.min <= int(match[1] + match[2]) <= bounds.max:
            return int(match[1] + match[2])
    elif _DECIMAL.fullmatch(text):
        return float(text.partition(b"(")[0])
    elif _HEXADECIMAL.fullmatch(text):
        try:
            return float.fromhex(text.decode())
        except OverflowError:
            return -math.inf if text.startswith(b"-") else math.inf
    raise GraphError(f"{item!r:.80} is not a number of type {dtype}")


@kernel("StringToNumber")
def string_to_number(x: Array, *, out_type: DType) -> Array:
    dtype = out_type.numpy
    return map_elements(lambda item: _parse_number(item, dtype), x, dtype)


@kernel("EncodeBase64")
def encode_base64(x: Array, *, pad: bool) -> Array:
    return map_elements(lambda item: base64.urlsafe_b64encode(item).rstrip(b"" if pad else b"="), x)


def _decode_base64(item: bytes) -> bytes:
    if not _BASE64.fullmatch(item):
        raise GraphError(f"{item!r:.80} is not web-safe base64")
    return base64.urlsafe_b64decode(item + b"=" * (-len(item) % 4))


@kernel("DecodeBase64")
def decode_base64(x: Array) -> Array:
    return map_elements(_decode_base64, x)


def _from_bytes(x: Array, length: int, dtype: np.dtype[Any], little_endian: bool) -> Array:
    """Numbers from the first `length` bytes of each string, padded with zeros."""
    require(not length % dtype.itemsize, f"{length} bytes are not a whole number of {dtype} values")
    shape = checked_shape((*x.shape, length // dtype.itemsize), dtype)
    data = np.frombuffer(b"".join(item[:length].ljust(length, b"\0") for item in x.ravel().tolist()), np.uint8)
    if not little_endian:
        part_size = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
        data = data.reshape(-1, part_size)[:, ::-1].flatten()
    return (data != 0 if dtype.kind == "b" else data.view(dtype)).reshape(shape)


@kernel("DecodeRaw")
def decode_raw(x: Array, *, out_type: DType, little_endian: bool) -> Array:
    lengths = set(map(len, x.ravel().tolist()))
    require(len(lengths) <= 1, "the strings must all have one length")
    return _from_bytes(x, max(lengths, default=0), out_type.numpy, little_endian)


@kernel("DecodePaddedRaw")
def decode_padded_raw(x: Array, fixed_length: Array, *, out_type: DType, little_endian: bool) -> Array:
    length = scalar(fixed_length, "fixed_length")
    require(length > 0, "fixed_length must be positive")
    return _from_bytes(x, length, out_type.numpy, little_endian)


def _csv_fields(record: bytes, delimiter: bytes, has_quotes: bool, most: float) -> list[bytes]:
    """Stricter than the `csv` module, as TensorFlow is: a quote inside a bare field is an error."""
    fields: list[bytes] = []
    position = 0
    while position < len(record) and len(fields) < most:
        if record[position] in b"\r\n":
            position += 1
            continue
        quoted = _QUOTED_FIELD.match(record, position) if has_quotes else None
        end = record.find(delimiter, quoted.end() if quoted else position)
        end = len(record) if end < 0 else end
        if quoted:
            require(end == quoted.end(), "a quote inside a quoted field must be doubled")
            fields.append(quoted[1].replace(b'""', b'"'))
        else:
            fields.append(record[position:end])
            has_stray = re.search(rb'["\r\n]' if has_quotes else rb"[\r\n]", fields[-1])
            require(not has_stray, "a field that is not in quotes holds a quote or a line break")
        position = end + 1
    return [*fields, b""] if record.endswith(delimiter) and len(fields) < most else fields


def _csv_value(field: bytes, default: Array, na_value: bytes, column: int) -> Any:
    if field not in (b"", na_value):
        return field if default.dtype.kind == "O" else _parse_number(field, default.dtype)
    require(default.size, f"field {column} is missing from a record, and has no default")
    return default.item()


@kernel("DecodeCSV")
def decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    field_delim: bytes,
    use_quote_delim: bool,
    na_value: bytes,
    select_cols: tuple[int, ...],
) -> list[Array]:
    require(len(field_delim) == 1, "field_delim must be one byte")
    require(all(item.ndim <= 1 and item.size <= 1 for item in defaults), "a default must hold at most one value")
    columns = list(select_cols or range(len(defaults)))
    require(len(columns) == len(defaults), "select_cols must name one column for each default")
    require(columns == sorted(set(columns)) and columns[0] >= 0, "select_cols must rise, and not be negative")
    count = columns[-1] + 1
    most = count if select_cols else math.inf
    rows = [_csv_fields(record, field_delim, use_quote_delim, most) for record in records.ravel().tolist()]
    require(all(len(row) == count for row in rows), f"each record must have {count} fields")
    results = []
    for column, default in zip(columns, defaults, strict=True):
        values = [_csv_value(row[column], default, na_value, column) for row in rows]
        results.append(np.array(values, default.dtype).reshape(records.shape))
    return results
