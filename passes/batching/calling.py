"""How a batched function is asked for, and what comes back."""

from attrs import frozen

from graphdef.ir.attributes import FunctionRef
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.report import Fallback


@frozen
class CallForm:
    """How a batched function is called.

    It takes the number of rows first if `takes_size`, and gives it back first if `returns_size`, as a loop's body must.
    `forced` says which results must be batched even if the rows share them; None means all.
    """

    forced: tuple[bool, ...] | None = ()
    runs_strays: bool = True
    takes_size: bool = True
    returns_size: bool = False


@frozen
class Batched:
    """A batched function, and which of its results are batched.

    If it `may_be_ragged`, it fails when its rows give results of different shapes.
    """

    ref: FunctionRef
    results: tuple[Operand, ...]
    fallbacks: tuple[Fallback, ...]
    may_be_ragged: bool = False

    @property
    def flags(self) -> tuple[bool, ...]:
        return tuple(x.batched for x in self.results)
