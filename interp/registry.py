"""The table of reference kernels."""

import functools
import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

Kernel: TypeAlias = Callable[..., Any]
AnyKernel = TypeVar("AnyKernel", bound=Kernel)

# Looked at first, as they hold all that most models need.
_COMMON_FAMILIES = "const control binary matmul nn unary shape array reduce conv pool norm slicing functional"

_kernels: dict[str, Kernel] = {}


def kernel(*ops: str) -> Callable[[AnyKernel], AnyKernel]:
    """Make a function the built-in reference kernel of these ops. See `graphdef.interp.kernels` for its form."""

    def register(function: AnyKernel) -> AnyKernel:
        for op in ops:
            if _kernels.setdefault(op, function) is not function:
                raise ValueError(f"{op} has a kernel already, in {_kernels[op].__module__}")
        return function

    return register


def register_kernel(op: str, /, *, override: bool = False) -> Callable[[AnyKernel], AnyKernel]:
    """A decorator that makes a function the kernel of your own op, or with `override`, of an op that has one.

    It takes the node's inputs as arrays, names the attributes that it needs as keyword-only arguments, and returns
    an array or a tuple of them. Interpreters keep the kernels of the plans that they have made already.
    """
    if not isinstance(op, str):
        raise TypeError('name the op, as in @register_kernel("MyOp")')

    def register(function: AnyKernel) -> AnyKernel:
        if op in reference_kernels() and not override:
            raise ValueError(f"{op} has a kernel already. Pass override=True to replace it.")
        _kernels[op] = function
        return function

    return register


def is_built_in(op: str) -> bool:
    """Whether the op means what TensorFlow says, as nobody has registered a kernel of their own for it."""
    return getattr(_kernels.get(op), "__module__", "").startswith("graphdef.interp.kernels.")


def reference_kernel(op: str) -> Kernel | None:
    """The kernel of one op. Families are imported only until it turns up, which shortens start-up."""
    if op not in _kernels:
        for family in _families():
            importlib.import_module(family)
            if op in _kernels:
                break
    return _kernels.get(op)


@functools.cache
def reference_kernels() -> Mapping[str, Kernel]:
    for family in _families():
        importlib.import_module(family)
    return _kernels


@functools.cache
def _families() -> list[str]:
    files = sorted(os.listdir(os.path.join(os.path.dirname(__file__), "kernels")))
    names = [file[:-3] for file in files if file.endswith(".py") and not file.startswith("_")]
    return [f"graphdef.interp.kernels.{name}" for name in dict.fromkeys([*_COMMON_FAMILIES.split(), *names])]
