"""Element types."""

from __future__ import annotations

import enum
import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.extras import import_extra

Array: TypeAlias = NDArray[Any]

_REF_OFFSET = 100


class DType(enum.Enum):
    """TensorFlow's `DataType`. `DType(n)` takes any number, since files hold `_REF` and future types too."""

    invalid = 0
    float32 = 1
    float64 = 2
    int32 = 3
    uint8 = 4
    int16 = 5
    int8 = 6
    string = 7
    complex64 = 8
    int64 = 9
    bool = 10
    qint8 = 11
    quint8 = 12
    qint32 = 13
    bfloat16 = 14
    qint16 = 15
    quint16 = 16
    uint16 = 17
    complex128 = 18
    float16 = 19
    resource = 20
    variant = 21
    uint32 = 22
    uint64 = 23
    float8_e5m2 = 24
    float8_e4m3fn = 25
    float8_e4m3fnuz = 26
    float8_e4m3b11fnuz = 27
    float8_e5m2fnuz = 28
    int4 = 29
    uint4 = 30
    int2 = 31
    uint2 = 32
    float4_e2m1fn = 33

    @classmethod
    def _missing_(cls, value: object) -> DType | None:
        if type(value) is not int:
            return None
        base = cls._value2member_map_.get(value - _REF_OFFSET) if _REF_OFFSET < value < 2 * _REF_OFFSET else None
        member = object.__new__(cls)
        member._value_ = value
        member._name_ = f"{base.name}_ref" if base else f"dtype_{value}"
        return cls._value2member_map_.setdefault(value, member)  # type: ignore[return-value]

    __hash__ = object.__hash__  # Enum's own is written in Python, and dtypes are hashed in every pass.

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return DType, (self.value,)

    def __repr__(self) -> str:
        return f"DType.{self.name}"

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, like: Any) -> DType:
        """The DType for a DType, a name such as "float32", or anything that NumPy takes as a dtype."""
        if isinstance(like, DType):
            return like
        if isinstance(like, str) and like in cls.__members__:
            return cls[like]
        try:
            dtype = np.dtype(like)
            return cls.string if dtype.kind in "OSU" else _from_numpy.get(dtype) or cls[dtype.name]
        except (TypeError, KeyError):
            raise GraphError(f"{like!r} is not a dtype.{did_you_mean(str(like), cls.__members__)}") from None

    @functools.cached_property
    def base(self) -> DType:
        """The type without its `_REF` mark."""
        return DType(self._value_ - _REF_OFFSET) if self._name_.endswith("_ref") else self

    @property
    def numpy(self) -> np.dtype[Any]:
        """How values are held: quantised types as plain integers; strings, resources and variants as objects."""
        if self not in _to_numpy:
            name = self.base.name
            if name == "invalid" or name.startswith("dtype_"):
                raise GraphError(f"there are no values of type {self}")
            if self.base in (DType.string, DType.resource, DType.variant):
                _to_numpy[self] = np.dtype(object)
            elif self.base in _NEED_ML_DTYPES:
                module = import_extra("ml_dtypes", extra="bfloat16", purpose=f"Computing with {name}")
                _to_numpy[self] = np.dtype(getattr(module, name))
            else:
                _to_numpy[self] = np.dtype(name.removeprefix("q"))
        return _to_numpy[self]

    @property
    def is_floating(self) -> _Bool:
        return "float" in self._name_

    @property
    def is_complex(self) -> _Bool:
        return self._name_.startswith("complex")

    @property
    def is_integer(self) -> _Bool:
        """True for plain integers, and not for quantised ones."""
        return self._name_.startswith(("int", "uint"))

    @property
    def is_quantized(self) -> _Bool:
        return self._name_.startswith("q")


_Bool: TypeAlias = bool  # Inside the class, `bool` is a member.
_NEED_ML_DTYPES = frozenset(t for t in DType if t is DType.bfloat16 or t.value >= DType.float8_e5m2.value)
_to_numpy: dict[DType, np.dtype[Any]] = {}
_from_numpy = {t.numpy: t for t in DType if t not in _NEED_ML_DTYPES and t.name in np.sctypeDict}
for _dtype in list(DType)[1:]:
    DType(_dtype.value + _REF_OFFSET)
