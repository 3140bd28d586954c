"""The table of lowerings."""

import functools
import importlib
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from graphdef.interp.backends.numpy.terms import TracedNode
from graphdef.ir.dtypes import Array
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.ops.traits import PLAIN_IDENTITIES, RESHAPES, SLICES

Lowering: TypeAlias = Callable[..., Array | Sequence[Array] | None]
AnyLowering = TypeVar("AnyLowering", bound=Lowering)

FORWARDING_OPS = PLAIN_IDENTITIES | {"IdentityN", RESULT_OP}
VIEW_OPS = RESHAPES | SLICES | {"Transpose"}
_FAMILIES = ("patterns", "elementwise", "activations", "arrays", "products", "convolutions", "pools", "reductions")

_lowerings: dict[str, list[tuple[bool, Lowering, str]]] = {}


def lowers(*ops: str, kinds: str = "f", pattern: bool = False) -> Callable[[AnyLowering], AnyLowering]:
    """Register a lowering for results of these NumPy kinds. One for a `pattern` of nodes is tried first."""

    def register(function: AnyLowering) -> AnyLowering:
        for op in ops:
            _lowerings.setdefault(op, []).append((pattern, function, kinds))
            _lowerings[op].sort(key=lambda entry: not entry[0])
        return function

    return register


@functools.cache
def lowered_ops() -> Collection[str]:
    for family in _FAMILIES:
        importlib.import_module(f"{__package__}.{family}")
    return _lowerings.keys()


def lower(site: TracedNode) -> Sequence[Array] | None:
    for _, lowering, kinds in _lowerings[site.op]:
        result = lowering(site, *site.arrays) if site.dtype.kind in kinds else None
        if result is not None:
            return [result] if isinstance(result, np.ndarray) else result
    return None
