"""Differential testing: compare two graphs, hunt for the faults of a pass, and shrink what shows them."""

from typing import TYPE_CHECKING

from graphdef.ir.lazy import lazy_exports

if TYPE_CHECKING:
    from graphdef.testing.checking import check_pass
    from graphdef.testing.commands import CommandPass
    from graphdef.testing.comparison import Comparison, compare
    from graphdef.testing.conformance import BackendReport, check_backend
    from graphdef.testing.measuring import measure_error
    from graphdef.testing.reduction import reduce
    from graphdef.testing.replays import replay
    from graphdef.testing.reports import PassReport

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "graphdef.testing.checking": "check_pass",
        "graphdef.testing.commands": "CommandPass",
        "graphdef.testing.comparison": "Comparison compare",
        "graphdef.testing.conformance": "BackendReport check_backend",
        "graphdef.testing.measuring": "measure_error",
        "graphdef.testing.reduction": "reduce",
        "graphdef.testing.replays": "replay",
        "graphdef.testing.reports": "PassReport",
        "graphdef.testing.strategies": "strategies",
    },
)

# `strategies` is left out so that a star import does not need Hypothesis.
__all__ = [
    "BackendReport",
    "CommandPass",
    "Comparison",
    "PassReport",
    "check_backend",
    "check_pass",
    "compare",
    "measure_error",
    "reduce",
    "replay",
]
