"""Ops that convert between strings and code points."""

import codecs
import itertools
import re
import sys

import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._rows import check_splits, splits_of
from graphdef.interp.kernels._text import map_elements, strings
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError

# By name without punctuation. For other encodings, Python's tables differ from those of ICU, which TensorFlow uses.
_CODECS = {
    "utf8": "utf-8",
    "utf16be": "utf-16-be",
    "utf16le": "utf-16-le",
    "utf32be": "utf-32-be",
    "utf32le": "utf-32-le",
    "ascii": "ascii",
    "usascii": "ascii",
    "latin1": "latin-1",
    "iso88591": "latin-1",
}
_FIRST_SURROGATE, _LAST_SURROGATE = 0xD800, 0xDFFF
_MALFORMED = re.compile(r"[\ud800-\udfff]")
_MALFORMED_OR_CONTROL = re.compile(r"[\0-\x1f\ud800-\udfff]")


def _mark_malformed(error: UnicodeError) -> tuple[str, int]:
    """Decodes malformed bytes as one surrogate, which no valid text holds and whose number tells how many they are."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(_FIRST_SURROGATE + error.end - error.start), error.end


codecs.register_error("graphdef.mark", _mark_malformed)


def _codec(encoding: str) -> str:
    codec = _CODECS.get(re.sub(r"[-_ ]", "", encoding.lower()))
    if codec is None:
        raise GraphError(f"the encoding {encoding!r:.80} is not one of {', '.join(sorted(set(_CODECS.values())))}")
    return codec


def _substitute(replacement_char: int) -> str:
    is_valid = 0 <= replacement_char <= sys.maxunicode and not _FIRST_SURROGATE <= replacement_char <= _LAST_SURROGATE
    require(is_valid, "replacement_char is not a Unicode character")
    return chr(replacement_char)


class _Decoder:
    def __init__(self, encoding: str, errors: str, replacement_char: int, replace_control_characters: bool) -> None:
        substitute = _substitute(replacement_char)
        self.codec = _codec(encoding)
        self.is_strict = errors == "strict"
        self.substitute = "" if errors == "ignore" else substitute
        self.unwanted = _MALFORMED_OR_CONTROL if replace_control_characters else _MALFORMED

    def decode(self, item: bytes, refused: re.Pattern[str] = _MALFORMED) -> str:
        marked = item.decode(self.codec, "graphdef.mark")
        if self.is_strict and refused.search(marked):
            raise GraphError(f"{item!r:.80} is not valid {self.codec}")
        return self.unwanted.sub(lambda _: self.substitute, marked)

    def offsets(self, item: bytes) -> list[int]:
        """The byte at which each character of `decode(item)` starts."""
        starts, position = [], 0
        for char in item.decode(self.codec, "graphdef.mark"):
            if self.substitute or not self.unwanted.match(char):
                starts.append(position)
            position += ord(char) - _FIRST_SURROGATE if _MALFORMED.match(char) else len(char.encode(self.codec))
        return starts


@kernel("UnicodeDecode", "UnicodeDecodeWithOffsets")
def unicode_decode(
    x: Array,
    *,
    op: str,
    input_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
    Tsplits: DType,
) -> list[Array]:
    decoder = _Decoder(input_encoding, errors, replacement_char, replace_control_characters)
    items = x.ravel().tolist()
    texts = list(map(decoder.decode, items))
    results = [
        splits_of(list(map(len, texts)), Tsplits.numpy),
        np.frombuffer("".join(texts).encode("utf-32-le"), "<i4"),
    ]
    if op == "UnicodeDecodeWithOffsets":
        results.append(np.fromiter(itertools.chain.from_iterable(map(decoder.offsets, items)), np.int64))
    return results


@kernel("UnicodeTranscode")
def unicode_transcode(
    x: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> Array:
    decoder = _Decoder(input_encoding, errors, replacement_char, replace_control_characters)
    codec = _codec(output_encoding)
    # Unlike decoding, strict transcoding refuses the control characters that it is told to replace.
    return map_elements(lambda item: decoder.decode(item, refused=decoder.unwanted).encode(codec), x)


@kernel("UnicodeEncode")
def unicode_encode(codes: Array, splits: Array, *, errors: str, output_encoding: str, replacement_char: int) -> Array:
    require_rank(codes, 1, "input_values")
    check_splits(splits, len(codes))
    substitute, codec = _substitute(replacement_char), _codec(output_encoding)
    invalid = (codes < 0) | (codes > sys.maxunicode) | ((codes >= _FIRST_SURROGATE) & (codes <= _LAST_SURROGATE))
    require(errors != "strict" or not invalid.any(), "a value is not a Unicode character")
    if errors == "ignore":
        codes, splits = codes[~invalid], splits_of(~invalid)[splits]
    else:
        codes = np.where(invalid, ord(substitute), codes)
    text = codes.astype("<i4").tobytes().decode("utf-32-le")
    return strings(text[start:stop].encode(codec) for start, stop in itertools.pairwise(splits.tolist()))
