"""Fourier transforms over the last one, two or three axes."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    Length,
    arange,
    lengths,
    part,
    product,
    reshape,
    sizes,
    stack,
    take,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.converters._complex import complex_of, split
from graphdef.targets.onnx.registry import converter


def _axes(x: Value, op: str) -> range:
    return range(x.rank - (int(op[-2]) if op.endswith("D") else 1), x.rank)


def _transformed(x: Value, axis: int, *, inverse: bool = False, onesided: bool = False) -> Value:
    """The last axis of `x` has the real part, and the imaginary one if there is any."""
    build, shape = x.build, sizes(x)
    count = shape[axis]
    # For other lengths, ONNX Runtime's method loses too many digits in single precision.
    is_power_of_two = isinstance(count, int) and count.bit_count() == 1
    rows = reshape(x, [product(shape[:axis]), count, product(shape[axis + 1 : -1]), shape[-1]])
    inputs = [rows if is_power_of_two else rows.cast(DType.float64), *([None, 1] if build.opset >= 20 else [])]
    y = build.op("DFT", *inputs, inverse=int(inverse), onesided=int(onesided)).cast(x.dtype)
    return reshape(y, [*shape[:axis], count // 2 + 1 if onesided else count, *shape[axis + 1 : -1], 2])


def _paired(x: Value) -> Value:
    return stack(split(x), -1)


def _unpaired(x: Value) -> Value:
    return complex_of(take(x, 0, -1), take(x, 1, -1))


def _cropped(x: Value, axes: range, counts: list[Length]) -> Value:
    for axis, count in zip(axes, counts, strict=True):
        if not isinstance(count, int) or count != x.dims[axis]:
            shape = (*x.dims[:axis], count if isinstance(count, int) else None, *x.dims[axis + 1 :])
            x = part(x, axis, 0, count).with_shape(shape)
    return x


@converter("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D")
def complex_fft(build: OnnxBuilder, x: Value, *, op: str) -> Value:
    y = _paired(x)
    for axis in _axes(x, op):
        y = _transformed(y, axis, inverse="IFFT" in op)
    return _unpaired(y)


@converter("RFFT", "RFFT2D", "RFFT3D")
def real_fft(build: OnnxBuilder, x: Value, fft_length: Value, *, op: str) -> Value:
    axes = _axes(x, op)
    y = _transformed(unsqueeze(_cropped(x, axes, lengths(fft_length, len(axes))), x.rank), axes[-1], onesided=True)
    for axis in axes[:-1]:
        y = _transformed(y, axis)
    return _unpaired(y)


@converter("IRFFT", "IRFFT2D", "IRFFT3D")
def inverse_real_fft(build: OnnxBuilder, x: Value, fft_length: Value, *, op: str) -> Value:
    """The half of the spectrum that is left out mirrors the other half."""
    axes = _axes(x, op)
    *counts, count = lengths(fft_length, len(axes))
    y = _cropped(_paired(x), axes[:-1], counts)
    for axis in axes[:-1]:
        y = _transformed(y, axis, inverse=True)
    places = arange(build, count)
    is_mirrored = places > count // 2
    y = take(y, where(is_mirrored, count - places, places), axes[-1])
    signs = where(unsqueeze(is_mirrored, 1), build.const([1, -1], y.dtype), 1)
    return take(_transformed(y * signs, axes[-1], inverse=True), 0, -1)
