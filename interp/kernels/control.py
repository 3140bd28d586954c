"""Ops that order, check, print and route. The planner gives loops and dead values their meaning."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require, scalar, zeros
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import DEAD
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.shape import Shape

_MOST_SUMMARIZED = 10_000
_is_silenced = ContextVar("is_silenced", default=False)


@kernel("NoOp", "ControlTrigger", EFFECTS_OP)
def no_op() -> None:
    return None


@kernel("_Retval")
def sink(x: Array) -> None:
    return None


@kernel("Placeholder", "PlaceholderV2", "_Arg")
def unfed() -> Array:
    raise GraphError("it must be fed")


@kernel(RESULT_OP)
@kernel("Enter", "RefEnter", "Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond")
def forward(x: Any) -> Any:
    return x


@kernel("Switch", "RefSwitch")
def switch(data: Any, predicate: Array) -> tuple[Any, Any]:
    return (DEAD, data) if scalar(predicate, "the predicate") else (data, DEAD)


@kernel("_SwitchN")
def switch_n(data: Array, index: Array, *, num_outs: int) -> Any:
    taken = scalar(index, "the index")
    outputs = [DEAD] * num_outs
    outputs[taken if 0 <= taken < num_outs else -1] = data
    return outputs if num_outs > 1 else data


@kernel("Merge", "RefMerge")
def merge(inputs: list[Any]) -> tuple[Any, Any]:
    for index, value in enumerate(inputs):
        if value is not DEAD:
            return value, np.array(index, np.int32)
    return DEAD, DEAD


@kernel("RefSelect")
def ref_select(index: Array, inputs: list[Any]) -> Any:
    chosen = scalar(index, "the index")
    require(0 <= chosen < len(inputs), f"index {chosen} is not in [0, {len(inputs)})")
    return inputs[chosen]


@kernel("FakeParam")
def fake_param(*, dtype: DType, shape: Shape) -> Array:
    """Stands in for a value that only the other branch of an If has. Nothing reads it."""
    return zeros([size or 0 for size in shape.dims or ()], dtype.numpy)


@kernel("DeviceIndex")
def device_index(*, device_names: tuple[str, ...]) -> Array:
    return np.array(device_names.index("CPU") if "CPU" in device_names else len(device_names), np.int32)


def _summary(tensors: list[Array], summarize: int) -> str:
    most = summarize if 0 <= summarize < _MOST_SUMMARIZED else _MOST_SUMMARIZED

    def summary(x: Array) -> str:
        items = (_printable(item) if isinstance(item, bytes) else str(item) for item in x.flat[:most])
        return f"[{' '.join(items)}{'...' if x.size > most else ''}]"

    return " ".join(map(summary, tensors))


def _printable(text: bytes) -> str:
    """Text from a graph must not drive a terminal."""
    decoded = text.decode(errors="backslashreplace")
    return "".join(char if char.isprintable() or char in "\n\t" else repr(char)[1:-1] for char in decoded)


@kernel("Assert")
def assert_(condition: Array, data: list[Array], *, summarize: int) -> None:
    if not scalar(condition, "the condition"):
        raise GraphError(f"assertion failed: {_summary(data, summarize)}")


@contextmanager
def silenced() -> Iterator[None]:
    """No node prints in this thread: a check runs a graph many times, on inputs that mean nothing to the user."""
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)


def _show(text: str) -> None:
    if not _is_silenced.get():
        print(text, end="", file=sys.stderr)


@kernel("Print")
def print_(x: Array, data: list[Array], *, message: bytes, first_n: int, summarize: int, context: Context) -> Array:
    if first_n < 0 or next(context.private("prints", lambda: iter(range(first_n, 0, -1))), False):
        _show(_printable(message) + _summary(data, summarize) + "\n")
    return x


@kernel("PrintV2")
def print_v2(text: Array, *, end: bytes) -> None:
    """Whatever `output_stream` says, which may be a file, this goes to standard error."""
    _show(_printable(scalar(text, "the text") + end))
