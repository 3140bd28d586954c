"""Numbers, booleans and enum labels as the text format spells them."""

import math
import re
import struct
from functools import cache
from typing import Any

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import did_you_mean
from graphdef.parser.numbers import INTEGER_RANGES, checked_integer
from graphdef.parser.schema import Field

_INTEGER = re.compile(rb"-?(?:(0[xX][0-9a-fA-F]++)|(0[0-7]++)|0|[1-9][0-9]*+)").fullmatch
_FLOAT = re.compile(
    rb"(-?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:e[+-]?[0-9]++)?)f?|(-?(?:inf|infinity|nan))", re.IGNORECASE
).fullmatch
_BOOLEANS = {b"true": True, b"True": True, b"t": True, b"false": False, b"False": False, b"f": False}
_FLOAT32 = struct.Struct("<f")
_LONGEST_INTEGER = 20  # In decimal digits.


class LiteralError(Exception):
    """A word that is no value of its field."""


def expected(field: Field) -> str:
    """What the field takes, for a message."""
    if field.kind == "enum":
        return f"a {field.type_name} such as {list(field.enum_numbers)[1]}"
    names = {"string": "a quoted string", "bytes": "a quoted string", "bool": "true or false", "message": "'{'"}
    return names.get(field.kind, "a number" if field.kind in ("float", "double") else "an integer")


def parse_literal(field: Field, word: bytes) -> Any:
    kind = field.kind
    if kind == "float" or kind == "double":
        if match := _FLOAT(word):
            value = float(match[1] or match[2])
            return _to_float32(value) if kind == "float" else value
    elif kind == "bool" and word in _BOOLEANS:
        return _BOOLEANS[word]
    elif kind == "enum" and (number := field.enum_numbers.get(word.decode())) is not None:
        return DType(number) if field.is_dtype else number
    elif kind in INTEGER_RANGES and (match := _INTEGER(word)):
        number = _parse_integer(field, match)
        return DType(number) if field.is_dtype else bool(number) if kind == "bool" else number
    shown = word[:60].decode()
    raise LiteralError(f"{field.name!r} takes {expected(field)}, not {shown!r}.{_likely_label(field, shown)}")


def parse_run(field: Field, data: bytes, position: int) -> tuple[list[Any], int]:
    """More numbers of a tensor's typed field, as far as they are plainly spelt, and where they end.

    Some files hold all their weights like this, one to a line.
    """
    values: list[Any] = []
    convert = int if field.kind in INTEGER_RANGES else float
    while field.kind != "bool" and (run := _run_pattern(field.name, convert is int).match(data, position)):
        numbers = list(map(convert, run[0].split()[1::2]))
        span = INTEGER_RANGES.get(field.kind)
        if span and not (min(numbers) in span and max(numbers) in span and (span.start or b"-" not in run[0])):
            break  # `parse_literal` will come to the culprit.
        values += numbers
        position = run.end()
    return values, position


@cache
def _run_pattern(name: str, is_integer: bool) -> re.Pattern[bytes]:
    fraction = b"" if is_integer else rb"(?:\.[0-9]++)?(?:e[+-][0-9]++)?"
    return re.compile(rb"(?:\s++%b: -?(?:0|[1-9][0-9]{0,19}+)%b(?=\s)){2,1000}" % (name.encode(), fraction))


def _parse_integer(field: Field, match: re.Match[bytes]) -> int:
    word, span = match[0], INTEGER_RANGES[field.kind]
    base = 16 if match[1] else 8 if match[2] else 10
    if base != 10 or len(word) <= _LONGEST_INTEGER:
        number = int(word, base)
        if number in span and (span.start or not word.startswith(b"-")):
            return number
    takes = expected(field) if field.kind == "bool" else f"integers from {span.start} to {span.stop - 1}"
    raise LiteralError(f"{field.name!r} takes {takes}, not {word[:60].decode()}.")


def _likely_label(field: Field, word: str) -> str:
    if field.kind != "enum":
        return ""
    # People write the names that they know from Python: float32, DT_FLOAT32.
    known = DType.__members__.get(word.lower().removeprefix("dt_")) if field.is_dtype else None
    return did_you_mean(field.enum_labels[known.value] if known else word.upper(), field.enum_numbers)


def _to_float32(value: float) -> float:
    try:
        return _FLOAT32.unpack(_FLOAT32.pack(value))[0]  # type: ignore[no-any-return]
    except OverflowError:
        return math.copysign(math.inf, value)


def format_literal(field: Field, value: Any) -> str:
    if field.kind == "float":
        return _format_float32(value)
    if field.kind == "double":
        return repr(value)
    if field.kind == "bool":
        return "true" if value else "false"
    number = checked_integer(field, value)
    return field.enum_labels.get(number, str(number)) if field.kind == "enum" else str(number)


def format_array(field: Field, packed: bytes) -> list[str]:
    """Each number of a tensor's typed field."""
    values = np.frombuffer(packed, field.layout).tolist()
    if field.kind == "bool":
        return [format_literal(field, value) for value in values]
    return list(map(_format_float32 if field.kind == "float" else repr, values))


def _format_float32(value: float) -> str:
    """With the fewest digits, from six up, that give the same float32."""
    value = _to_float32(value)
    for spec in (".6g", ".7g", ".8g"):
        rounded = float(format(value, spec))
        if _to_float32(rounded) == value:
            return repr(rounded)
    return repr(float(format(value, ".9g")))
