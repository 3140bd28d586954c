"""WAV data, spectrograms and mel-frequency cepstral coefficients."""

import io
import wave

import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, require_rank, scalar, zeros
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

_FULL_SCALE = 1 << 15
_SMALLEST_ENERGY = 1e-12
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def _read_wav(contents: bytes) -> tuple[Array, int]:
    try:
        with wave.open(io.BytesIO(contents)) as reader:
            header, data = reader.getparams(), reader.readframes(reader.getnframes())
    except (wave.Error, EOFError, RuntimeError) as error:
        raise GraphError(f"the contents are not PCM WAV data: {str(error) or 'they end too soon'}") from None
    require(header.sampwidth == 2, f"only 16-bit WAV data can be read, not {8 * header.sampwidth}-bit")
    require(len(data) == 2 * header.nframes * header.nchannels, "the WAV data is shorter than its header says")
    require(header.framerate < 2**31, "the sample rate is too large")
    return np.frombuffer(data, np.int16).reshape(header.nframes, header.nchannels), header.framerate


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
    samples = np.nan_to_num(np.clip(rounded, -_FULL_SCALE, _FULL_SCALE - 1)).astype(np.int16)
    contents = io.BytesIO()
    with wave.open(contents, "wb") as writer:
        writer.setparams((channels, 2, rate, len(samples), "NONE", ""))
        writer.writeframes(samples.tobytes())
    return np.array(contents.getvalue(), object)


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
