"""Staging areas. No other thread uses one, so an op that would have to wait is an error."""

from collections import deque
from typing import TypeAlias

import attrs
import numpy as np

from graphdef.interp.kernels._common import require, scalar, vector
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import Holder, detached
from graphdef.ir.dtypes import Array, DType

Parts: TypeAlias = dict[int, Array]

_EMPTY = "the staging area does not hold that, and nothing fills it"


@attrs.frozen(eq=False)
class StagingArea(Holder):
    """Tuples in a `line`, or by key: those that have had all their parts, and those that still wait for some."""

    line: deque[list[Array]] = attrs.Factory(deque)
    whole: dict[int, Parts] = attrs.Factory(dict)
    partial: dict[int, Parts] = attrs.Factory(dict)

    def parts(self) -> dict[str, Array]:
        line = {place: dict(enumerate(element)) for place, element in enumerate(self.line)}
        groups = {"place": line, "key": self.whole, "incomplete key": self.partial}
        tuples = {f"{kind} {name}": parts for kind, group in groups.items() for name, parts in group.items()}
        return {f"part {index} at {name}": x for name, parts in tuples.items() for index, x in parts.items()}


def _area(context: Context) -> StagingArea:
    """Without a `shared_name`, each op has an area of its own, as in TensorFlow."""
    container, name = (
        context.node.attrs.get(key, b"").decode(errors="replace") for key in ("container", "shared_name")
    )
    kind = "ordered staging area" if context.node.op.startswith("Ordered") else "staging area"
    return context.shared(kind, container, name, StagingArea)


def _line(context: Context) -> deque[list[Array]]:
    return _area(context).line


def _check_room(held: list[list[Array]], added: list[Array], capacity: int, memory_limit: int) -> None:
    size = sum(x.nbytes for element in (*held, added) for x in element) if memory_limit else 0
    is_full = 0 < capacity <= len(held) or size > memory_limit
    require(not is_full, "the staging area is full, and nothing drains it")


@kernel("Stage")
def stage(values: list[Array], *, capacity: int, memory_limit: int, context: Context) -> None:
    if capacity or memory_limit:
        _check_room(list(_line(context)), values, capacity, memory_limit)
    _line(context).append(list(map(detached, values)))


@kernel("Unstage")
def unstage(*, context: Context) -> list[Array]:
    require(_line(context), _EMPTY)
    return _line(context).popleft()


@kernel("StagePeek")
def peek(index: Array, *, context: Context) -> list[Array]:
    require(0 <= scalar(index, "index") < len(_line(context)), _EMPTY)
    return _line(context)[int(index)]


@kernel("StageSize")
def line_size(*, context: Context) -> Array:
    return np.array(len(_line(context)), np.int32)


@kernel("StageClear")
def clear_line(*, context: Context) -> None:
    _line(context).clear()


def _tuples(context: Context) -> tuple[dict[int, Parts], dict[int, Parts]]:
    return _area(context).whole, _area(context).partial


def _positions(indices: Array, dtypes: int) -> list[int]:
    positions = vector(indices, "indices")
    require(positions == sorted(set(positions)), "the indices must rise")
    require(min(positions, default=0) >= 0 and len(positions) == dtypes, "there must be an index for each tensor")
    return positions


@kernel("MapStage", "OrderedMapStage")
def stage_by_key(
    key: Array,
    indices: Array,
    values: list[Array],
    *,
    dtypes: tuple[DType, ...],
    capacity: int,
    memory_limit: int,
    context: Context,
) -> None:
    (whole, partial), name = _tuples(context), scalar(key, "key")
    given = dict(zip(_positions(indices, len(values)), map(detached, values), strict=True))
    require(max(given, default=-1) < len(dtypes), "an index lies past the last part")
    if capacity or memory_limit:
        _check_room([list(parts.values()) for parts in whole.values()], values, capacity, memory_limit)
    earlier = partial.get(name, {}) if len(given) < len(dtypes) else {}
    require(earlier.keys().isdisjoint(given), "a part has been staged under this key already")
    if len(earlier) + len(given) < len(dtypes):
        partial[name] = earlier | given
        return
    if earlier:
        del partial[name]
    whole.setdefault(name, earlier | given)


@kernel("MapPeek", "OrderedMapPeek", "MapUnstage", "OrderedMapUnstage")
def read_by_key(key: Array, indices: Array, *, dtypes: tuple[DType, ...], op: str, context: Context) -> list[Array]:
    whole, name, positions = _tuples(context)[0], scalar(key, "key"), _positions(indices, len(dtypes))
    require(name in whole and whole[name].keys() >= set(positions), _EMPTY)
    values = list(map(whole[name].__getitem__ if op.endswith("Peek") else whole[name].pop, positions))
    if not whole[name]:
        del whole[name]
    return values


@kernel("MapUnstageNoKey", "OrderedMapUnstageNoKey")
def unstage_lowest(indices: Array, *, dtypes: tuple[DType, ...], op: str, context: Context) -> list[Array]:
    require(_tuples(context)[0], _EMPTY)
    key = np.array(min(_tuples(context)[0]), np.int64)
    return [key, *read_by_key(key, indices, dtypes=dtypes, op=op, context=context)]


@kernel("MapSize", "OrderedMapSize", "MapIncompleteSize", "OrderedMapIncompleteSize")
def map_size(*, op: str, context: Context) -> Array:
    return np.array(len(_tuples(context)["Incomplete" in op]), np.int32)


@kernel("MapClear", "OrderedMapClear")
def clear_map(*, context: Context) -> None:
    for tuples in _tuples(context):
        tuples.clear()
