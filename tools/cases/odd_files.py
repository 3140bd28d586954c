"""Images and WAV data of the kinds that Pillow and Python do not write."""

import io
import itertools
import struct
import zlib

import numpy as np
from PIL import Image
from recording import op

random = np.random.default_rng(0)


def fed(contents):
    return np.array(contents, object)


def png(colour_type, depth, before=(), after=()):
    width, height, channels = 5, 3, {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]
    rows = random.integers(0, 256, (height, (width * channels * depth + 7) // 8), np.uint8)
    rows[0] = 0
    chunks = [b"IHDR" + struct.pack(">IIBBxxx", width, height, depth, colour_type), *before]
    chunks += [b"PLTE" + random.bytes(3 << depth)] if colour_type == 3 else []
    chunks += [*after, b"IDAT" + zlib.compress(np.pad(rows, [(0, 0), (1, 0)]).tobytes()), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)


def pngs():
    files = [png(*kind) for kind in ((0, 1), (0, 4), (3, 2), (2, 16), (4, 16), (6, 16))]
    files += [png(0, 2, after=[b"tRNS\0\1"]), png(2, 16, after=[b"tRNS" + bytes(6)]), png(6, 16, [b"sRGB\0"])]
    for file, channels, dtype in itertools.product(files, (0, 1, 4), ("uint8", "uint16")):
        yield op("DecodePng", fed(file), channels=channels, dtype=dtype)


def gif():
    """Frames of any size and place, with any disposal, transparency, palette and interlacing."""
    contents = b"GIF89a" + struct.pack("<HHBxx", 6, 5, 0x81) + random.bytes(12)
    for _ in range(3):
        frame, file = Image.fromarray(random.integers(0, 4, random.integers(1, 7, 2), np.uint8), "P"), io.BytesIO()
        frame.putpalette(range(12))
        frame.save(file, "GIF", optimize=False, interlace=False)
        packed = file.getvalue().partition(b",\0\0\0\0")[2][5:-1]
        flags = random.choice([0, 0x40, 0x81])
        contents += b"!\xf9\x04" + bytes([random.integers(4) << 2 | random.integers(2), 0, 0, random.integers(4), 0])
        contents += b"," + struct.pack("<HHHHB", *random.integers(0, 2, 2), *frame.size, flags)
        contents += random.bytes(12 if flags & 0x80 else 0) + packed
    return contents + b";"


def jpegs():
    for subsampling in "4:2:2", "4:2:0":
        file = io.BytesIO()
        Image.fromarray(random.integers(0, 256, (9, 13, 4), np.uint8), "CMYK").save(
            file, "JPEG", subsampling=subsampling
        )
        inks = file.getvalue()
        at = inks.index(b"Adobe") + 11
        for contents in inks, inks[:at] + b"\2" + inks[at + 1 :], inks.replace(b"Adobe", b"Other"):
            yield from (op("DecodeJpeg", fed(contents), ratio=ratio) for ratio in (1, 2))
    for density in 0, 70000:
        yield op("EncodeJpeg", random.integers(0, 256, (4, 4, 1), np.uint8), x_density=density)


def wavs():
    def chunk(name, contents):
        return name + struct.pack("<I", len(contents)) + contents

    def layout(coding=1, per_second=32000, extra=0):
        return chunk(b"fmt ", struct.pack("<HHIIHH", coding, 2, 8000, per_second, 4, 16) + bytes(extra))

    data = chunk(b"data", bytes(range(8)))
    for body in (
        layout(extra=2) + data,
        layout(0xFFFE, extra=24) + data,
        layout(per_second=1) + data,
        chunk(b"LIST", b"ab") + layout() + data,
        chunk(b"JUNK", b"a") + layout() + chunk(b"LIST", b"abc") + data,
        layout() + data + data,
        layout() + data + b"id3",
        layout() + chunk(b"data", bytes(6)),
    ):
        yield op("DecodeWav", fed(b"RIFF\0\0\0\0WAVE" + body))


def cases():
    for kind in pngs, jpegs, wavs:
        yield from kind()
    yield from (op("DecodeGif", fed(gif())) for _ in range(12))
