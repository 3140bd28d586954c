"""WAV data, spectrograms and cepstral coefficients."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, declared, require, with_rank


@shape_rule("DecodeWav")
def decode_wav(contents: Fact, *, desired_channels: int, desired_samples: int) -> list[Result]:
    return [declared((desired_samples, desired_channels)), ()]


@shape_rule("EncodeWav")
def encode_wav(audio: Fact, sample_rate: Fact) -> Result:
    return ()


@shape_rule("AudioSpectrogram")
def spectrogram(audio: Fact, *, window_size: int, stride: int) -> Result:
    require(window_size >= 2 and stride >= 1, "window_size must be at least 2, and stride at least 1")
    length, channels = with_rank(audio, 2)
    frames = max((length - window_size) // stride + 1, 0) if isinstance(length, int) else None
    fft_length = 1 << (window_size - 1).bit_length()
    return channels, frames, fft_length // 2 + 1


@shape_rule("Mfcc")
def mfcc(power: Fact, sample_rate: Fact, *, dct_coefficient_count: int) -> Result:
    return (*with_rank(power, 3, "the spectrogram")[:2], dct_coefficient_count)
