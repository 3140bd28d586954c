"""Ops that measure, cut, join and write strings."""

import itertools

import numpy as np
from cases._arrays import DTYPES, f32, i32, i64, sample, text
from recording import op

from graphdef.ir import DType

WORDS = text(["", " a  B\t", "Straße ΟΔΟΣ İ", "a,b,,c,", ",", "x\0Y", b"\xffa\x80B\xe2\x82", "\v\f😀\r\n", "  "])
FLOATS = [0, -0.0, 1.5, -2.5, 0.1, 1e-7, 123456789, 1e30, np.inf, -np.inf, np.nan, -np.nan]


def cases():
    for x in (WORDS, text("É x "), text([]).reshape(0, 2)):
        yield op("StringStrip", x)
        for unit in ("BYTE", "UTF8_CHAR"):
            yield op("StringLength", x, unit=unit)
        for name, encoding in itertools.product(("StringLower", "StringUpper"), ("", "utf-8", "latin-1")):
            yield op(name, x, encoding=encoding)
    yield op("ShardedFilename", text("model"), i32(3), i32(123456))
    yield op("ShardedFilespec", text("model"), i32(12))
    for family in (substrings, joins, splits, ngrams, numbers, templates):
        yield from family()


def substrings():
    for unit in ("BYTE", "UTF8_CHAR"):
        for position, length in itertools.product((-9, -4, -1, 0, 2, 4, 5, 9), (-1, 0, 2, 99)):
            yield op("Substr", text("aé😀z"), i64(position), i64(length), unit=unit)
        yield op("Substr", WORDS, i32(0), i32(2), unit=unit)
        yield op("Substr", text(b"\x80\x80a\x80"), i32(-2), i32(1), unit=unit)
        yield op("Substr", text([["abc"], ["déf"]]), i32([0, -1]), i32([2, 5]), unit=unit)
        yield op("Substr", text(["abc", "d"]), i32([0, 1, 2]), i32([1, 1, 1]), unit=unit)
        yield op("Substr", text(["abc", "d"]), i32([0, 1]), i32(1), unit=unit)


def joins():
    for shapes in [[()], [(), (2,), (2,)], [(2,), (1,)], [(0,), ()]]:
        yield op("StringJoin", [sample(shape, "string") for shape in shapes], separator=b"\xff")
    for shape, axes in itertools.product([(), (2, 0), (2, 3, 2)], [[], 0, [-1], [0, 1], [1, 0], [2, 0], [0, 0], [3]]):
        for keep_dims in (False, True):
            yield op("ReduceJoin", sample(shape, "string"), i32(axes), keep_dims=keep_dims, separator="-")
    for ids, count in itertools.product([[2, 0, 2], [[0, 1], [1, 1], [0, 0]], [0, -1, 0], [0]], (0, 2, 4, -1)):
        yield op("UnsortedSegmentJoin", sample((3, 2), "string"), i64(ids), i32(count), separator="-")
    yield op("UnsortedSegmentJoin", text(["", "a", "", "b"]), i32([0, 0, 0, 0]), i32(1), separator="-")


def splits():
    for x, separator in itertools.product((WORDS, text([]), text("a")), ("", ",", " ,", ",,", "ß")):
        for skip_empty in (False, True):
            yield op("StringSplit", x, text(separator), skip_empty=skip_empty)
        for maxsplit in (-1, 0, 1, 2):
            yield op("StringSplitV2", x, text(separator), maxsplit=maxsplit)


def ngrams():
    words = text(list("abcdef"))
    marks = {"separator": "|", "left_pad": "<", "right_pad": ">"}
    for widths, pad_width, preserve in itertools.product([[1], [2, 3], [5], [], [0]], (0, 1, 3, -1), (False, True)):
        options = {"ngram_widths": widths, "pad_width": pad_width, "preserve_short_sequences": preserve}
        yield op("StringNGrams", words, i64([0, 1, 1, 6]), **marks, **options)
    options = {"ngram_widths": [2], "pad_width": 1, "preserve_short_sequences": False}
    for x, row_splits in [(words, [1, 6]), (words, [0, 5]), (words, [0, 4, 3, 6]), (words[:0], [0, 0])]:
        yield op("StringNGrams", x, i32(row_splits), **marks, **options)


def numbers():
    styles = [{}, {"precision": 0}, {"precision": 3, "scientific": True}, {"shortest": True}, {"width": 9}]
    styles += [{"width": 12, "fill": fill} for fill in ("0", " ", "+", "-", "#", "x", "00")]
    styles += [{"fill": "+"}, {"fill": "0", "width": 0}, {"scientific": True, "shortest": True}]
    inputs = [f32(FLOATS), np.float64(FLOATS), i64([0, -7, 2**63 - 1]), np.uint64([3, 2**64 - 1]), np.int8(-128)]
    for x, style in itertools.product([*inputs, *(sample((2,), dtype) for dtype in DTYPES[1:])], styles):
        yield op("AsString", x, **style)


def templates():
    for dtype in ("float32", "int64", "uint8", "bool", "string"):
        yield op("StringFormat", [sample((), dtype), sample((2, 2), dtype)], template="a %s b %s")
    for dtype in ("float32", "float64", "float16", "bfloat16"):
        yield op(
            "StringFormat", [np.float64([*FLOATS[:6], *FLOATS[8:], 1 / 3]).astype(DType.of(dtype).numpy)], summarize=-1
        )
    yield op("StringFormat", [text([*WORDS, "\"'\\"])], summarize=-1)
    for shape, summarize in itertools.product([(0,), (2, 0), (7,), (3, 1, 3)], (-1, 0, 1, 3)):
        yield op("StringFormat", [sample(shape, "int32")], summarize=summarize)
    for template in ("{}{}", "", "{}"):
        yield op("StringFormat", [i32(1)], template=template, placeholder="{}")
