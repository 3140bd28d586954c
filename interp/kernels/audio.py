"""WAV data, spectrograms and mel-frequency cepstral coefficients."""

import struct
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar, zeros
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

_FULL_SCALE = 1 << 15
_SMALLEST_ENERGY = 1e-12
_CHUNK, _FORMAT = struct.Struct("<4sI"), struct.Struct("<HHIIHH")
_ALLOWED_BEFORE_FORMAT = (b"JUNK", b"bext", b"iXML", b"qlty", b"mext", b"levl", b"link", b"axml")
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def _read_wav(contents: bytes) -> tuple[Array, int]:
    """TensorFlow is stricter than the format: it takes only plain 16-bit PCM, and knows of no padding after a chunk."""
    require(contents[:4] == b"RIFF" and contents[8:12] == b"WAVE", "the contents are not WAV data")
    at, found = 12, []
    while (chunk := _unpacked(_CHUNK, contents, at))[0] != b"fmt ":
        require(chunk[0] in _ALLOWED_BEFORE_FORMAT, f"the chunk {chunk[0]!r} cannot come before the format")
        at += _CHUNK.size + chunk[1]
    coding, channels, rate, bytes_per_second, width, bits = _unpacked(_FORMAT, contents, at + _CHUNK.size)
    require(chunk[1] in (16, 18) and coding == 1, "only plain PCM WAV data can be read")
    require(bits == 16, f"only 16-bit WAV data can be read, not {bits}-bit")
    is_consistent = channels and width == 2 * channels and bytes_per_second == width * rate % 2**32
    require(is_consistent and rate < 2**31, "the header of the WAV data is damaged")
    at += _CHUNK.size + chunk[1]
    while at < len(contents):
        name, size = _unpacked(_CHUNK, contents, at)
        require(size < 2**31, "a chunk of the WAV data is too large")
        at += _CHUNK.size
        if name == b"data":
            size -= size % width
            require(at + size <= len(contents), "the WAV data is shorter than its header says")
            found.append(np.frombuffer(contents, "<i2", size // 2, at).reshape(-1, channels))
        at += size
    require(len(found) == 1, f"the WAV data has {len(found)} chunks of samples, not one")
    return found[0], rate


def _unpacked(layout: struct.Struct, contents: bytes, at: int) -> tuple[Any, ...]:
    require(at + layout.size <= len(contents), "the WAV data ends too soon")
    return layout.unpack_from(contents, at)


@kernel("DecodeWav")
def decode_wav(contents: Array, *, desired_channels: int, desired_samples: int) -> tuple[Array, Array]:
    """Missing samples are silence, and missing channels repeat the last one."""
    samples, rate = _read_wav(scalar(contents, "contents"))
    length = len(samples) if desired_samples == -1 else desired_samples
    channels = samples.shape[1] if desired_channels == -1 else desired_channels
    audio = zeros((length, channels), _FLOAT32)
    if audio.size:
        audio[: len(samples)] = samples[:length].take(np.arange(channels), axis=1, mode="clip") / _FULL_SCALE
    return audio, np.array(rate, np.int32)


@kernel("EncodeWav")
def encode_wav(audio: Array, sample_rate: Array) -> Array:
    require_rank(audio, 2, "audio")
    rate, channels = scalar(sample_rate, "sample_rate"), audio.shape[1]
    require(0 < channels < 2**15, f"WAV data cannot have {channels} channels")
    require(0 < 2 * channels * rate < 2**32, f"WAV data cannot have a sample rate of {rate}")
    scaled = audio.astype(np.float64) * _FULL_SCALE
    rounded = np.trunc(scaled + np.copysign(0.5, scaled))  # Halves go away from zero.
    samples = np.nan_to_num(np.clip(rounded, -_FULL_SCALE, _FULL_SCALE - 1)).astype("<i2")
    layout = _CHUNK.pack(b"fmt ", _FORMAT.size) + _FORMAT.pack(1, channels, rate, 2 * channels * rate, 2 * channels, 16)
    body = b"WAVE" + layout + _CHUNK.pack(b"data", samples.nbytes) + samples.tobytes()
    return np.array(_CHUNK.pack(b"RIFF", len(body)) + body, object)


@kernel("AudioSpectrogram")
def spectrogram(audio: Array, *, window_size: int, stride: int, magnitude_squared: bool) -> Array:
    require_rank(audio, 2, "the input")
    require(window_size >= 2 and stride >= 1, "window_size must be at least 2, and stride at least 1")
    length, channels = audio.shape
    fft_length = 1 << (window_size - 1).bit_length()
    shape = checked_shape((channels, max((length - window_size) // stride + 1, 0), fft_length // 2 + 1), _FLOAT32)
    if 0 in shape:
        return zeros(shape, _FLOAT32)
    frames = np.lib.stride_tricks.sliding_window_view(audio.T, window_size, axis=1)[:, ::stride]
    periodic_hann = np.hanning(window_size + 1)[:-1]
    magnitude = np.abs(np.fft.rfft(frames * periodic_hann, fft_length))
    return np.asarray(magnitude**2 if magnitude_squared else magnitude, _FLOAT32)


def _mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(np.divide(hertz, 700)))


def _mel_filters(bins: int, rate: int, channels: int, lowest: float, highest: float) -> Array:
    """A matrix from the bins of a spectrum to channels: triangles that overlap by half, evenly spaced in mels."""
    require(bins >= 2 and rate > 0, "there must be two frequency bins or more, and a positive sample rate")
    require(0 <= lowest < highest, "the frequency limits must rise, from zero or above")
    bin_width = rate / 2 / (bins - 1)
    require(highest / bin_width < bins, "upper_frequency_limit is above half the sample rate")
    used = np.arange(int(1.5 + lowest / bin_width), int(highest / bin_width) + 1)
    position = (_mel(used * bin_width) - _mel(lowest)) / (_mel(highest) - _mel(lowest)) * (channels + 1)
    filters = zeros((bins, channels), _FLOAT64)
    filters[used] = np.maximum(1 - np.abs(position[:, None] - np.arange(1, channels + 1)), 0)
    return filters


@kernel("Mfcc")
def mfcc(
    power: Array,
    sample_rate: Array,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Array:
    require_rank(power, 3, "the spectrogram")
    channels, rate = filterbank_channel_count, scalar(sample_rate, "sample_rate")
    require(1 <= dct_coefficient_count <= channels, "dct_coefficient_count must be from 1 to filterbank_channel_count")
    checked_shape((channels, max(dct_coefficient_count, power.shape[0] * power.shape[1])), _FLOAT64)
    filters = _mel_filters(power.shape[2], rate, channels, lower_frequency_limit, upper_frequency_limit)
    energies = np.sqrt(power.astype(np.float64, order="C")) @ filters
    cosines = np.cos(np.pi / channels * np.outer(np.arange(channels) + 0.5, np.arange(dct_coefficient_count)))
    return np.asarray(np.log(np.maximum(energies, _SMALLEST_ENERGY)) @ cosines * np.sqrt(2 / channels), _FLOAT32)
