"""Loading oneDNN, and the part of its C API that we call."""

from __future__ import annotations

import ctypes
import functools
import os
import platform
import threading
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from graphdef.interp.backends.onednn.locating import MAJOR_VERSION, OLDEST_MINOR_VERSION, candidates, missing
from graphdef.interp.backends.onednn.operations import Declined
from graphdef.interp.backends.onednn.threads import OpenMpThreads, Threads, may_have_lost_threads
from graphdef.ir.errors import GraphError

_CPU_ENGINE = 1
_SEQUENTIAL_RUNTIME, _OPENMP_RUNTIME, _TBB_RUNTIME = 1, 2, 4
_AVX2 = 0x7

# The arguments of each function that returns a status: a pointer, an int or enum, an unsigned int, a float.
_ARGUMENT_TYPES = {"p": c_void_p, "i": c_int, "u": c_uint, "f": c_float}
_PROTOTYPES = {
    "engine_create": "pip",
    "stream_create": "ppu",
    "stream_destroy": "p",
    "memory_desc_create_with_strides": "pipip",
    "memory_desc_create_with_tag": "pipii",
    "memory_desc_clone": "pp",
    "memory_desc_destroy": "p",
    "memory_create": "pppp",
    "memory_destroy": "p",
    "post_ops_create": "p",
    "post_ops_append_sum": "pfii",
    "post_ops_append_eltwise": "piff",
    "post_ops_destroy": "p",
    "primitive_attr_create": "p",
    "primitive_attr_set_fpmath_mode": "pi",
    "primitive_attr_set_scratchpad_mode": "pi",
    "primitive_attr_set_post_ops": "pp",
    "primitive_attr_destroy": "p",
    "reorder_primitive_desc_create": "pppppp",
    "concat_primitive_desc_create": "pppiipp",
    "convolution_forward_primitive_desc_create": "ppiippppppppp",
    "deconvolution_forward_primitive_desc_create": "ppiippppppppp",
    "matmul_primitive_desc_create": "ppppppp",
    "pooling_forward_primitive_desc_create": "ppiipppppppp",
    "softmax_forward_primitive_desc_create": "ppiippip",
    "eltwise_forward_primitive_desc_create": "ppiippffp",
    "binary_primitive_desc_create": "ppipppp",
    "batch_normalization_forward_primitive_desc_create": "ppippfup",
    "layer_normalization_forward_primitive_desc_create": "ppipppfup",
    "lstm_forward_primitive_desc_create": "ppiipppppppppppup",
    "primitive_desc_query": "piip",
    "primitive_desc_destroy": "p",
    "primitive_create": "pp",
    "primitive_execute": "ppip",
    "primitive_destroy": "p",
}


class _VersionStruct(ctypes.Structure):
    _fields_ = (("major", c_int), ("minor", c_int), ("patch", c_int), ("hash", c_char_p), ("cpu_runtime", c_uint))


class NativeLibrary:
    """One loaded `libdnnl`, with its CPU engine."""

    def __init__(self, path: str, *, has_lost_threads: bool = False) -> None:
        self.path, self._dll = path, ctypes.CDLL(path)
        found = self._declare("dnnl_version", POINTER(_VersionStruct), "")().contents
        self.version: tuple[int, int, int] = (found.major, found.minor, found.patch)
        if found.major != MAJOR_VERSION:
            raise OSError(f"it is version {found.major}.{found.minor}, not {MAJOR_VERSION}")
        if found.minor < OLDEST_MINOR_VERSION:
            raise OSError(f"it is version {found.major}.{found.minor}, which is too old to be trusted")
        if found.cpu_runtime not in (_SEQUENTIAL_RUNTIME, _OPENMP_RUNTIME, _TBB_RUNTIME):
            raise OSError("it is built for SYCL or for a thread pool of the caller's")
        instructions = self._declare("dnnl_get_effective_cpu_isa", c_uint, "")()
        if platform.machine().lower() in ("x86_64", "amd64") and instructions & _AVX2 != _AVX2:
            raise OSError("the processor lacks AVX2, and oneDNN's kernels for older ones crash on some shapes")
        self.functions = {name: self._declare(f"dnnl_{name}", c_int, kinds) for name, kinds in _PROTOTYPES.items()}
        self.size_of = self._declare("dnnl_memory_desc_get_size", c_size_t, "p")
        self.are_equal = self._declare("dnnl_memory_desc_equal", c_int, "pp")
        self.query_layout = self._declare("dnnl_primitive_desc_query_md", c_void_p, "pii")
        self.engine = c_void_p()
        self.call("engine_create", ctypes.byref(self.engine), _CPU_ENGINE, None)
        # Held while primitives are made, so that a child is never forked with one of oneDNN's own locks taken.
        self.lock = threading.RLock()
        self.threads = Threads(survive_fork=found.cpu_runtime == _SEQUENTIAL_RUNTIME)
        if found.cpu_runtime == _OPENMP_RUNTIME:
            self.threads = OpenMpThreads(path, are_lost=has_lost_threads)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._before_fork, after_in_parent=self.lock.release, after_in_child=self._forked
            )

    def _declare(self, name: str, result: Any, kinds: str) -> Callable[..., Any]:
        function = getattr(self._dll, name)
        function.restype, function.argtypes = result, [_ARGUMENT_TYPES[kind] for kind in kinds]
        return function  # type: ignore[no-any-return]

    def call(self, name: str, *arguments: Any) -> None:
        status = self.functions[name](*arguments)
        if status:
            raise Declined(f"dnnl_{name} gave status {status}")

    def _before_fork(self) -> None:
        self.lock.acquire()
        self.threads.before_fork()

    def _forked(self) -> None:
        self.lock.release()
        self.threads.after_fork_in_child()


# Threads may load it at the same time, and must then agree on one engine.
_loaded: list[NativeLibrary] = []


def library() -> NativeLibrary:
    """The first usable library. It stays loaded for the life of the process."""
    if not _loaded:
        _loaded.append(_load())
    return _loaded[0]


def _load() -> NativeLibrary:
    problems, has_lost_threads = [], may_have_lost_threads()
    for path in candidates():
        try:
            return NativeLibrary(path, has_lost_threads=has_lost_threads)
        except (OSError, AttributeError, Declined) as error:
            problems.append(f"{path} cannot be used: {error}")
    raise missing(problems)


@functools.cache
def is_loadable() -> bool:
    try:
        library()
    except GraphError:
        return False
    return True
