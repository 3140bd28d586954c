"""Running graphs: the interpreter, its kernels and its backends."""

from graphdef.interp.backend import Backend, available_backends, get_backend, register_backend
from graphdef.interp.errors import CheckFailedError, MissingKernelError, RunError, RunLimitError
from graphdef.interp.program import missing_kernels
from graphdef.interp.registry import register_kernel

__all__ = [
    "Backend",
    "CheckFailedError",
    "MissingKernelError",
    "RunError",
    "RunLimitError",
    "available_backends",
    "get_backend",
    "missing_kernels",
    "register_backend",
    "register_kernel",
]
