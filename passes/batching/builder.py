"""The builder that batching rules write with."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import evolve

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.refs import Ref, producer
from graphdef.passes.batching.calling import Batched
from graphdef.passes.batching.definitions import Definitions
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.report import Fallback
from graphdef.passes.batching.shaping import Dim, Piece, ShapedBuilder
from graphdef.passes.batching.variants import is_empty_list, maker_of
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.inference import Shapes
from graphdef.passes.shapes.sizes import fresh_symbol


class BatchBuilder(ShapedBuilder):
    """`size` is the number of rows, and `results` has the facts of one row of each output of the node in hand."""

    def __init__(self, functions: Definitions, shapes: Shapes, avoiding: Iterable[str]) -> None:
        super().__init__(functions.graph, shapes, avoiding)
        self.functions = functions
        self.size: Ref = ""
        self.results: list[Fact] = []
        self.fallbacks: list[Fallback] = []
        self.calls_ragged = False  # Whether the node in hand uses a function that `may_be_ragged`.
        self._size_symbol = fresh_symbol()

    def set_size(self, ref: Ref) -> None:
        self.size = self.declare(ref, Fact.of_items([self._size_symbol], DType.int32, scalar=True))

    def declare_operand(self, x: Operand) -> None:
        """What is known of a row tells what is known of the whole tensor."""
        if not x.batched:
            self.declare(x.ref, x.fact)
        elif x.dtype is DType.variant:
            self.declare(x.ref, Fact(x.dtype, ()))  # The batch axis is inside, so the row's contents do not hold.
        elif x.fact.sizes is not None:
            self.declare(x.ref, Fact(x.dtype, (self._size_symbol, *x.fact.sizes)))

    def use(self, function: Batched) -> FunctionRef:
        """Take a batched function's fallbacks into the report."""
        self.fallbacks += function.fallbacks
        self.calls_ragged |= function.may_be_ragged
        return function.ref

    def dim(self, ref: Ref, axis: int) -> Dim:
        sizes = self.fact(ref).sizes
        return self.size if sizes and sizes[axis] == self._size_symbol else super().dim(ref, axis)

    def batched(self, x: Operand) -> Ref:
        """The tensor with a batch axis. A shared one is repeated for each row."""
        if x.batched:
            return x.ref
        if x.dtype is DType.resource:
            raise CannotBatchError("each row would need a resource of its own")
        return self._batched_variant(x) if x.dtype is DType.variant else self.tile(x.ref, self.size)

    def _batched_variant(self, x: Operand) -> Ref:
        """A shared container as a batched one. Its contents are out of sight, so it is made again as it was made."""
        maker = maker_of(self, x.ref)
        inputs = [Operand(ref, False, self.fact(ref)) for ref in maker.inputs]
        if maker.op == "OptionalNone":
            return x.ref
        self.waits.append(producer(x.ref))
        if is_empty_list(self, x):
            return self.like(maker, self.element_shape(inputs[0]), inputs[1].ref)
        if maker.op == "OptionalFromValue":
            return self.like(maker, list(map(self.batched, inputs)))
        if maker.op == "TensorListFromTensor":
            return self.like(maker, self.move_axis(self.batched(inputs[0]), 0, 1), self.element_shape(inputs[1]))
        raise CannotBatchError("a tensor list or other container that the rows share would have to be split among them")

    def element_shape(self, shape: Operand) -> Ref:
        """The `element_shape` input of an op on a batched list. A scalar means an unknown rank."""
        if shape.fact.rank is None:
            raise CannotBatchError("the rank of its element shape is unknown")
        return shape.shared() if shape.rank == 0 else self.vector(self.size, shape.shared())

    def row_shape(self, x: Operand) -> Ref:
        return self.shape(x.ref, int(x.batched))

    def row_rank(self, x: Operand) -> Dim:
        return self.calc("Sub", self.rank(x.ref), int(x.batched)) if x.rank is None else x.rank

    def reshape_rows(self, ref: Ref, *pieces: Piece) -> Ref:
        return self.reshape(ref, self.size, *pieces)

    def fold(self, x: Operand) -> Ref:
        """Merge the batch axis with the first axis of the rows: [B, N, ...] becomes [B * N, ...]."""
        ref = self.batched(x)
        return self.reshape(ref, self.product(self.size, self.dim(ref, 1)), self.shape(ref, 2))

    def unfold(self, ref: Ref, x: Operand) -> Ref:
        """Undo `fold(x)` on a result that has kept its first axis."""
        return self.reshape_rows(ref, self.dim(x.ref, int(x.batched)), self.shape(ref, 1))

    def with_rank(self, x: Operand, rank: int) -> Operand:
        """The operand of an op that takes only this rank. If its rank is unknown, it is checked at run time."""
        if x.rank is not None:
            if x.rank != rank:
                raise CannotBatchError(f"its input {x.role!r} has rank {x.rank}, not {rank}")
            return x
        checked = self.op("EnsureShape", x.ref, shape=[None] * (rank + x.batched))
        return evolve(x, ref=checked, fact=Fact(x.dtype, [None] * rank))

    def require_axes(self, x: Operand, count: int) -> None:
        """Fail, as the op would, if a row has fewer axes: the batch axis must not stand in for one of them."""
        if x.rank is None and count > 0:
            index = -count - x.batched
            shape = self.op("Shape", x.ref)
            name = f"needs_rank_{count}_or_more"
            check = self.op("StridedSlice", shape, [index], [index + 1], [1], shrink_axis_mask=1, name=name)
            self.waits.append(producer(check))
        elif x.rank is not None and x.rank < count:
            raise CannotBatchError(f"its input {x.role!r} has fewer than {count} axes")

    def sizes_from(self, row: Fact, operands: Iterable[Operand]) -> list[Dim | None]:
        """The sizes of a row of known rank, as far as they are known or equal to sizes of these operands."""
        places = {size: (x.ref, axis + x.batched) for x in operands for axis, size in enumerate(x.fact.sizes or ())}
        places.pop(None, None)
        return [
            size if isinstance(size, int) else self.dim(*places[size]) if size in places else None
            for size in row.sizes or ()
        ]

    def shape_from(self, row: Fact, operands: Iterable[Operand]) -> Ref | None:
        """The shape of a row if it follows from those of these operands, which makes it the same in every row."""
        if row.sizes is None:
            return next((self.row_shape(x) for x in operands if x.fact.same_shape(row)), None)
        sizes = self.sizes_from(row, operands)
        return None if None in sizes else self.vector([size for size in sizes if size is not None])
