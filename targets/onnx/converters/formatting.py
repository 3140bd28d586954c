"""Writing numbers as text."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    where,
)
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


@converter("AsString")
def as_string(build: OnnxBuilder, x: Value, *, width: int, precision: int, fill: str) -> Value:
    require(fill not in ("+", " "), "ONNX cannot write a sign before every number")
    require(width == precision == -1 and not x.dtype.is_floating, "ONNX cannot format floats, or pad to a width")
    if x.dtype is DType.bool:
        return where(x, build.const(b"true", DType.string), build.const(b"false", DType.string))
    return x.cast(DType.string)
