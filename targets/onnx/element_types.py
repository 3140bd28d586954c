"""Which element types ONNX Runtime computes with. ONNX itself allows more, but such a file would not load there."""

import functools
from typing import Any

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra

_SINGLE = (DType.float32,)
_FLOATS = (*_SINGLE, DType.float64)
_WORDS = (*_FLOATS, DType.int32, DType.int64)
_SMALL = (DType.int8, DType.uint8, DType.int16, DType.uint16)
_NUMBERS = (*_WORDS, *_SMALL, DType.uint32, DType.uint64)
HALVES = (DType.float16, DType.bfloat16)
_TENSORS = (*_NUMBERS, *HALVES, DType.bool, DType.string)

# The types of each ONNX operator's data. One that is not listed takes all that its schema allows.
_KERNEL_TYPES = {
    operator: dtypes
    for dtypes, operators in {
        _SINGLE: "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cosh Det Elu Erf GRU Gelu "
        "GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish LRN LSTM LeakyRelu PRelu Resize Selu Sinh Softplus "
        "Softsign Tan",
        _FLOATS: "BatchNormalization Ceil Cos DFT DepthToSpace Exp Floor Gemm IsInf IsNaN LayerNormalization Log "
        "LogSoftmax MaxPool Reciprocal Relu Round Sigmoid Sin Softmax SpaceToDepth Sqrt Sum Tanh",
        _WORDS: "ArgMax ArgMin Clip CumSum Einsum MatMul Neg Pad Pow Range ReduceL2 ReduceLogSumExp ReduceMax "
        "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare TopK Trilu",
        (*_WORDS, DType.string): "Where",
        (*_WORDS, DType.bool, DType.string): "SplitToSequence",
        (*_WORDS, DType.uint32, DType.uint64): "Max Min",
        _NUMBERS: "Abs Add Div Greater GreaterOrEqual Less LessOrEqual Mod Mul Sign Sub",
        (*_NUMBERS, DType.bool, DType.string): "Equal Size Tile",
        (*_FLOATS, DType.int64, DType.string): "Unique",
    }.items()
    for operator in operators.split()
}
# These give the right bits when a uint64 is taken for an int64.
_BLIND_TO_SIGN = ("CumSum", "MatMul", "Neg", "Pad", "Where")
# The types that hold every value of another, best first.
_WIDER = {
    **dict.fromkeys(HALVES, _SINGLE),
    **dict.fromkeys((DType.bool, *_SMALL), (DType.int32, DType.int64, DType.float32)),
    **dict.fromkeys((DType.int32, DType.uint32), (DType.int64, DType.float64)),
}


@functools.cache
def onnx_package() -> Any:
    return import_extra("onnx", extra="onnx", purpose="Exporting to ONNX")


def plain(dtype: DType) -> DType:
    """The type in which ONNX holds a tensor: a quantised one is a plain integer."""
    return DType.of(dtype.numpy) if dtype.is_quantized else dtype.base


def is_tensor_type(dtype: DType) -> bool:
    return dtype in _TENSORS


def computing_type(operator: str, dtype: DType) -> DType:
    """The type in which an operator must work on data of that type."""
    available = _KERNEL_TYPES.get(operator, (dtype,))
    wider = (DType.int64,) if dtype is DType.uint64 and operator in _BLIND_TO_SIGN else _WIDER.get(dtype, ())
    for candidate in dtype, *wider:
        if candidate in available:
            return candidate
    raise GraphError(f"ONNX Runtime has no {operator} for {dtype}")


@functools.cache
def type_code(dtype: DType) -> int:
    """ONNX's number for a type."""
    if not is_tensor_type(dtype):
        raise GraphError(f"ONNX Runtime has no tensors of {dtype}")
    name = {DType.float32: "float", DType.float64: "double"}.get(dtype, dtype.name)
    return int(onnx_package().TensorProto.DataType.Value(name.upper()))


@functools.cache
def dtype_of_code(code: int) -> DType:
    for dtype in _TENSORS:
        if type_code(dtype) == code:
            return dtype
    raise GraphError(f"ONNX Runtime has no tensors of ONNX's type {code}")
