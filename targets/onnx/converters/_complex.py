"""Complex tensors. ONNX Runtime has none, so inside a model each is a pair of real ones."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from graphdef.ir.dtypes import DType
from graphdef.ir.ops import traits
from graphdef.targets.onnx.builder import Value
from graphdef.targets.onnx.converters._common import expand, shape_of, zeros
from graphdef.targets.onnx.converters._flow import Carried
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.refusals import require


@attrs.frozen(eq=False)
class _Pair(Carried):
    real: Value
    imaginary: Value

    def joined(self, other: "_Pair") -> "_Pair":
        return self

    def says_as_much_as(self, other: "_Pair") -> bool:
        return True

    def parts(self, form: "_Pair") -> list[Value]:
        return [self.real, self.imaginary]

    def rebuilt(self, parts: Iterator[Value]) -> Value:
        return _holding(next(parts), next(parts))


def _holding(real: Value, imaginary: Value) -> Value:
    dtype = DType.complex128 if real.dtype is DType.float64 else DType.complex64
    return real.build.stand_in(Slot(dtype, real.shape), _Pair(real, imaginary))


def complex_of(real: Value, imaginary: Value) -> Value:
    """The two broadcast together."""
    if real.shape is None or None in real.shape or real.shape != imaginary.shape:
        real, imaginary = (
            expand(a, shape_of(b)).with_shape(a.shape and b.shape and (None,) * max(a.rank, b.rank))
            for a, b in ((real, imaginary), (imaginary, real))
        )
    return _holding(real, imaginary)


def split(x: Value) -> tuple[Value, Value]:
    """The real and the imaginary part of a tensor of any numbers."""
    if not x.dtype.is_complex:
        return x, zeros(x.build, shape_of(x), x.dtype).with_shape(x.shape)
    if x.value is not None:
        return x.build.const(x.value.real.copy()), x.build.const(x.value.imag.copy())
    require(isinstance(x.content, _Pair), "ONNX Runtime takes no complex numbers from outside")
    return x.content.real.with_shape(x.shape), x.content.imaginary.with_shape(x.shape)


def acts_on_each_part(op: str) -> bool:
    families = traits.IDENTITIES, traits.REARRANGEMENTS, traits.SELECTS, traits.SUMS
    return any(op in trait for trait in families) or op in ("Neg", "ZerosLike", "Shape", "Size", "Rank")


def on_each_part(
    convert: Callable[[Sequence[Value]], list[Value]], inputs: Sequence[Value], dtypes: Any
) -> list[Value]:
    """Convert a node once for the real parts and once for the imaginary ones. `dtypes` are those of its results."""
    pairs = [split(x) if x.dtype.is_complex else (x, x) for x in inputs]
    real, imaginary = (convert(parts) for parts in zip(*pairs, strict=True))
    return [_holding(a, b) if dtype.is_complex else a for a, b, dtype in zip(real, imaginary, dtypes, strict=True)]


def times(x: Value, y: Value) -> Value:
    (a, b), (c, d) = split(x), split(y)
    return _holding(a * c - b * d, a * d + b * c)


def over(x: Value, y: Value) -> Value:
    """In double precision, where the squares of single-precision numbers cannot overflow."""
    require(x.dtype is DType.complex64, "ONNX cannot divide numbers of complex128")
    a, b, c, d = (part.cast(DType.float64) for part in (*split(x), *split(y)))
    norm = c * c + d * d
    return _holding(((a * c + b * d) / norm).cast(DType.float32), ((b * c - a * d) / norm).cast(DType.float32))
