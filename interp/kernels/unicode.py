"""Ops that convert between strings and code points."""

import codecs
import itertools
import re
import sys

import numpy as np

from graphdef.interp.kernels._common import require, require_rank
from graphdef.interp.kernels._recorded import recorded_table
from graphdef.interp.kernels._rows import check_splits, splits_of
from graphdef.interp.kernels._text import map_elements, strings
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError

# TensorFlow reads text with ICU, to which these names mean a wider code than they do to Python.
_WIDER_CODECS = {"shift_jis": "cp932"}
# In IBM's codes, three control characters change places.
_IBM_CONTROLS = {0x1A: 0x1C, 0x1C: 0x7F, 0x7F: 0x1A}
_IBM_CODECS = re.compile(r"cp(437|7\d\d|8\d\d|932|949)")
_FIRST_SURROGATE, _LAST_SURROGATE = 0xD800, 0xDFFF
_MALFORMED = re.compile(r"[\ud800-\udfff]")
_MALFORMED_OR_CONTROL = re.compile(r"[\0-\x1f\ud800-\udfff]")


def _mark_malformed(error: UnicodeError) -> tuple[str, int]:
    """Decodes malformed bytes as one surrogate, which no valid text holds and whose number tells how many they are."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(_FIRST_SURROGATE + error.end - error.start), error.end


codecs.register_error("graphdef.mark", _mark_malformed)


def _codec(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
        b"a".decode(name, "ignore")  # Some codecs, such as base64, are not for text.
    except (LookupError, ValueError):
        raise GraphError(f"the encoding {encoding!r:.80} is not known") from None
    require(not re.search("escape|punycode|charmap|sig", name), f"the encoding {encoding!r:.80} is not known")
    return _WIDER_CODECS.get(name, name)


def _substitute(replacement_char: int) -> str:
    is_valid = 0 <= replacement_char <= sys.maxunicode and not _FIRST_SURROGATE <= replacement_char <= _LAST_SURROGATE
    require(is_valid, "replacement_char is not a Unicode character")
    return chr(replacement_char)


class _Decoder:
    def __init__(self, encoding: str, errors: str, replacement_char: int, replace_control_characters: bool) -> None:
        substitute = _substitute(replacement_char)
        self.codec = _codec(encoding)
        self.controls = _IBM_CONTROLS if _IBM_CODECS.fullmatch(self.codec) else {}
        self.is_strict = errors == "strict"
        self.substitute = "" if errors == "ignore" else substitute
        self.unwanted = _MALFORMED_OR_CONTROL if replace_control_characters else _MALFORMED

    def _marked(self, item: bytes) -> tuple[str, str, int]:
        """The text, the codec that spells its characters, and the length of a byte order mark before them."""
        codec, skipped = self.codec, 0
        if codec in ("utf-16", "utf-32"):
            codec += "-le" if item.startswith("\ufeff".encode(f"{codec}-le")) else "-be"
            skipped = len(item) - len(item.removeprefix("\ufeff".encode(codec)))
        text = item[skipped:].decode(codec, "graphdef.mark")
        if codec.startswith("cp125"):  # ICU reads the gaps in Windows' codes as control characters.
            text = _MALFORMED.sub(lambda gap: chr(byte) if (byte := item[gap.start()]) < 0xA0 else gap[0], text)
        return text, codec, skipped

    def decode(self, item: bytes, refused: re.Pattern[str] = _MALFORMED) -> str:
        marked = self._marked(item)[0].translate(self.controls)
        if self.is_strict and refused.search(marked):
            raise GraphError(f"{item!r:.80} is not valid {self.codec}")
        return self.unwanted.sub(lambda _: self.substitute, marked)

    def offsets(self, item: bytes) -> list[int]:
        """The byte at which each character of `decode(item)` starts. A byte order mark belongs to the first."""
        text, codec, position = self._marked(item)
        starts = []
        for index, char in enumerate(text):
            if self.substitute or not self.unwanted.match(char.translate(self.controls)):
                starts.append(position if index else 0)
            position += ord(char) - _FIRST_SURROGATE if _MALFORMED.match(char) else len(char.encode(codec, "replace"))
        require(position == len(item), f"offsets cannot be told in {codec}, which spells this text in several ways")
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


@kernel("UnicodeScript")
def script(codes: Array) -> Array:
    """ICU's number for each character's script."""
    starts, scripts = recorded_table("unicode_scripts")
    found = scripts[np.searchsorted(starts, codes, side="right") - 1]
    return np.where((codes < 0) | (codes > sys.maxunicode), -1, found).astype(np.int32)
