"""What travels along an edge.

Nearly always that is an array. A resource or a variant is an object in an array of rank 0, so that ops which only
move tensors need not know. The two exceptions, `DEAD` and references, reach only the kernels that deal in them.
"""

import threading
from typing import Any, TypeVar

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Dims

Held = TypeVar("Held")

# The value on the side of a Switch that was not taken, and of all that follows from it.
DEAD: Any = object()


def box(item: object) -> Array:
    """A resource or variant tensor that holds `item`."""
    handle = np.empty((), object)
    handle[()] = item
    return handle


def unbox(handle: Any, kind: type[Held]) -> Held:
    """The object in a resource or variant tensor, which must be of that kind."""
    if type(handle) is not np.ndarray or handle.size != 1:
        raise GraphError(f"it needs one {kind.__name__}, but got {describe_value(handle)}")
    item = handle.item()
    if not isinstance(item, kind):
        raise GraphError(f"it needs a handle to {kind.__name__}, but got one to {type(item).__name__}")
    return item


class Holder:
    """A resource or a variant that can show what it holds, so that two of them can be compared."""

    __slots__ = ()

    def parts(self) -> dict[str, Array]:
        raise NotImplementedError


class Buffer:
    """The storage of a variable. The array in it is never written to; an update puts another in its place."""

    __slots__ = ("value",)

    def __init__(self, value: Array) -> None:
        self.value = value


class Variable:
    """A resource variable, or the reference to a ref variable."""

    __slots__ = ("buffer", "dims", "dtype", "lock", "name")

    def __init__(self, name: str, dtype: DType) -> None:
        self.name, self.dtype = name, dtype
        self.buffer: Buffer | None = None
        self.lock = threading.Lock()  # Held by an update that reads first, so that no thread loses one.
        self.dims: Dims | None = None  # As a ref variable declares them.

    def __reduce__(self) -> tuple[Any, ...]:
        return Variable, (self.name, self.dtype), (None, {"buffer": self.buffer, "dims": self.dims})

    def storage(self) -> Buffer:
        if self.buffer is None:
            raise GraphError(f"variable {self.name!r:.200} is not initialised. Name its initialiser in `init`.")
        return self.buffer

    def read(self) -> Array:
        return self.storage().value

    def write(self, value: Array) -> None:
        """Keep `value`, which nothing may write to from now on."""
        if self.buffer is not None and self.buffer.value.shape == value.shape:
            self.buffer.value = value
        else:
            self.buffer = Buffer(value)


def dereference(value: Any) -> Any:
    """The array that a reference stands for now. Anything else stays as it is."""
    kind = type(value)
    return value.read() if kind is Variable else value.value if kind is Buffer else value


def alias(value: Any) -> Any:
    """What an Identity makes of a reference: as in TensorFlow, it shares the storage and sees later updates."""
    return value.storage() if type(value) is Variable else value


def detached(value: Array) -> Array:
    """An equal array that is safe to keep after the run, when the caller may change what it fed."""
    base: Any = value
    while isinstance(base, np.ndarray):
        base = base.base
    return value if type(base) is bytes else value.copy()


def read_only(value: Array) -> Array:
    view = value.view()
    view.setflags(False)  # type: ignore[call-arg]  # With a keyword, it takes twice as long.
    return view


def describe_value(value: Any) -> str:
    if isinstance(value, Variable):
        return f"{value.dtype} variable" + ("" if value.buffer is None else str(list(value.read().shape)))
    value = dereference(value)
    if not isinstance(value, np.ndarray):
        return "dead" if value is DEAD else type(value).__name__
    if value.dtype != object:
        return f"{value.dtype}{list(value.shape)}"
    item = value.flat[0] if value.size else b""
    if isinstance(item, Variable):
        return describe_value(item)
    return f"string{list(value.shape)}" if isinstance(item, bytes) else type(item).__name__
