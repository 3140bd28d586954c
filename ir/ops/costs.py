"""The multiply-adds of convolutions and matrix products, where nearly all of a model's work is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.einsum import einsum_labels
from graphdef.ir.ops.mkl import PLAIN_OPS
from graphdef.ir.ops.traits import BATCH_MATMULS, CONVOLUTIONS, FILTER_GRADIENTS, TRANSPOSED_CONVOLUTIONS

Sizes: TypeAlias = tuple[int, ...]


def has_multiply_adds(op: str) -> bool:
    return PLAIN_OPS.get(op, op) in _RULES


def multiply_adds(node: Node, operands: Sequence[Sizes | None], result: Sizes | None = None) -> int | None:
    """None where a size is unknown or the node is malformed. Without `result`, a convolution is taken to be padded."""
    try:
        return _RULES[PLAIN_OPS.get(node.op, node.op)](node, result, *operands[:3])
    except (AttributeError, GraphError, LookupError, TypeError, ValueError, ZeroDivisionError):
        return None


def _convolution(node: Node, result: Sizes | None, x: Sizes, weights: Sizes, *rest: Sizes) -> int:
    is_depthwise = "Depthwise" in node.op
    if result is not None:
        return math.prod(result) * math.prod(weights[:2] if is_depthwise else weights[:-1])
    channels = x[1 if node.attrs.get("data_format", b"").startswith(b"NC") else -1]
    return math.prod(x) // channels // math.prod(node.attrs.get("strides", ())) * math.prod(weights)


def _transposed_convolution(node: Node, result: Sizes | None, sizes: Sizes, weights: Sizes, x: Sizes) -> int:
    return math.prod(x) * math.prod(weights[:2] if "Depthwise" in node.op else weights[:-1])


def _filter_gradient(node: Node, result: Sizes, x: Sizes, sizes: Sizes, gradient: Sizes) -> int:
    return _transposed_convolution(node, None, sizes, result, gradient)


def _matmul(node: Node, result: Sizes | None, a: Sizes, b: Sizes, *rest: Sizes) -> int:
    columns = b[-2 if node.attrs.get("transpose_b") or node.attrs.get("adj_y") else -1]
    batch = itertools.zip_longest(a[-3::-1], b[-3::-1], fillvalue=1)
    return math.prod(first if second == 1 else second for first, second in batch) * a[-2] * a[-1] * columns


def _einsum(node: Node, result: Sizes | None, *operands: Sizes) -> int:
    terms, _ = einsum_labels(node.attrs["equation"].decode(errors="replace"), list(map(len, operands)))
    axes = zip(itertools.chain(*terms), itertools.chain(*operands), strict=True)
    return math.prod({label: size for label, size in axes if size != 1}.values()) * (len(operands) - 1)


_RULES: dict[str, Callable[..., int]] = {
    **dict.fromkeys((*CONVOLUTIONS, "Conv", "QuantizedConv2D"), _convolution),
    **dict.fromkeys(("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative"), _convolution),
    **dict.fromkeys(TRANSPOSED_CONVOLUTIONS, _transposed_convolution),
    **dict.fromkeys(FILTER_GRADIENTS, _filter_gradient),
    **dict.fromkeys(("MatMul", "QuantizedMatMul", "SparseMatMul", "_FusedMatMul", *BATCH_MATMULS), _matmul),
    "Einsum": _einsum,
}
