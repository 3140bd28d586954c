"""The choices that an Interpreter hands down to its plans."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from graphdef.interp.backend import Backend
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node

Compute: TypeAlias = Callable[[Sequence[Array]], list[Array]]
Intercept: TypeAlias = Callable[[Node, list[Array], Compute], list[Array]]

MAX_CALL_DEPTH = 2000


class Settings(NamedTuple):
    backend: Backend
    max_iterations: int | None
    max_call_depth: int
    intercept: Intercept | None
