"""What a batching rule is given, and how it declines."""

from attrs import frozen

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.refs import Ref
from graphdef.ir.shape import Dims
from graphdef.passes.shapes.facts import UNKNOWN, Fact


class CannotBatchError(GraphError):
    """Raised by a rule, with the reason, to have its node run in a loop over the rows."""


@frozen
class Operand:
    """A tensor of the new graph. A batched one has the rows on axis 0; any other is shared by all rows.

    `fact`, and with it `rank`, `shape` and `value`, describes one row. `role` is the op's name for the input.
    """

    ref: Ref
    batched: bool
    fact: Fact = UNKNOWN
    role: str = ""

    @property
    def dtype(self) -> DType | None:
        return self.fact.dtype

    @property
    def rank(self) -> int | None:
        return self.fact.rank

    @property
    def shape(self) -> Dims | None:
        return self.fact.shape

    @property
    def value(self) -> Array | None:
        """The value in every row, if it is small and known before the graph runs."""
        return self.fact.value

    def shared(self) -> Ref:
        """The tensor, for a rule that needs it to be the same in every row."""
        if self.batched:
            raise CannotBatchError(f"its input {self.role!r} differs between rows")
        return self.ref

    def constant(self) -> Array:
        """The value, for a rule that needs to know it."""
        if self.value is None:
            self.shared()
            raise CannotBatchError(f"its input {self.role!r} is not a constant")
        return self.value

    def known_rank(self) -> int:
        """The rank of a row, for a rule that needs to know it."""
        if self.rank is None:
            raise CannotBatchError(f"the rank of its input {self.role!r} is unknown")
        return self.rank
