"""What an Interpreter keeps between runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from graphdef.interp.values import Variable
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError

Item = TypeVar("Item")

# As a `shared_name`, this asks for a new resource each time.
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


class State:
    """Variables, tables and random streams. They go by name, so that plans of rewritten graphs share them."""

    def __init__(self, seed: int | None = None) -> None:
        self._seed = seed
        self._kept: dict[Hashable, Any] = {}
        self.variables: dict[str, Variable] = {}

    def keep(self, key: Hashable, make: Callable[[], Item]) -> Item:
        """What is kept under `key`, made the first time."""
        item: Item = self._kept[key] if key in self._kept else self._kept.setdefault(key, make())
        return item

    def kept(self) -> dict[Hashable, Any]:
        return dict(self._kept)

    def variable(self, container: str, name: str, dtype: DType) -> Variable:
        if name == ANONYMOUS:
            return Variable("<anonymous>", dtype)
        key = f"{container}:{name}" if container not in ("", "localhost") else name
        variable = self.variables.get(key) or self.variables.setdefault(key, Variable(key, dtype))
        if variable.dtype is not dtype:
            raise GraphError(f"variable {key!r:.200} is {variable.dtype}, not {dtype}")
        return variable

    def new_stream(self, name: str, seed: int, seed2: int) -> np.random.Generator:
        """Random numbers for a node, fixed by its own seeds, or else by the Interpreter's seed and its name."""
        if seed or seed2:
            return np.random.default_rng([seed % 2**64, seed2 % 2**64])
        if self._seed is None:
            return np.random.default_rng()
        return np.random.default_rng([self._seed % 2**64, len(name), *name.encode(errors="replace")])
