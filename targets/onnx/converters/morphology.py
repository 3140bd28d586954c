"""Greyscale dilation."""

from graphdef.ir.dtypes import DType
from graphdef.ir.ops.windows import sliding
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.converters._common import (
    expand,
    finite_limits,
    product,
    reduce,
    reshape,
    sizes,
    where,
)
from graphdef.targets.onnx.converters._windows import patches
from graphdef.targets.onnx.layouts import channels_first, in_format
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.registry import converter


@converter("Dilation2D")
def dilation(
    build: OnnxBuilder,
    x: Value,
    filters: Value,
    *,
    T: DType,
    strides: tuple[int, ...],
    rates: tuple[int, ...],
    padding: str,
) -> Value:
    *window, channels = sizes(filters)
    require(all(isinstance(each, int) for each in window), "the shape of the filter must be known")
    x, slide, lowest = channels_first(x, rank=4), sliding(4, strides, padding, dilations=rates), finite_limits(T)[0]
    is_inside = patches(expand(build.const(1), [1, 1, *sizes(x)[2:]]), slide, window) > 0
    sums = patches(x, slide, window) + reshape(filters.transpose([2, 0, 1]), [channels, 1, 1, product(window)])
    return in_format(reduce("ReduceMax", where(is_inside & (sums > lowest), sums, lowest), [-1]))
