"""Fourier transforms."""

from cases._numbers import COMPLEX, WIDE_FLOATS, sample
from recording import op


def cases():
    for rank, suffix in enumerate(("", "2D", "3D"), 1):
        shape = [2, 3, 5][-rank:]
        for real, dtype in zip(WIDE_FLOATS, COMPLEX, strict=True):
            for name in ("FFT", "IFFT"):
                yield from (op(name + suffix, sample(each, dtype)) for each in ([2, *shape], [0, *shape], shape[1:]))
            for lengths in ([2, 3, 5], [1, 2, 4], [2, 3, 1], [2, 3, 9], [2, 3, 10], [2, 4, 4], [2, 3, -1]):
                yield op(f"RFFT{suffix}", sample(shape, real), lengths[-rank:], Tcomplex=dtype)
                yield op(f"IRFFT{suffix}", sample(shape, dtype), lengths[-rank:], Treal=real)
        for name, dtype in (("RFFT", "float32"), ("IRFFT", "complex64")):
            yield op(name + suffix, sample([0, *shape], dtype), shape)
            yield op(name + suffix, sample([2, *shape], dtype), [2, *shape])
            yield op(name + suffix, sample([*shape[:-1], 0], dtype), [*shape[:-1], 0])
    yield op("RFFT", sample([4]), [4], Tcomplex="complex128")
    yield op("IRFFT", sample([3], "complex64"), [4], Treal="float64")
