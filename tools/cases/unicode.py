"""Ops that convert between strings and code points."""

import itertools

from cases._arrays import i32, i64, text
from recording import op

from graphdef.ir import DType

VALID = ["", "aé漢😀", "\0\t\x1f\x7f", "\ufffd\ufeff\uffff"]
MALFORMED = [b"a\xffb", b"\xe2\x82", b"\xe2\x82a", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xd8\0\0a"]
ERRORS = ("strict", "replace", "ignore")
OUTPUTS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")


def cases():
    for items, errors, controls in itertools.product((VALID, MALFORMED), ERRORS, (False, True)):
        options = {"input_encoding": "UTF-8", "errors": errors, "replace_control_characters": controls}
        yield op("UnicodeDecodeWithOffsets", text(items), **options)
        yield op("UnicodeTranscode", text(items), output_encoding="UTF-16-BE", replacement_char=0x1F600, **options)
    for encoding in ("utf8", "UTF-16-BE", "UTF-16LE", "UTF-32-BE", "utf-32-le", "US-ASCII", "ISO-8859-1", "latin1"):
        items = [item.encode(encoding.replace("16LE", "16-LE"), "ignore") for item in VALID]
        yield op("UnicodeDecodeWithOffsets", text(items + MALFORMED), input_encoding=encoding)
    yield op("UnicodeDecode", text("é"), input_encoding="UTF-8", Tsplits=DType.int32)
    yield op("UnicodeDecode", text([]), input_encoding="UTF-8")
    yield op("UnicodeDecode", text(VALID).reshape(2, 2), input_encoding="UTF-8")
    yield op("UnicodeDecode", text("a"), input_encoding="nonsense")
    yield op("UnicodeDecode", text("a"), input_encoding="UTF-8", replacement_char=0x110000)
    for last, errors in itertools.product((0, 0x1F600, -1, 0xD800, 0x110000, 0xFFFF, 0xFDD0), ERRORS):
        yield op("UnicodeEncode", i32([97, last, 233]), i64([0, 2, 2, 3]), errors=errors, output_encoding="UTF-8")
    for encoding, splits in itertools.product(OUTPUTS, ([0, 2], [0, 1], [1, 2], [0, 3, 2], [])):
        yield op("UnicodeEncode", i32([0x1F600, -1]), i32(splits), output_encoding=encoding, replacement_char=63)
