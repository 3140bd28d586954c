"""How far a backend's results may lie from the reference's, because it rounds in another way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.algebra import ROUNDINGS
from graphdef.ir.ops.traits import AFFINE, POOLS, SUMS
from graphdef.testing.comparing.closeness import BITS, as_reals, difference, is_inexact
from graphdef.testing.comparing.noise import Jiggler, is_product
from graphdef.testing.comparing.probes import Compute, Probe
from graphdef.testing.comparing.sides import Result, Side
from graphdef.testing.fuzzing.histories import Run, replay

_JIGGLES = 6
_EXACT_ON_WHOLE_NUMBERS = AFFINE | POOLS | SUMS
# Sums of a few hundred such products still fit the 24 bits of a float32, in whatever order they are taken.
_LARGEST_EXACT_PRODUCT, _LARGEST_EXACT_NUMBER = 1 << 16, 1 << 20


def leeway(reference: Side, history: Sequence[Run], results: Sequence[Result]) -> list[dict[str, float] | None]:
    """For each run and label, a slack that covers other roundings. None where those decide whether the run fails."""
    slacks: list[dict[str, float] | None] = [{} for _ in history]
    for seed in range(_JIGGLES):
        for index, moved in enumerate(replay(reference, history, [_InexactJiggler(seed)])):
            plain, slack = results[index], slacks[index]
            if isinstance(plain, GraphError) != isinstance(moved, GraphError):
                slacks[index] = None
            elif slack is not None and isinstance(plain, dict) and isinstance(moved, dict):
                slack |= {k: max(slack.get(k, 0), 4 * _movement(v, moved.get(k))) for k, v in plain.items()}
    return slacks


class _InexactJiggler(Probe):
    """Arithmetic on small whole numbers that gives a whole number has one right result, which this leaves alone."""

    def __init__(self, seed: int) -> None:
        self._jiggler = Jiggler(seed)

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        outputs = compute(inputs)
        if node.op in ROUNDINGS:
            return outputs
        moved = self._jiggler.kernel(node, inputs, lambda _: outputs)
        if not _is_exact(node, [value for value in inputs if is_inexact(value)]):
            return moved
        return [np.where(_is_whole(plain), plain, other) for plain, other in zip(outputs, moved, strict=True)]


def _is_exact(node: Node, operands: Sequence[Array]) -> bool:
    if not operands or not (node.op in _EXACT_ON_WHOLE_NUMBERS or is_product(node.op)):
        return False
    if not all(value.dtype.char in "fd" and _is_whole(value).all() for value in operands):
        return False
    return not is_product(node.op) or np.prod([np.abs(x).max(initial=0) for x in operands]) <= _LARGEST_EXACT_PRODUCT


def _is_whole(value: Array) -> Array:
    return np.asarray((np.abs(value) <= _LARGEST_EXACT_NUMBER) & (np.floor(value) == value))


def _movement(plain: Any, moved: Any) -> float:
    """How far a result moved: infinitely far, if it is not a float or has jumped."""
    if not difference(plain, moved, BITS):
        return 0
    if not is_inexact(plain) or moved is None or plain.shape != moved.shape:
        return np.inf
    old, new = as_reals(plain), as_reals(moved)
    finite = np.isfinite(old)
    if (finite != np.isfinite(new)).any():
        return np.inf
    return float(np.abs(old[finite] - new[finite]).max(initial=0))
