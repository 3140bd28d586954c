"""TensorFlow's private ops for oneDNN. Most are a plain op under another name, and run that op's kernel."""

from typing import Any

import numpy as np

from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._elementwise import working_copy
from graphdef.interp.kernels.fused import activate, apply_fused_ops
from graphdef.interp.kernels.matmul import batch_matmul
from graphdef.interp.kernels.norm import require_per_channel
from graphdef.interp.kernels.pool import max_pool
from graphdef.interp.registry import KERNELS, kernel
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.ops.binding import as_op
from graphdef.ir.ops.mkl import PLAIN_OPS


@kernel("_MklNativeMaxPool", "_MklNativeMaxPool3D")
def max_pool_with_workspace(x: Array, *, op: str, T: DType, workspace_enabled: bool, **window: Any) -> list[Array]:
    require(not workspace_enabled, "workspace_enabled is not supported: the format of a workspace is private")
    return [max_pool(x, op=op, **window), np.zeros(0, np.uint8)]


@kernel("_MklFusedBatchMatMulV2")
def fused_batch_matmul(
    x: Array, y: Array, args: list[Array], *, adj_x: bool, adj_y: bool, fused_ops: tuple[str, ...]
) -> Array:
    require(fused_ops in (("Mul",), ("Add",), ("Mul", "Add")), "fused_ops must be Mul, Add, or Mul and then Add")
    product = batch_matmul(working_copy(x), working_copy(y), adj_x=adj_x, adj_y=adj_y, op="BatchMatMulV2")
    result = apply_fused_ops(product, args, fused_ops, epsilon=0, leakyrelu_alpha=0)
    require(result.shape == product.shape, "its args must not be larger than the product")
    return result.astype(x.dtype, copy=False)


@kernel("_MklLayerNorm")
def layer_norm(x: Array, scale: Array, offset: Array, *, epsilon: float) -> Array:
    require(x.ndim in (2, 3), "the input must have rank 2 or 3")
    require_per_channel(x, scale=scale, offset=offset)
    wide, count = working_copy(x), x.shape[-1]
    centred = wide - wide.sum(axis=-1, keepdims=True) / count
    variance = np.square(centred).sum(axis=-1, keepdims=True) / count
    result: Array = centred / np.sqrt(variance + epsilon) * working_copy(scale) + working_copy(offset)
    return result.astype(x.dtype, copy=False)


@kernel("_MklSwish", "_MklFusedMish")
def activation(x: Array, *, op: str) -> Array:
    return np.asarray(activate(x, op.removeprefix("_MklFused"), 0), x.dtype)


def _register_aliases() -> None:
    for op, plain in PLAIN_OPS.items():
        function = KERNELS.get(plain)
        assert function is not None, plain
        kernel(op)(as_op(function, plain))


_register_aliases()
