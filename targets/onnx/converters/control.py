"""Ops that order, check and print."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.signatures import EFFECTS_OP, RESULT_OP
from graphdef.ir.shape import Shape
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import insist, scalar, zeros
from graphdef.targets.onnx.registry import converter

converter("NoOp", EFFECTS_OP)(lambda build: None)
converter(RESULT_OP)(lambda build, x: x)


@converter("Assert")
def assert_(build: OnnxBuilder, condition: Value, data: list[Value]) -> None:
    insist(scalar(condition))


@converter("Print")
def print_(build: OnnxBuilder, x: Value, data: list[Value]) -> Value:
    """An ONNX model prints nothing."""
    return x


@converter("FakeParam")
def fake_param(build: OnnxBuilder, *, dtype: DType, shape: Shape) -> Value:
    return zeros(build, [size or 0 for size in shape.dims or ()], dtype)


@converter("DeviceIndex")
def device_index(build: OnnxBuilder, *, device_names: tuple[str, ...]) -> Value:
    return build.const(device_names.index("CPU") if "CPU" in device_names else len(device_names))
