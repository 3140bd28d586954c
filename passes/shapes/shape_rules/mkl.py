"""TensorFlow's private ops for oneDNN."""

from graphdef.ir.ops.binding import as_op
from graphdef.ir.ops.mkl import PLAIN_OPS
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import SHAPE_RULES, shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule("_MklNativeMaxPool", "_MklNativeMaxPool3D")
def max_pool_with_workspace(
    x: Fact, *, op: str, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str, data_format: str
) -> list[Result]:
    plain = op.removeprefix("_MklNative")
    rule = as_op(SHAPE_RULES[plain], plain)
    return [rule(x, ksize=ksize, strides=strides, padding=padding, data_format=data_format), None]


@shape_rule("_MklFusedBatchMatMulV2")
def fused_batch_matmul(x: Fact, y: Fact, args: list[Fact], *, adj_x: bool, adj_y: bool) -> Result:
    result: Result = as_op(SHAPE_RULES["BatchMatMulV2"], "BatchMatMulV2")(x, y, adj_x=adj_x, adj_y=adj_y)
    return result


@shape_rule("_MklLayerNorm", "_MklSwish", "_MklFusedMish")
def like_first_input(x: Fact, *others: Fact) -> Result:
    return x.sizes


def _register_aliases() -> None:
    for op, plain in PLAIN_OPS.items():
        shape_rule(op)(as_op(SHAPE_RULES[plain], plain))


_register_aliases()
