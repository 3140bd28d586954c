"""Changes of dtype."""

import functools

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import take, unsqueeze
from graphdef.targets.onnx.converters._complex import complex_of, split
from graphdef.targets.onnx.element_types import HALVES, plain
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


@converter("Cast")
def cast(build: OnnxBuilder, x: Value, *, SrcT: DType, DstT: DType, Truncate: bool) -> Value:
    """TensorFlow reaches a half by way of float32, and a small integer by way of a signed word."""
    target = plain(DstT)
    require(SrcT is DstT or DType.string not in (SrcT, DstT), "strings cannot be cast")
    if Truncate and SrcT is not DstT and all(each.is_floating or each.is_complex for each in (SrcT, target)):
        is_exact = np.can_cast(SrcT.numpy, target.numpy, "safe")
        require(is_exact, "ONNX's Cast rounds, and cannot truncate")
    if target.is_complex:
        return complex_of(*[part.cast(f"float{4 * target.numpy.itemsize}") for part in split(x)])
    if x.dtype.is_complex:
        require(target is not DType.bool, "ONNX cannot make Booleans of complex numbers")
        x = split(x)[0]
    if target in HALVES:
        x = x.cast(DType.float32)
    elif x.dtype.is_floating and target.is_integer and target.numpy.itemsize < 8:
        x = x.cast(DType.int64 if target is DType.uint32 else DType.int32)
    return x.cast(target)


@converter("Bitcast")
def bitcast(build: OnnxBuilder, x: Value, *, T: DType, type: DType) -> Value:
    source, target = plain(T), plain(type)
    if source is target:
        return x
    require(source.is_integer and target.is_integer, "ONNX cannot reach the bits of a float")
    old, new = source.numpy.itemsize, target.numpy.itemsize
    bits = x.cast(f"uint{8 * old}").cast(DType.uint64)
    if old > new:
        return build.op("BitShift", unsqueeze(bits, -1), 8 * np.arange(0, old, new), direction="RIGHT")
    if old == new:
        return x
    parts: list[Value] = [take(bits, index, -1) * 256 ** (old * index) for index in range(new // old)]
    return functools.reduce(lambda a, b: a + b, parts)
