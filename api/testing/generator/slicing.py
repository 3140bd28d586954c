"""Taking tensors apart and putting them together."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.traits import TENSOR_SCATTERS
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import ANYTHING, REALS, SIGNED, Draft, Drawn, require
from graphdef.testing.generator.elementwise import unary, use
from graphdef.testing.generator.moves import move, spelled

# Where an index repeats, which update wins is not defined.
_SCATTERS = spelled(TENSOR_SCATTERS - {"TensorScatterUpdate"}) + " ScatterNd"


def _sliced(draft: Draft, x: Drawn) -> Drawn:
    choose = draft.choose
    begins = [choose.below(size) if size and choose.chance(0.3) else 0 for size in x.shape]
    rests = [size - begin for size, begin in zip(x.shape, begins, strict=True)]
    return draft.op("Slice", x, begins, [choose.pick((-1, rest, rest, min(rest, 1), rest // 2)) for rest in rests])


def _strided(draft: Draft, x: Drawn) -> Drawn:
    """Each axis is taken whole, backwards, in part, or at one index."""
    choose = draft.choose
    rows: list[tuple[int, int, int]] = []
    masks = dict.fromkeys(("begin_mask", "end_mask", "shrink_axis_mask", "new_axis_mask", "ellipsis_mask"), 0)

    def add(row: tuple[int, int, int], *flags: str) -> None:
        for flag in flags:
            masks[flag] |= 1 << len(rows)
        rows.append(row)

    require(x.rank and x.array.size)
    sizes = x.shape[: choose.between(1, x.rank)]
    if choose.chance(0.12):
        add((0, 0, 1), "ellipsis_mask")
        sizes = x.shape[-len(sizes) :]
    for size in sizes:
        if choose.chance(0.07):
            add((0, 0, 1), "new_axis_mask")
        kind, index = choose.below(6), draft.axis(size)
        if kind < 3:
            add((0, 0, choose.pick((1, 1, 1, -1, 2))), "begin_mask", "end_mask")
        elif kind == 3:
            add((index, index + 1, 1), "shrink_axis_mask")
        else:
            row = choose.pick((0, index)), choose.pick((size, size, -1, index + 1)), choose.pick((1, 1, 2))
            add(row, *choose.subset(("begin_mask", "end_mask"), 0.25))
    return draft.op("StridedSlice", x, *zip(*rows, strict=True), **masks)


def _picked(draft: Draft, x: Drawn) -> Drawn:
    """One index of one axis, as `x[:, i]` gives."""
    axis = draft.choose.below(x.rank)
    require(x.shape[axis])
    index, whole = draft.choose.below(x.shape[axis]), (1 << axis) - 1
    bounds = [0] * axis + [index], [0] * axis + [index + 1], [1] * (axis + 1)
    return draft.op("StridedSlice", x, *bounds, begin_mask=whole, end_mask=whole, shrink_axis_mask=1 << axis)


def _gathered(draft: Draft, x: Drawn) -> Drawn:
    choose, axis = draft.choose, draft.axis(x.rank)
    if x.rank > 1 and choose.chance(0.15):
        return draft.op("GatherV2", x, draft.indices((x.shape[0], 2), x.shape[1]), 1, batch_dims=1)
    shape = choose.pick(((x.shape[axis],), (x.shape[axis],), (), (1,), (2, 2)))
    return draft.op("GatherV2", x, draft.indices(shape, x.shape[axis]), axis)


@move(20, "Slice StridedSlice")
def slices(draft: Draft) -> Drawn:
    x = draft.operand(ANYTHING, 1)
    take = _sliced if draft.pick_op("Slice StridedSlice") == "Slice" else _strided
    return take(draft, take(draft, x)) if draft.choose.chance(0.3) else take(draft, x)


@move(9, "GatherV2 Gather GatherNd")
def gather(draft: Draft) -> Drawn:
    op, x = draft.pick_op("GatherV2 GatherV2 GatherV2 GatherV2 Gather GatherNd"), draft.operand(REALS, 1, 3)
    if op == "GatherV2":
        return _gathered(draft, x)
    return draft.op(op, x, draft.indices((2, 1), x.shape[0]))


def _siblings(draft: Draft, x: Drawn, axis: int | None) -> list[Drawn]:
    """`x` among tensors and constants that can be joined to it."""
    choose, parts = draft.choose, [x]
    for _ in range(choose.pick((1, 1, 2, 2, 3, 0))):
        shape = list(x.shape)
        if axis is not None and choose.chance(0.3):
            shape[axis] = choose.below(3)
        make = constant if choose.chance(0.4) else Draft.shaped
        parts.append(make(draft, x.dtype, tuple(shape)))
    return choose.shuffled(parts)


def _concatenated(draft: Draft, parts: list[Drawn], axis: int) -> Drawn:
    return draft.op("ConcatV2", parts * 2 if len(parts) == 1 else parts, axis)


def _split(draft: Draft, x: Drawn, axis: int) -> list[Drawn]:
    size = x.shape[axis]
    if draft.pick_op("Split Split SplitV") == "Split":
        counts = [count for count in (2, 2, 3, 3, 4) if size % count == 0]
        return draft.multi("Split", axis, x, num_split=draft.choose.pick([*counts, *counts, 1]))
    first = draft.choose.below(size + 1)
    return draft.multi("SplitV", x, [first, draft.choose.pick((-1, size - first))], axis, num_split=2)


def _reordered(draft: Draft, parts: list[Drawn]) -> list[Drawn]:
    """The parts as they came, or nearly."""
    choose = draft.choose
    kind = choose.below(8)
    if kind == 4 and parts[0].dtype in SIGNED:
        return [unary(draft, part) if choose.chance() else part for part in parts]
    return {5: parts[::-1], 6: parts[::-1], 7: parts[:-1] or parts, 3: [choose.pick(parts) for _ in parts]}.get(
        kind, parts
    )


@move(12, "ConcatV2")
def concat(draft: Draft) -> list[Drawn]:
    choose, x = draft.choose, draft.operand(ANYTHING, 1, 3)
    axis = draft.axis(x.rank)
    joined = _concatenated(draft, _siblings(draft, x, axis), axis)
    if choose.chance(0.4):
        return [joined]
    axis = axis if choose.chance() else draft.axis(x.rank)
    if choose.chance():
        return [_concatenated(draft, _siblings(draft, joined, axis), axis)]
    return use(draft, _split(draft, joined, axis))


@move(22, "Split SplitV")
def split(draft: Draft) -> list[Drawn]:
    x = draft.operand(REALS, draft.choose.pick((1, 2)), 3)
    axis = draft.axis(x.rank)
    parts = _split(draft, x, axis)
    if draft.choose.chance():
        return use(draft, parts)
    return [_concatenated(draft, _reordered(draft, parts), axis if draft.choose.chance(0.6) else draft.axis(x.rank))]


@move(18, "Pack")
def pack(draft: Draft) -> list[Drawn]:
    choose, x = draft.choose, draft.operand(REALS, draft.choose.pick((1, 1, 0)), 2)
    axis = choose.between(-x.rank - 1, x.rank)
    packed = draft.op("Pack", _siblings(draft, x, None), axis=axis)
    if choose.chance(0.2):
        return [packed]
    if choose.chance(0.6):
        return [choose.pick((_picked, _picked, _picked, _strided, _gathered))(draft, packed)]
    return use(draft, _unpacked(draft, packed, axis if choose.chance() else draft.axis(packed.rank)))


def _unpacked(draft: Draft, x: Drawn, axis: int) -> list[Drawn]:
    require(1 <= x.shape[axis] <= 4)
    return draft.multi("Unpack", x, num=x.shape[axis], axis=axis)


@move(16, "Unpack")
def unpack(draft: Draft) -> list[Drawn]:
    x = draft.operand(REALS, draft.choose.pick((1, 2)), 3)
    axis = draft.axis(x.rank)
    parts = _unpacked(draft, x, axis)
    if draft.choose.chance():
        return use(draft, parts)
    return [draft.op("Pack", _reordered(draft, parts), axis=axis if draft.choose.chance(0.6) else draft.axis(x.rank))]


@move(2, "OneHot")
def one_hot(draft: Draft) -> Drawn:
    indices, dtype = draft.indices(draft.sizes(draft.choose.below(3)), 4), draft.choose.pick(SIGNED)
    axis = draft.choose.between(-1, indices.rank)
    return draft.op("OneHot", indices, 3, constant(draft, dtype), constant(draft, dtype), axis=axis)


@move(2, _SCATTERS)
def scatter(draft: Draft) -> Drawn:
    op, x = draft.pick_op(_SCATTERS), draft.operand((DType.float32, DType.int32), 1, 3)
    indices, updates = draft.indices((2, 1), x.shape[0], [DType.int32]), draft.shaped(x.dtype, (2, *x.shape[1:]))
    return draft.op(op, indices, updates, x.shape) if op == "ScatterNd" else draft.op(op, x, indices, updates)
