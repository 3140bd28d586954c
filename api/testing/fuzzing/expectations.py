"""What a runtime must answer on one set of feeds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.testing.comparing.closeness import BITS, Tolerance, difference, is_inexact, mismatches
from graphdef.testing.comparing.noise import Jiggler
from graphdef.testing.comparing.probes import Probe
from graphdef.testing.comparing.sides import Feeds, Side, output_label
from graphdef.testing.fuzzing.accuracy import Ranges, Widener, without_noise
from graphdef.testing.fuzzing.contracts import Contract
from graphdef.testing.fuzzing.open_results import OpenResults, OtherChoices, OtherOrder

_JIGGLES, _CHOICES = 20, 8
_OF_ANOTHER_BACKEND = Tolerance(5, signed_zeros=False)


@attrs.frozen(eq=False)
class Expectation:
    """`values` are the reference's, for the outputs that are plain tensors."""

    side: Side
    feeds: Feeds
    contract: Contract
    values: dict[str, Array]

    @classmethod
    def of(cls, side: Side, feeds: Feeds, contract: Contract) -> Expectation | None:
        """None if the reference fails, or if any answer would do."""
        open_results, ranges = OpenResults(), Ranges()
        probes = [open_results, ranges] if contract.may_change & {"non_finite", "reassociation"} else [open_results]
        values = _outputs(side, feeds, *probes)
        is_excused = ("non_finite" in contract.may_change and ranges.has_non_finite) or (
            "reassociation" in contract.may_change and ranges.is_extreme
        )
        return None if values is None or open_results.is_met or is_excused else cls(side, feeds, contract, values)

    def is_met_by(self, answers: Mapping[str, Any]) -> bool:
        """Whether the answers agree without any excuse, and in something that could have been wrong."""
        has_substance = any(x.size and not (is_inexact(x) and np.isnan(x).all()) for x in self.values.values())
        return has_substance and not any(self._difference(name, answers.get(name)) for name in self.values)

    def complaint(self, answers: Mapping[str, Any]) -> tuple[str, str] | None:
        """The first wrong output and what is wrong, which neither rounding nor an open choice explains."""
        suspects = [name for name in self.values if self._difference(name, answers.get(name))]
        others = []
        for probe in self._other_ways() if suspects else ():
            if (other := _outputs(self.side, self.feeds, probe)) is not None:
                others.append(other)
            elif not isinstance(probe, Widener):
                return None  # Rounding decides whether the run fails.
        for name in suspects:
            old, new = self.values[name], answers.get(name)
            if new is None:
                return name, "is missing"
            left = without_noise(old, new, [(old, other[name]) for other in others])
            if self.contract.exact and (new.dtype, new.shape) == (old.dtype, old.shape):
                left = np.where(np.any([_moved(old, other[name]) for other in others], axis=0), left, new)
            if how := self._difference(name, left):
                return name, how.replace("was ", "should be ", 1)
        return None

    def _difference(self, name: str, answer: Array | None) -> str | None:
        exact = attrs.evolve(BITS, signed_zeros="signed_zeros" not in self.contract.may_change)
        return difference(self.values[name], answer, exact if self.contract.exact else _OF_ANOTHER_BACKEND)

    def _other_ways(self) -> Iterator[Probe]:
        yield from map(OtherChoices, range(_CHOICES))
        if "signed_zeros" in self.contract.may_change:
            yield from (OtherChoices(seed, any_zero=True) for seed in range(1, _JIGGLES))
        if not self.contract.exact:
            yield from (Widener(), *map(Jiggler, range(_JIGGLES)), *map(OtherOrder, range(_CHOICES)))


def _outputs(side: Side, feeds: Feeds, *probes: Probe) -> dict[str, Array] | None:
    result = side.run_afresh(feeds, 1, probes)[0]
    if isinstance(result, GraphError):
        return None
    plain = (name for name in side.fetches if side.graph.dtype_of(name) not in (DType.variant, DType.resource))
    return {name: value for name in plain if (value := result[output_label(name)]) is not None}


def _moved(old: Array, other: Array) -> Array:
    return mismatches(old, other, BITS) if old.shape == other.shape else np.ones(old.shape, bool)
