"""Random numbers. They follow TensorFlow's distribution, but ONNX cannot follow the stream of a seed."""

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    zeros,
)
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


@converter("RandomUniform", "RandomStandardNormal")
def draw(build: OnnxBuilder, shape: Value, *, dtype: DType, seed: int, seed2: int, op: str) -> Value:
    require(not seed and not seed2, "ONNX cannot draw the numbers that its seed gives in TensorFlow")
    require(dtype in (DType.float32, DType.float64), f"ONNX Runtime draws no numbers of {dtype}")
    return build.op("RandomUniformLike" if op == "RandomUniform" else "RandomNormalLike", zeros(build, shape, dtype))
