"""The table from op to function, in which each layer keeps its kernels or rules."""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from graphdef.ir.ops.scoping import RegistrationError, put
from graphdef.ir.ops.signatures import registered_signatures
from graphdef.ir.ops.traits import DEFINED, Trait

OpFunction: TypeAlias = Callable[..., Any]
AnyFunction = TypeVar("AnyFunction", bound=OpFunction)


class OpTable(Mapping[str, OpFunction]):
    """For an op, a user's function comes first, then ours for that very op, then ours for one of its traits.

    Ours stand in the files of `package`. Those are imported only until the op turns up, the ones named in `first`
    before the rest, which shortens start-up.
    """

    def __init__(self, what: str, package: str, first: str = "") -> None:
        self._what, self._package, self._first = what, package, first
        self._registered: dict[str, OpFunction] = {}
        self._by_op: dict[str, OpFunction] = {}
        self._by_trait: list[tuple[Trait, OpFunction]] = []
        self._is_loaded = False

    def built_in(self, *ops: str | Trait) -> Callable[[AnyFunction], AnyFunction]:
        """The decorator for the files of the package."""

        def add(function: AnyFunction) -> AnyFunction:
            for op in ops:
                if isinstance(op, Trait):
                    self._by_trait.append((op, function))
                elif self._by_op.setdefault(op, function) is not function:
                    raise RegistrationError(f"{op} has a {self._what} already, in {self._by_op[op].__module__}")
            self._by_trait.sort(key=lambda row: row[0] is DEFINED)  # A trait says more than a definition does.
            return function

        return add

    def register(self, *ops: str, override: bool = False) -> Callable[[AnyFunction], AnyFunction]:
        """The decorator for users."""
        if not all(isinstance(op, str) for op in ops):
            raise TypeError(f'name the op whose {self._what} this is, as in @decorator("MyOp")')

        def add(function: AnyFunction) -> AnyFunction:
            for op in () if override else ops:
                # A user's own op may have a rule of its own in place of the one that a trait gives it.
                known = self._registered.get(op) or (None if op in registered_signatures else self.get(op))
                if known not in (None, function):
                    raise RegistrationError(f"{op} has a {self._what} already. Pass override=True to replace it.")
            for op in ops:
                put(self._registered, op, function)
            return function

        return add

    def is_built_in(self, op: str) -> bool:
        """Whether the op has a function, and no user has had a hand in it."""
        return op not in self._registered and op not in registered_signatures and self.get(op) is not None

    def __getitem__(self, op: str) -> OpFunction:
        if op in self._registered:
            return self._registered[op]
        if (op not in self._by_op or op in DEFINED) and not self._is_loaded:
            self._load(until=None if op in DEFINED else op)
        if op in self._by_op and op not in DEFINED:
            return self._by_op[op]
        for trait, function in self._by_trait:
            if op in trait:
                return function
        raise KeyError(op)

    def __iter__(self) -> Iterator[str]:
        self._load()
        by_trait = (op for trait, _ in self._by_trait for op in sorted(trait))
        return iter(dict.fromkeys([*self._by_op, *by_trait, *self._registered]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _load(self, until: str | None = None) -> None:
        for module in self._modules:
            importlib.import_module(module)
            if until in self._by_op:
                return
        self._is_loaded = True

    @cached_property
    def _modules(self) -> list[str]:
        (folder,) = importlib.import_module(self._package).__path__
        names = [file[:-3] for file in sorted(os.listdir(folder)) if file.endswith(".py") and file[0] != "_"]
        return [f"{self._package}.{name}" for name in dict.fromkeys([*self._first.split(), *names])]
