"""Ops that read numbers and fields out of strings."""

import itertools

import numpy as np
from cases._arrays import f32, i32, i64, text
from recording import op

from graphdef.ir import DType

NUMERALS = ["0", "-0", "+7", "007", "1.5", ".5", "5.", ".", "1e3", "1E-2", "1e", "1e400", "-1e-400", "inf", "-Infinity"]
NUMERALS += ["NaN", "nan(1)", "0x1F", "-0x1.8p1", "0x", "1_000", "1,5", "--1", "+-1", "1f", "٣"]
NUMERALS += [str(number) for number in (2**31 - 1, 2**31, -(2**31), 2**32, -1, 2**63, 2**64)]
NUMERALS += ["", " ", " 12\t\n", "1 2", "- 1", "1\0", "0" * 40 + "1", "0." + "3" * 40]
RECORDS = ["1,2.5,a", ",,", " 1 , 2 , b ", '"1","2","a,""b"""', '1,2,a"b', '1,2,"a"b', '1,2,"a', "1,2", "1,2,a,", ""]
RECORDS += ["\r\n1,\n2,a", "1,2,a,\n"]
RECORDS += ["x,2,a", "1,2,a\n", '1,2,"a\nb"', "NA,NA,NA", '"","",""', '1,2,"', '1,2,"a""', '1,2,a,"b"c']


def cases():
    for numeral, dtype in itertools.product(NUMERALS, ("float32", "float64", "int32", "int64", "uint32", "uint64")):
        yield op("StringToNumber", text(numeral), out_type=DType.of(dtype))
    for pad in (False, True):
        yield op("EncodeBase64", text([["", "a"], ["ab", b"\xfb\xff\xfe"]]), pad=pad)
    for code in ["", "YQ", "YQ==", "YQ=", "YWI", "YWI=", "-__-", "+//+", "Y", "YQ==YQ==", "YR", "YW I", "===="]:
        yield op("DecodeBase64", text([code]))
    yield from raw_bytes()
    yield from records()


def raw_bytes():
    data = text([bytes(range(1, 17)), bytes(range(48, 64))])
    dtypes = ("uint8", "int16", "uint16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64")
    for dtype, little_endian in itertools.product(map(DType.of, dtypes), (True, False)):
        yield op("DecodeRaw", data, out_type=dtype, little_endian=little_endian)
        yield op("DecodePaddedRaw", text(["abc", "0123456789"]), i32(8), out_type=dtype, little_endian=little_endian)
    yield op("DecodeRaw", text(b"\0\1"), out_type=DType.bool)
    for items in ([], ["", ""], ["ab", "abcd"], ["abc"], "abcd"):
        yield op("DecodeRaw", text(items), out_type=DType.int16)
        for length in (0, 3, 4):
            yield op("DecodePaddedRaw", text(items), i32(length), out_type=DType.int16)


def records():
    defaults = [i32([9]), f32(8), text(["z"])]
    for record in RECORDS:
        yield op("DecodeCSV", text(record), defaults, na_value="NA")
        yield op("DecodeCSV", text([record]), defaults, use_quote_delim=False)
        yield op("DecodeCSV", text([record]), [i64([]), text([])], select_cols=[0, 2])
    yield op("DecodeCSV", text([["1;2"], ["3;"]]), [np.float64([]), i64([4])], field_delim=";")
    yield op("DecodeCSV", text([]), defaults)
    for options in [{"field_delim": ";;"}, {"select_cols": [1, 0]}, {"select_cols": [0]}, {"select_cols": [-1, 0]}]:
        yield op("DecodeCSV", text("1,2"), defaults[:2], **options)
    yield op("DecodeCSV", text("1"), [i32([1, 2])])
