"""WAV data, spectrograms and cepstra."""

import struct

import numpy as np
from cases._numbers import array, sample
from recording import op


def wav(*, encoding=1, bits=16, before=b"", after=b""):
    """Three frames of two channels."""
    layout = struct.pack("<4sIHHIIHH", b"fmt ", 16, encoding, 2, 8000, 2000 * bits, bits // 4, bits)
    body = b"WAVE" + layout + before + struct.pack("<4sI6h", b"data", 12, 0, 1, -32768, 32767, 100, -5) + after
    return b"RIFF" + struct.pack("<I", len(body)) + body


def cases():
    extra = b"LIST" + struct.pack("<I", 4) + b"INFO"
    for contents in (
        wav(),
        wav(before=extra),
        wav(after=extra),
        wav(encoding=3),
        wav(bits=8),
        wav()[:-2],
        b"RIFF",
        b"",
    ):
        yield op("DecodeWav", contents)
    for channels, samples in ((1, 2), (3, 5), (-1, 0), (-2, -1), (-1, -2)):
        yield op("DecodeWav", wav(), desired_channels=channels, desired_samples=samples)
    yield op("DecodeWav", [wav()])
    yield op("EncodeWav", array([[0, 1], [-1, 2], [0.5 / 32768, -2.5 / 32768], [-9, 0.3]]), 44100)
    for shape, rate in (([0, 1], 8000), ([2, 0], 8000), ([2], 8000), ([2, 1], 0)):
        yield op("EncodeWav", sample(shape), rate)
    for window, stride in ((8, 4), (5, 3), (2, 9), (20, 1), (21, 1), (40, 2), (1, 1), (4, 0)):
        yield op("AudioSpectrogram", sample([20, 2]), window_size=window, stride=stride, magnitude_squared=window == 5)
    yield op("AudioSpectrogram", sample([20]), window_size=4, stride=2)
    power = np.square(sample([2, 2, 129]))
    yield from (op("Mfcc", given, 16000) for given in (power, power * 0, power[0], power[:, :0], power[..., :1]))
    yield from (op("Mfcc", power, rate) for rate in (8000, 44100, 0))
    for lower, upper in ((0.0, 8000.0), (300.0, 3400.0), (500.0, 400.0), (-1.0, 400.0)):
        yield op("Mfcc", power, 16000, lower_frequency_limit=lower, upper_frequency_limit=upper)
    for channels, coefficients in ((6, 6), (6, 7), (1, 1), (0, 0)):
        yield op("Mfcc", power, 16000, filterbank_channel_count=channels, dct_coefficient_count=coefficients)
