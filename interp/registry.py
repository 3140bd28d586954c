"""The table of reference kernels."""

import functools
import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

Kernel: TypeAlias = Callable[..., Any]
AnyKernel = TypeVar("AnyKernel", bound=Kernel)

_kernels: dict[str, Kernel] = {}


def kernel(*ops: str) -> Callable[[AnyKernel], AnyKernel]:
    """Make a function the built-in reference kernel of these ops. See `graphdef.interp.kernels` for its form."""

    def register(function: AnyKernel) -> AnyKernel:
        for op in ops:
            if _kernels.setdefault(op, function) is not function:
                raise ValueError(f"{op} has a kernel already, in {_kernels[op].__module__}")
        return function

    return register


@functools.cache
def reference_kernels() -> Mapping[str, Kernel]:
    for file in sorted(os.listdir(os.path.join(os.path.dirname(__file__), "kernels"))):
        if file.endswith(".py") and not file.startswith("_"):
            importlib.import_module(f"graphdef.interp.kernels.{file[:-3]}")
    return _kernels
