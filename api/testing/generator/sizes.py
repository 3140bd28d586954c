"""Sizes that depend on values or on earlier runs, and the nodes that would show it if one were taken for fixed."""

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.testing.generator.draft import Draft, Drawn, require
from graphdef.testing.generator.functions import Body, loop
from graphdef.testing.generator.moves import move

_TYPES = (DType.float32, DType.float32, DType.int32)
_MEASURES = "Size Size Shape Shape ZerosLike OnesLike Sum"


def _count(draft: Draft, bound: int = 4) -> Drawn:
    """A number under `bound` that is fed."""
    return draft.fresh(DType.int32, (), bound)


def _vector(draft: Draft) -> Drawn:
    return draft.fresh(draft.choose.pick(_TYPES), (draft.choose.between(3, 6),))


def _is_positive(draft: Draft, x: Drawn) -> Drawn:
    return draft.op("Greater", x, draft.const(0, x.dtype))


def _reworked(draft: Draft, x: Drawn) -> Drawn:
    """A tensor whose size follows from that of `x`, by an op that a compiler makes a view or a plain call of."""
    op = draft.pick_op("StridedSlice Neg Cast Reshape ExpandDims Transpose ConcatV2 AddV2")
    if op == "StridedSlice" and x.rank:
        return draft.op(op, x, [0], [0], [draft.choose.pick((1, -1, 2))], begin_mask=1, end_mask=1)
    if op == "Cast":
        return draft.op(op, x, DstT=DType.float32)
    if op in ("Reshape", "ExpandDims"):
        return draft.op(op, x, [-1] if op == "Reshape" else 0)
    if op == "Transpose":
        return draft.op(op, x, np.arange(x.rank)[::-1])
    if op == "ConcatV2" and x.rank:
        return draft.op(op, [x, x], 0)
    return draft.op(op, x, x) if op == "AddV2" else draft.op("Neg", x)


def _measured(draft: Draft, x: Drawn) -> Drawn:
    """A result that tells the size of `x`, and mostly nothing of its elements."""
    for _ in range(draft.choose.below(3)):
        x = _reworked(draft, x)
    op = draft.pick_op(_MEASURES)
    return draft.op(op, x, np.arange(x.rank)) if op == "Sum" else draft.op(op, x)


@move(3, "Where Unique DynamicPartition NonMaxSuppressionV3", _MEASURES)
def sized_by_elements(draft: Draft) -> Drawn:
    x, op = _vector(draft), draft.pick_op("Where Where Unique DynamicPartition NonMaxSuppressionV3")
    if op == "Where":
        found = draft.op(op, _is_positive(draft, x))
        return _measured(draft, draft.op("GatherV2", x, found, 0) if draft.choose.chance(0.3) else found)
    if op == "Unique":
        return _measured(draft, draft.op(op, draft.fresh(DType.int32, x.shape, 4)))
    if op == "DynamicPartition":
        parts = draft.multi(op, x, draft.fresh(DType.int32, x.shape, 2), num_partitions=2)
        return _measured(draft, draft.choose.pick(parts))
    boxes = draft.const([[start, 0, start + 2, 1] for start in range(x.shape[0])], DType.float32)
    scores = draft.op("Cast", draft.fresh(DType.int32, x.shape, 1 << 20), DstT=DType.float32)
    limits = (draft.const(limit, DType.float32) for limit in (0.25, 1 << 19))
    return _measured(draft, draft.op(op, boxes, scores, 4, *limits))


@move(3, "Range Fill Tile Slice Pad Reshape TopKV2", _MEASURES)
def sized_by_argument(draft: Draft) -> Drawn:
    op, x, count = draft.pick_op("Range Fill Tile Slice Pad Reshape TopKV2"), _vector(draft), _count(draft)
    sizes = draft.op("Pack", [count])
    if op == "Range":
        y = draft.op(op, 0, count, 1)
    elif op == "Fill":
        y = draft.op(op, sizes, draft.const(2, x.dtype))
    elif op == "Slice":
        y = draft.op(op, x, [0], sizes)
    elif op == "Pad":
        y = draft.op(op, x, draft.op("Reshape", draft.op("Pack", [count, count]), [1, 2]))
    elif op == "Reshape":
        rows = draft.op("AddV2", count, 1)
        y = draft.op(op, draft.fresh(x.dtype, (12,)), draft.op("Pack", [rows, draft.const(-1)]))
    else:
        y = draft.op(op, x, sizes if op == "Tile" else count)
    return _measured(draft, y)


@move(2, "While StatelessWhile")
def sized_by_trips(draft: Draft) -> list[Drawn]:
    """A tensor that grows in each turn of a loop, and is measured both inside and after it."""
    x, trips = _vector(draft), _count(draft)

    def turn(body: Body) -> list[Drawn]:
        _, grown, total, piece = body.parameters
        grown = body.op("ConcatV2", [grown, piece], 0)
        return [grown, body.op("AddV2", total, body.op("Size", _reworked(body, grown)))]

    grown, total = loop(draft, [x, draft.const(0), x], turn, trips)
    return [_measured(draft, Drawn(grown.ref, np.tile(x.array, int(trips.array) + 1), x.dtype)), total]


@move(1, "TensorListFromTensor TensorListResize TensorListStack")
def sized_by_list(draft: Draft) -> Drawn:
    x, count, scalar = _vector(draft), _count(draft), draft.const(np.zeros(0, np.int32))
    items = draft.emit("TensorListResize", draft.emit("TensorListFromTensor", x, scalar), count)
    stacked = draft.emit("TensorListStack", items, scalar, element_dtype=x.dtype)
    return _measured(draft, Drawn(stacked, x.array[: int(count.array)], x.dtype))


@move(1, "MutableHashTableV2 LookupTableInsertV2 LookupTableSizeV2")
def sized_by_table(draft: Draft) -> Drawn:
    """A table that grows from run to run."""
    require(draft.is_main)
    keys, name = draft.fresh(DType.int64, (2,), 9), draft.build.unique_name("table")
    table = draft.emit("MutableHashTableV2", key_dtype=keys.dtype, value_dtype=keys.dtype, shared_name=name)
    size = draft.emit("LookupTableSizeV2", table, control_inputs=[draft.emit("LookupTableInsertV2", table, keys, keys)])
    count = Drawn(size, np.array(len(np.unique(keys.array)), np.int64), DType.int64)
    return _measured(draft, draft.op("Range", draft.const(0, DType.int64), count, draft.const(1, DType.int64)))


@move(3, "VarHandleOp VariableV2 AssignVariableOp Assign")
def resized_variable(draft: Draft) -> list[Drawn]:
    """A variable is read, and then given another shape than it declares, by a node that the read does not need."""
    require(draft.is_main)
    choose, x = draft.choose, _vector(draft)
    start, name = draft.array(x.dtype, (choose.between(1, 2),)), draft.build.unique_name("variable")
    value = draft.op("Slice", x, [0], draft.op("Pack", [_count(draft)])) if choose.chance() else x
    is_resource = choose.chance(0.6)
    kind, write = ("VarHandleOp", "AssignVariableOp") if is_resource else ("VariableV2", "Assign")
    variable = draft.emit(kind, dtype=x.dtype, shape=start.shape, shared_name=name)
    draft.init.append(draft.emit(write, variable, draft.build.const(start)))

    def reading(earlier: list[str]) -> str:
        """An Identity would alias a ref variable, so its read computes something."""
        if is_resource:
            return draft.emit("ReadVariableOp", variable, dtype=x.dtype, control_inputs=earlier)
        return draft.emit("Neg", variable, control_inputs=earlier)

    read = reading([])
    update = draft.emit(write, variable, value, validate_shape=False, control_inputs=[read])
    draft.effects.append(draft.emit("NoOp", control_inputs=[update]))
    before = _measured(draft, Drawn(read, start, x.dtype))
    if choose.chance(0.6):
        return [before]
    return [before, _measured(draft, value.renamed(reading([update])))]
