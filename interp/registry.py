"""The table of reference kernels."""

from collections.abc import Callable
from typing import TypeAlias

from graphdef.ir.ops.table import AnyFunction, OpFunction, OpTable

Kernel: TypeAlias = OpFunction

# These hold all that most models need.
_COMMON_FAMILIES = "const control binary matmul nn unary shape array reduce conv pool norm slicing functional"

KERNELS = OpTable("kernel", "graphdef.interp.kernels", first=_COMMON_FAMILIES)
kernel = KERNELS.built_in


def register_kernel(op: str, /, *, override: bool = False) -> Callable[[AnyFunction], AnyFunction]:
    """A decorator that makes a function the kernel of your own op, or with `override`, of an op that has one.

    It takes the node's inputs as arrays, names the attributes that it needs as keyword-only arguments, and returns
    an array or a tuple of them. Interpreters keep the kernels of the plans that they have made already.
    """
    return KERNELS.register(op, override=override)
