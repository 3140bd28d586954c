"""Fourier transforms over the last one, two or three axes."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, at_least, concatenated, leading, shape_like, vector_items


def _axis_count(op: str) -> int:
    return int(op[-2]) if op.endswith("D") else 1


@shape_rule("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D")
@shape_rule("BatchFFT", "BatchFFT2D", "BatchFFT3D", "BatchIFFT", "BatchIFFT2D", "BatchIFFT3D")
def complex_fft(x: Fact, *, op: str) -> Result:
    at_least(x, _axis_count(op))
    return shape_like(x)


@shape_rule("RFFT", "RFFT2D", "RFFT3D", "IRFFT", "IRFFT2D", "IRFFT3D")
def real_fft(x: Fact, fft_length: Fact, *, op: str) -> Result:
    *outer, last = vector_items(fft_length, _axis_count(op), "fft_length")
    if op.startswith("RFFT") and last != 0:
        last = last // 2 + 1 if isinstance(last, int) else None
    return concatenated(leading(x, _axis_count(op)), (*outer, last))
