"""Fourier transforms over the last one, two or three axes."""

import numpy as np

from graphdef.interp.kernels._common import require, vector, zeros
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType


def _axes(x: Array, op: str) -> tuple[int, ...]:
    count = int(op[-2]) if op.endswith("D") else 1
    require(x.ndim >= count, f"the input must have rank {count} or more")
    return tuple(range(-count, 0))


def _lengths(fft_length: Array, axes: tuple[int, ...]) -> list[int]:
    lengths = vector(fft_length, "fft_length")
    require(len(lengths) == len(axes) and min(lengths) >= 0, f"fft_length must hold {len(axes)} lengths")
    return lengths


def _half_spectrum(lengths: list[int]) -> list[int]:
    """The sizes of the part of a real signal's spectrum that is not redundant."""
    return [*lengths[:-1], lengths[-1] // 2 + 1 if lengths[-1] else 0]


def _require_at_least(x: Array, sizes: list[int]) -> None:
    """NumPy would pad a short input, where TensorFlow only crops a long one."""
    pairs = zip(x.shape[-len(sizes) :], sizes, strict=True)
    require(all(have == 0 or have >= need for have, need in pairs), f"the last axes must be at least {sizes} long")


@kernel("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D")
@kernel("BatchFFT", "BatchFFT2D", "BatchFFT3D", "BatchIFFT", "BatchIFFT2D", "BatchIFFT3D")
def complex_fft(x: Array, *, op: str) -> Array:
    axes = _axes(x, op)
    transform = np.fft.ifftn if "IFFT" in op else np.fft.fftn
    return transform(x, axes=axes).astype(x.dtype, copy=False) if x.size else x


@kernel("RFFT", "RFFT2D", "RFFT3D")
def real_fft(x: Array, fft_length: Array, *, Tcomplex: DType, op: str) -> Array:
    require(Tcomplex.numpy.itemsize == 2 * x.itemsize, "Treal and Tcomplex must have the same precision")
    axes = _axes(x, op)
    lengths = _lengths(fft_length, axes)
    _require_at_least(x, lengths)
    if x.size == 0 or 0 in lengths:
        return zeros((*x.shape[: axes[0]], *_half_spectrum(lengths)), Tcomplex.numpy)
    return np.fft.rfftn(x, lengths, axes).astype(Tcomplex.numpy, copy=False)


@kernel("IRFFT", "IRFFT2D", "IRFFT3D")
def inverse_real_fft(x: Array, fft_length: Array, *, Treal: DType, op: str) -> Array:
    require(x.itemsize == 2 * Treal.numpy.itemsize, "Treal and Tcomplex must have the same precision")
    axes = _axes(x, op)
    lengths = _lengths(fft_length, axes)
    _require_at_least(x, _half_spectrum(lengths))
    if x.size == 0 or 0 in lengths:
        return zeros((*x.shape[: axes[0]], *lengths), Treal.numpy)
    return np.fft.irfftn(x, lengths, axes).astype(Treal.numpy, copy=False)
