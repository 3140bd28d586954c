"""Decoding and encoding images. The files are made with Pillow."""

import io
import itertools

import numpy as np
from cases._arrays import i32, text
from cases._scripts import Script
from PIL import Image, PngImagePlugin
from recording import op


def pixels(height=11, width=13, channels=4, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def saved(kind, mode="RGB", size=(11, 13), **options):
    file, image = io.BytesIO(), Image.fromarray(pixels(*size))
    if mode == "I;16":
        image = Image.fromarray(pixels(*size, 2).view(np.uint16)[..., 0])
    (image if mode in ("RGBA", "LA", "I;16") else image.convert("RGB")).convert(mode).save(file, kind, **options)
    return text(file.getvalue())


def jpegs():
    for subsampling, size in itertools.product(("4:4:4", "4:2:2", "4:2:0"), [(11, 13), (16, 18), (3, 4), (2, 5)]):
        file = saved("JPEG", size=size, subsampling=subsampling)
        yield from (op("DecodeJpeg", file, **options) for options in ({}, {"dct_method": "INTEGER_ACCURATE"}))
        if size[0] > 8:
            yield from (op("DecodeJpeg", file, ratio=ratio) for ratio in (2, 4, 8))
            yield from (op("DecodeJpeg", file, **options) for options in ({"channels": 1}, {"fancy_upscaling": False}))
    for mode in "L", "CMYK":
        yield from (op("DecodeJpeg", saved("JPEG", mode), channels=channels) for channels in (0, 3))
        yield op("ExtractJpegShape", saved("JPEG", mode))
    file = saved("JPEG", progressive=True)
    yield from (op("DecodeJpeg", file, **options) for options in ({}, {"channels": 4}, {"ratio": 3}))
    yield from (op("DecodeJpeg", text(saved("JPEG").item()[:end])) for end in (0, 20, -30))
    for window in [0, 0, 11, 13], [2, 3, 4, 5], [8, 0, 4, 4], [0, 0, 0, 1]:
        yield op("DecodeAndCropJpeg", saved("JPEG", subsampling="4:4:4"), i32(window))
    settings = {}, {"chroma_downsampling": False, "quality": 30}, {"density_unit": "cm", "x_density": 7}
    for channels, options in itertools.product((1, 3), [*settings, {"progressive": True}, {"format": "rgb"}]):
        yield op("EncodeJpeg", pixels(channels=channels), **options)
    yield from (op("EncodeJpegVariableQuality", pixels(channels=3), i32(quality)) for quality in (70, 101))


def lossless():
    files = [saved("PNG", mode, (3, 5)) for mode in ("L", "LA", "P", "RGB", "RGBA", "I;16")]
    files += [saved("PNG", mode, (3, 5), transparency=int(pixels()[0, 0, 0])) for mode in ("P", "L")]
    for file, channels in itertools.product(files, (0, 1, 3, 4)):
        yield from (op("DecodePng", file, channels=channels, dtype=dtype) for dtype in ("uint8", "uint16"))
    for chunk, data in (b"gAMA", (45455).to_bytes(4)), (b"gAMA", (130000).to_bytes(4)), (b"sRGB", b"\0"):
        info = PngImagePlugin.PngInfo()
        info.add(chunk, data)
        yield from (op("DecodePng", saved("PNG", mode, pnginfo=info), channels=1) for mode in ("RGB", "P", "L"))
    yield op("DecodePng", saved("PNG", "1", (3, 5)))
    yield op("DecodePng", text(files[3].item()[:50]))
    for mode, channels in itertools.product(("L", "RGB", "RGBA"), (0, 1, 3, 4)):
        yield op("DecodeBmp", saved("BMP", mode, (3, 5)), channels=channels)
    yield op("DecodeBmp", text(saved("BMP").item()[:-9]))
    for channels, dtype in itertools.product((1, 2, 3, 4), ("uint8", "uint16")):
        script = Script()
        file = script.EncodePng(pixels(3, 5, channels * np.dtype(dtype).itemsize).view(dtype))
        yield script.case("EncodePng", script.DecodePng(file, dtype=dtype if channels == 1 else "uint8"))


def any_format():
    frames = [Image.fromarray(pixels(3, 5, 3, seed)) for seed in (1, 2)]
    files = [saved(kind, size=(3, 5)) for kind in ("JPEG", "PNG", "GIF", "BMP")]
    files += [saved("GIF", size=(3, 5), save_all=True, append_images=frames), text(b"no image")]
    for file in [*files, saved("GIF", "P", (3, 5), transparency=0)]:
        yield from (op(name, file) for name in ("DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp"))
        yield from (op("DecodeImage", file, dtype=dtype) for dtype in ("uint8", "uint16", "float32"))
        yield op("DecodeImage", file, channels=3, expand_animations=False)


def cases():
    for family in jpegs, lossless, any_format:
        yield from family()
