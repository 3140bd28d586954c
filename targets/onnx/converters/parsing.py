"""Reading numbers from text."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.registry import converter


@converter("StringToNumber")
def string_to_number(build: OnnxBuilder, x: Value, *, out_type: DType) -> Value:
    return x.cast(out_type)
