"""Optionals, in which the gradient of an If gets the values of the branch that ran."""

from collections.abc import Iterator

import attrs

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.targets.onnx.builder import Value
from graphdef.targets.onnx.converters._common import (
    zero,
)
from graphdef.targets.onnx.converters._flow import Carried
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


@attrs.frozen(eq=False)
class OnnxOptional(Carried):
    """`values` is empty where there are sure to be none."""

    is_set: Value
    values: list[Value]

    @property
    def value(self) -> Value:
        return self.is_set.build.stand_in(Slot(DType.variant, ()), self)

    def joined(self, other: "OnnxOptional") -> "OnnxOptional":
        types = [[x.dtype for x in each.values] for each in (self, other)]
        require(types[0] == types[1] or not all(types), "its optionals hold different types")
        return self if self.values else other

    def says_as_much_as(self, other: "OnnxOptional") -> bool:
        return len(self.values) == len(other.values)

    def parts(self, form: "OnnxOptional") -> list[Value]:
        return [self.is_set, *(self.values or [zero(x.build, x.dtype) for x in form.values])]

    def rebuilt(self, parts: Iterator[Value]) -> Value:
        return OnnxOptional(next(parts), [next(parts) for _ in self.values]).value


def _optional(x: Value) -> OnnxOptional:
    if not isinstance(x.content, OnnxOptional):
        raise GraphError("it reads an optional whose making ONNX cannot follow")
    return x.content


converter("OptionalNone")(lambda build: OnnxOptional(build.const(False), []).value)
converter("OptionalFromValue")(lambda build, values: OnnxOptional(build.const(True), values).value)
converter("OptionalHasValue")(lambda build, optional: _optional(optional).is_set)
converter("OptionalGetValue")(lambda build, optional: _optional(optional).values)
