"""Ops on strings. ONNX has few, and its strings are UTF-8 text."""

import functools
from collections.abc import Sequence

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.axes import normalize_axis
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    concat,
    flatten,
    part,
    product,
    reshape,
    shape_of,
    size,
    take,
    unsqueeze,
    where,
    zero,
    zeros,
)
from graphdef.targets.onnx.converters._flow import repeat
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


def _joined(parts: Sequence[Value], separator: bytes) -> Value:
    build = parts[0].build
    between = [build.const(separator, DType.string)] if separator else []
    return functools.reduce(
        functools.partial(build.op, "StringConcat"), [each for x in parts for each in (*between, x)][len(between) :]
    )


@converter("StringJoin")
def string_join(build: OnnxBuilder, parts: list[Value], *, separator: bytes) -> Value:
    return _joined(parts, separator) if parts else zero(build, DType.string)


@converter("ReduceJoin")
def reduce_join(build: OnnxBuilder, x: Value, axes: Value, *, keep_dims: bool, separator: bytes) -> Value:
    """The axis that is listed first varies fastest."""
    gone = [normalize_axis(axis, x.rank) for axis in axes.constant("the axes").ravel().tolist()]
    kept = [axis for axis in range(x.rank) if axis not in gone]
    shape, count = [size(x, axis) for axis in kept], product(size(x, axis) for axis in gone)
    rows = reshape(x.transpose([*gone[::-1], *kept]), [count, *shape])

    def step(index: Value, text: Value) -> list[Value]:
        return [where(index > 0, _joined([text, take(rows, index)], separator), take(rows, index))]

    (text,) = repeat(build, count, [zeros(build, shape, DType.string)], step)
    return unsqueeze(text, *gone) if keep_dims else text


@converter("StringLower", "StringUpper")
def change_case(build: OnnxBuilder, x: Value, *, encoding: str, op: str) -> Value:
    """In the locale "C", only ASCII letters change. ONNX Runtime wants a vector that is not empty."""
    require(not encoding, "ONNX changes the case of other letters than ASCII's in a way of its own")
    words = concat([flatten(x), build.const([b"a"], DType.string)], 0)
    action = op.removeprefix("String").upper()
    changed = build.op("StringNormalizer", words, case_change_action=action, is_case_sensitive=1, locale="C")
    return reshape(part(changed, 0, 0, -1), shape_of(x))
