"""Differential testing: compare two graphs, hunt for the faults of a pass, and shrink what shows them."""

from typing import TYPE_CHECKING

from graphdef.ir.lazy import lazy_exports

if TYPE_CHECKING:
    from graphdef.testing.comparing.comparison import Comparison, compare
    from graphdef.testing.comparing.measuring import measure_error
    from graphdef.testing.fuzzing.checking import check_pass, check_runtime
    from graphdef.testing.fuzzing.commands import CommandPass
    from graphdef.testing.fuzzing.conformance import BackendReport, check_backend
    from graphdef.testing.fuzzing.replays import replay
    from graphdef.testing.fuzzing.reports import PassReport
    from graphdef.testing.proving.proof import Proof, prove
    from graphdef.testing.shrinking.reducing import reduce

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "graphdef.testing.fuzzing.checking": "check_pass check_runtime",
        "graphdef.testing.fuzzing.commands": "CommandPass",
        "graphdef.testing.comparing.comparison": "Comparison compare",
        "graphdef.testing.fuzzing.conformance": "BackendReport check_backend",
        "graphdef.testing.comparing.measuring": "measure_error",
        "graphdef.testing.proving.proof": "Proof prove",
        "graphdef.testing.shrinking.reducing": "reduce",
        "graphdef.testing.fuzzing.replays": "replay",
        "graphdef.testing.fuzzing.reports": "PassReport",
        "graphdef.testing.strategies": "strategies",
    },
)

# `strategies` is left out so that a star import does not need Hypothesis.
__all__ = [
    "BackendReport",
    "CommandPass",
    "Comparison",
    "PassReport",
    "Proof",
    "check_backend",
    "check_pass",
    "check_runtime",
    "compare",
    "measure_error",
    "prove",
    "reduce",
    "replay",
]
