"""Ops that move elements about or look at shapes, mostly in pairs that may merge or cancel."""

import math

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.testing.generator.constants import broadcastable, constant
from graphdef.testing.generator.draft import ANYTHING, FLOATS, INDICES, NUMBERS, REALS, SIGNED, Draft, Drawn, require
from graphdef.testing.generator.elementwise import arithmetic_op, either_way, unary
from graphdef.testing.generator.moves import move
from graphdef.testing.generator.reductions import reduced


def _between(draft: Draft, x: Drawn) -> Drawn:
    """Now and then an op stands between the two of a pair."""
    if x.dtype not in SIGNED or not draft.choose.chance(0.2):
        return x
    if draft.choose.chance():
        return unary(draft, x)
    return either_way(draft, arithmetic_op(draft, x), x, constant(draft, x.dtype, x.shape[-1:]))


@move(20, "Transpose ConjugateTranspose")
def transposes(draft: Draft) -> Drawn:
    choose, x = draft.choose, draft.operand(NUMBERS, draft.choose.pick((2, 3, 3)))
    op = "ConjugateTranspose" if x.dtype.is_complex and choose.chance() else "Transpose"
    order = choose.shuffled(range(x.rank))
    x = draft.op(op, x, draft.ints(order))
    if choose.chance(0.3):
        return x
    order = choose.pick((np.argsort(order).tolist(), order, choose.shuffled(order), choose.shuffled(order)))
    return draft.op("Transpose", _between(draft, x), draft.ints(order))


def _regrouped(draft: Draft, shape: tuple[int, ...]) -> list[int]:
    """Other sizes for as many elements, or the same ones, perhaps with one left open."""
    choose, sizes = draft.choose, list(shape)
    kind = choose.below(5)
    if kind == 1:
        sizes = choose.shuffled(sizes)
    elif kind in (2, 3):
        cut = choose.below(len(sizes) + 1)
        sizes = [*sizes[:cut], math.prod(sizes[cut:])] if kind == 2 else [math.prod(sizes[:cut]), *sizes[cut:]]
    elif kind == 4:
        sizes.insert(choose.below(len(sizes) + 1), 1)
    loose = [axis for axis, size in enumerate(sizes) if size in draft.shared.loose or size > 4]
    if sizes and choose.chance(0.65 if loose else 0.3):
        sizes[choose.pick(loose or range(len(sizes)))] = -1
    return sizes


@move(16, "Reshape")
def reshapes(draft: Draft) -> Drawn:
    x = start = draft.operand(ANYTHING)
    x = draft.op("Reshape", x, draft.ints(_regrouped(draft, x.shape)))
    if draft.choose.chance(0.55):
        return x
    target = start.shape if draft.choose.chance(0.4) else _regrouped(draft, x.shape)
    return draft.op("Reshape", _between(draft, x), draft.ints(target))


def _size_of(draft: Draft, shape: Drawn, axis: int) -> Drawn:
    if draft.choose.chance(0.2):
        return draft.op("GatherV2", shape, axis, 0)
    return draft.op("StridedSlice", shape, [axis], [axis + 1], [1], shrink_axis_mask=1)


@move(16, "Reshape Shape")
def reshape_to_computed_shape(draft: Draft) -> Drawn:
    """The target is the shape of the same tensor or of another, whole or size by size."""
    choose, x = draft.choose, draft.operand(REALS, draft.choose.pick((1, 2, 2)), 3)
    model = x if choose.chance(0.4) else draft.fresh(x.dtype, tuple(choose.shuffled(x.shape)))
    shape = draft.op("Shape", model)
    if choose.chance():
        return draft.op("Reshape", x, shape)
    kept = choose.between(1, min(2, x.rank))
    sizes = [_size_of(draft, shape, axis) for axis in range(kept)]
    sizes.append(draft.const(-1 if choose.chance() else math.prod(model.shape[kept:])))
    return draft.op("Reshape", x, draft.op("Pack", choose.shuffled(sizes) if choose.chance(0.3) else sizes))


def _sizes_of(draft: Draft, x: Drawn) -> list[Drawn]:
    shape = draft.op("Shape", x)
    if draft.choose.chance():
        return draft.multi("Unpack", shape, num=x.rank)
    return [_size_of(draft, shape, axis) for axis in range(x.rank)]


def _computed_target(draft: Draft, sizes: list[Drawn]) -> Drawn:
    """These sizes, with two neighbours merged or the last split in two, and perhaps with one left open."""
    choose, sizes = draft.choose, list(sizes)
    kind, last = choose.below(3), int(sizes[-1].array)
    if kind == 1:
        cut = choose.below(len(sizes) - 1)
        sizes[cut : cut + 2] = [draft.op("Mul", *sizes[cut : cut + 2])]
    elif kind == 2 and last % 2 == 0:
        sizes[-1:] = [draft.const(2), draft.const(last // 2)]
    if choose.chance(0.7):
        sizes[choose.below(len(sizes))] = draft.const(-1)
    return draft.op("Pack", sizes)


@move(14, "Reshape Shape Pack")
def regroup_by_own_sizes(draft: Draft) -> Drawn:
    """As when attention flattens its steps, restores them and splits its heads. Beside a 0, -1 has its own rule."""
    choose = draft.choose
    leading = [choose.pick(sorted(draft.shared.loose) or (2, 3)) for _ in range(choose.pick((1, 2, 2)))]
    x = draft.fresh(choose.pick(SIGNED), (*leading, choose.pick((4, 4, 6, 1))))
    sizes = _sizes_of(draft, x)
    if choose.chance():
        x = draft.op("Reshape", x, draft.ints(choose.pick(([-1, x.shape[-1]], [-1]))))
    for _ in range(choose.pick((1, 2, 2))):
        x = draft.op("Reshape", _between(draft, x), _computed_target(draft, sizes))
    return x


@move(14, "Shape ShapeN Size Rank")
def measure(draft: Draft) -> list[Drawn]:
    choose, op, x = draft.choose, draft.pick_op("Shape Shape Shape Shape Size Size Rank ShapeN"), draft.operand()
    if op == "Rank":
        return [draft.op(op, x)]
    if op == "ShapeN":
        return draft.multi(op, [x, draft.operand([x.dtype])])
    result = draft.op(op, x, out_type=choose.pick(INDICES))
    if op == "Size" or not x.rank or choose.chance():
        return [result]
    return [_size_of(draft, result, choose.below(x.rank)) if choose.chance(0.7) else reduced(draft, "Prod", result)]


def _expanded(draft: Draft, x: Drawn) -> Drawn:
    return draft.op("ExpandDims", x, draft.axis(x.rank + 1))


def _squeezed(draft: Draft, x: Drawn) -> Drawn:
    ones = [draft.spelt(axis, x.rank) for axis, size in enumerate(x.shape) if size == 1]
    return draft.op("Squeeze", x, squeeze_dims=tuple(draft.choose.subset(ones, 0.65)))


@move(12, "ExpandDims Squeeze")
def unit_axes(draft: Draft) -> Drawn:
    choose = draft.choose
    if choose.chance():
        x = draft.fresh(choose.pick(REALS), tuple(choose.shuffled([1, *draft.sizes(choose.between(1, 2))])))
    else:
        x = draft.operand(ANYTHING, 0, 3)
    for step in choose.pick(((_expanded, _squeezed), (_expanded, _squeezed), (_squeezed, _expanded), (_squeezed,))):
        x = step(draft, x)
    return _expanded(draft, x) if choose.chance(0.15) else x


@move(7, "Tile")
def tiles(draft: Draft) -> Drawn:
    x = draft.operand(REALS, 1, 3)
    for _ in range(draft.choose.pick((1, 1, 2))):
        x = draft.op("Tile", x, draft.ints([draft.choose.pick((1, 1, 1, 2, 2, 3)) for _ in x.shape]))
    return x


@move(8, "BroadcastTo Fill")
def broadcast(draft: Draft) -> Drawn:
    """A widened or filled tensor, often fed to an op that would broadcast anyway."""
    choose, x = draft.choose, draft.operand(SIGNED, 0, 3)
    shape = np.broadcast_shapes(x.shape, broadcastable(draft, x.shape))
    target = draft.op("Shape", draft.shaped(x.dtype, shape)) if choose.chance(0.4) else draft.ints(shape)
    if draft.pick_op("BroadcastTo Fill") == "Fill":
        wide = draft.op("Fill", target, constant(draft, x.dtype) if choose.chance(0.7) else draft.shaped(x.dtype, ()))
    else:
        wide = draft.op("BroadcastTo", x, target)
    return either_way(draft, arithmetic_op(draft, x), x, wide) if choose.chance() else wide


@move(4, "ZerosLike OnesLike")
def arithmetic_with_like(draft: Draft) -> Drawn:
    x = draft.operand(SIGNED)
    model = draft.shaped(x.dtype, broadcastable(draft, x.shape))
    return either_way(draft, arithmetic_op(draft, x), x, draft.op(draft.pick_op("ZerosLike OnesLike"), model))


def padded(draft: Draft, x: Drawn, widths: list[list[int]], ops: str = "Pad Pad PadV2 MirrorPad") -> Drawn:
    op, paddings = draft.pick_op(ops), draft.ints(np.reshape(widths, (-1, 2)))
    if op == "MirrorPad":
        return draft.op(op, x, paddings, mode=draft.choose.pick(("REFLECT", "SYMMETRIC")))
    return draft.op(op, x, paddings, *([constant(draft, x.dtype)] if op == "PadV2" else []))


@move(9, "Pad PadV2 MirrorPad")
def pads(draft: Draft) -> Drawn:
    choose, x = draft.choose, draft.operand(SIGNED, 1, 3)
    ops = draft.pick_op("Pad PadV2 MirrorPad") if choose.chance() else "Pad Pad PadV2 MirrorPad"
    for _ in range(choose.pick((1, 2))):
        x = padded(draft, x, [[choose.pick((0, 0, 1, 1, 2)) for _ in range(2)] for _ in x.shape], ops)
    return x


@move(7, "ReverseV2 Roll")
def reversals(draft: Draft) -> Drawn:
    choose, op, x = draft.choose, draft.pick_op("ReverseV2 ReverseV2 Roll"), draft.operand(REALS, 1)
    for _ in range(choose.pick((1, 2, 2))):
        if op == "Roll":
            x = draft.op(op, x, choose.between(-2, 3), draft.axis(x.rank))
        else:
            x = draft.op(op, x, [draft.spelt(axis, x.rank) for axis in choose.subset(range(x.rank))])
    return x


@move(2, "SpaceToDepth DepthToSpace")
def blocks(draft: Draft) -> Drawn:
    x = draft.fresh(draft.choose.pick(FLOATS), (draft.size(), 4, 4, 4))
    for _ in range(draft.choose.pick((1, 2))):
        x = draft.op(draft.pick_op("SpaceToDepth DepthToSpace"), x, block_size=2)
    return x


@move(2, "Range")
def counting(draft: Draft) -> Drawn:
    start, step = draft.choose.between(-2, 2), draft.choose.pick((1, 2, -1))
    dtype = draft.choose.pick((DType.int32, DType.float32))
    return draft.op("Range", *(draft.const(bound, dtype) for bound in (start, start + 3 * step, step)))


@move(2, "MatrixBandPart MatrixDiag MatrixDiagPart")
def diagonals(draft: Draft) -> Drawn:
    op, x = draft.pick_op("MatrixBandPart MatrixDiag MatrixDiagPart"), draft.operand(SIGNED, 2, 3)
    require(x.array.size)
    return draft.op(op, x, *(draft.choose.between(-1, 1) for _ in range(2 if op == "MatrixBandPart" else 0)))


@move(2, "EnsureShape")
def ensure_shape(draft: Draft) -> Drawn:
    x = draft.operand()
    return draft.op("EnsureShape", x, shape=[None if draft.choose.chance() else size for size in x.shape])
