"""How far a backend's results may lie from the reference's, because it rounds in another way."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.algebra import ROUNDINGS
from graphdef.ir.ops.traits import AFFINE, POOLS, REDUCTIONS, SUMS
from graphdef.testing.comparing.closeness import is_inexact
from graphdef.testing.comparing.noise import Jiggler, is_product
from graphdef.testing.comparing.probes import Compute, Probe
from graphdef.testing.comparing.sides import Result, Side
from graphdef.testing.comparing.slack import Slack, widened
from graphdef.testing.fuzzing.accuracy import Widener
from graphdef.testing.fuzzing.histories import Request, replay

_MOST_JIGGLES = 16
_EXACT_ON_WHOLE_NUMBERS = AFFINE | POOLS | SUMS
# Sums of a few hundred such products still fit the 24 bits of a float32, in whatever order they are taken.
_LARGEST_EXACT_PRODUCT, _LARGEST_EXACT_NUMBER = 1 << 16, 1 << 20


class Leeway:
    """Slacks for each run of a history. They are only worked out, and then widened, while a result is outside them."""

    def __init__(self, reference: Side, history: Sequence[Request], results: Sequence[Result]) -> None:
        self._reference, self._history, self._results = reference, history, results
        self._roundings = chain(map(_InexactJiggler, range(_MOST_JIGGLES)), [_AccurateSums()])
        # By run and label. None where rounding decides whether the run fails.
        self.slacks: list[dict[str, Slack] | None] = [{} for _ in history]

    def widen(self) -> bool:
        """Make room for one more way of rounding, unless enough have been tried."""
        rounding = next(self._roundings, None)
        if rounding is None:
            return False
        for index, moved in enumerate(replay(self._reference, self._history, [rounding])):
            plain, slack = self._results[index], self.slacks[index]
            if isinstance(plain, GraphError) != isinstance(moved, GraphError):
                self.slacks[index] = None
            elif slack is not None and isinstance(plain, dict) and isinstance(moved, dict):
                slack |= {label: widened(slack.get(label, 0), x, moved.get(label)) for label, x in plain.items()}
        return True


class _AccurateSums(Widener):
    """The reference's own error grows with the length of a sum, and a backend is not wrong for having less."""

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        return super().kernel(node, inputs, compute) if node.op in SUMS and node.op in REDUCTIONS else compute(inputs)


class _InexactJiggler(Probe):
    """Arithmetic on small whole numbers that gives a whole number has one right result, which this leaves alone."""

    def __init__(self, seed: int) -> None:
        self._jiggler = Jiggler(seed)

    def kernel(self, node: Node, inputs: list[Any], compute: Compute) -> list[Any]:
        outputs = compute(inputs)
        if node.op in ROUNDINGS:
            return outputs
        moved = self._jiggler.kernel(node, inputs, lambda given: outputs if given is inputs else compute(given))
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
