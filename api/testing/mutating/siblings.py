"""One op takes the place of another that a pass might mistake it for."""

import functools
import re
from typing import Any

from graphdef.interp.registry import KERNELS
from graphdef.ir.dtypes import DType
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.signature import Signature
from graphdef.testing.generator.draft import require
from graphdef.testing.generator.examples import generated_ops
from graphdef.testing.mutating.attributes import other_attribute
from graphdef.testing.mutating.table import mutation
from graphdef.testing.mutating.workbench import Workbench

# Each group, between commas, is of ops that one set in a pass often holds.
_LOOKALIKES = """
    Add AddV2 Sub BiasAdd, AddV2 Mul, Mul RealDiv MulNoNan, Div RealDiv FloorDiv TruncateDiv DivNoNan,
    Mod FloorMod TruncateMod, Maximum Minimum, Sub SquaredDifference, LogicalAnd LogicalOr, LeftShift RightShift,
    BitwiseAnd BitwiseOr BitwiseXor, Relu Relu6 LeakyRelu Elu Selu, Sigmoid Tanh Softplus Softsign, Erf Erfc Tanh,
    Floor Ceil Round Rint, Sqrt Rsqrt Square Reciprocal, Exp Expm1 Log Log1p, Neg Abs Sign Square, Sin Cos,
    Softmax LogSoftmax, MaxPool AvgPool, MaxPool3D AvgPool3D, Conv2D DepthwiseConv2dNative,
    MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3, Pad PadV2 MirrorPad, Transpose ConjugateTranspose,
    DepthToSpace SpaceToDepth, ZerosLike OnesLike, Identity StopGradient Snapshot, Shape Size Rank, Pack AddN
"""
_FAMILIES = (
    *(traits.UNARY_ELEMENTWISE, traits.BROADCASTING_BINARY, traits.COMPARISONS, traits.REDUCTIONS, traits.SCANS),
    *(traits.ARG_REDUCTIONS, traits.RESIZES, traits.SORTED_SEGMENT_REDUCTIONS, traits.UNSORTED_SEGMENT_REDUCTIONS),
    traits.TENSOR_SCATTERS,
)
_SYNONYMS = {"adj_x": "transpose_a", "adj_y": "transpose_b", "transpose_a": "adj_x", "transpose_b": "adj_y"}
_MOST_IN_A_CLOSE_FAMILY = 10


@functools.cache
def _siblings(op: str) -> tuple[list[str], list[str]]:
    """The close ones, with the op's other versions, and the distant ones."""
    stem = re.sub(r"V\d$", "", op)
    close = {other for other in (stem, f"{stem}V2", f"{stem}V3") if other in KERNELS}
    close = close.union(*(group for text in _LOOKALIKES.split(",") if op in (group := text.split())))
    families = [family for family in _FAMILIES if op in family]
    close = close.union(*(family for family in families if len(family) <= _MOST_IN_A_CLOSE_FAMILY))
    distant = {other for family in families for other in family & generated_ops()}
    return sorted(close - {op}), sorted(distant - {op})


@mutation(10, swept=True)
def sibling_op(bench: Workbench) -> None:
    choose = bench.choose
    nodes = [node for node in bench.inner_nodes() if not bench.source.library.is_stateful(node)]
    node = bench.each(node for node in nodes if any(_siblings(node.op)))
    close, distant = _siblings(node.op)
    signature = op_signature(
        bench.each(close) if bench.script or (close and choose.chance(0.7)) else bench.pick(distant)
    )
    assert signature is not None
    for other in nodes if choose.chance(0.3) else [node]:
        if other.op == node.op:
            _become(bench, other, signature)


def _become(bench: Workbench, node: Node, signature: Signature) -> None:
    """The node keeps what operands and attributes it can, and gets the ones that it lacks."""
    specs = signature.attr_specs
    values: dict[str, Any] = {name if name in specs else _SYNONYMS.get(name, ""): v for name, v in node.attrs.items()}
    values = {name: v for name, v in values.items() if name in specs and not specs[name].objection(v)}
    inputs = list(node.inputs)
    if not any(arg.is_list for arg in signature.inputs):
        for arg, ref in zip(signature.inputs, inputs, strict=False):
            values |= {arg.type_attr: bench.type_of(ref)} if arg.type_attr else {}
        for arg in signature.inputs[len(inputs) :]:
            dtype = values.setdefault(arg.type_attr, DType.int32) if arg.type_attr else arg.type
            require(dtype.is_floating or dtype.is_integer)
            inputs.append(bench.new_const(bench.choose.pick((0, 1, 1, 2)), dtype, like=node.name))
        del inputs[len(signature.inputs) :]
    sibling = node.replace(op=signature.name, inputs=inputs, attrs=FrozenDict(values))
    for spec in signature.attrs:
        if spec.name not in values and spec.type == "type" and spec.default is None:
            sibling = sibling.with_attrs(**{spec.name: bench.type_of(node.name)})
        elif spec.name not in values and spec.default is None:
            sibling = sibling.with_attrs(**other_attribute(bench, sibling, spec))
    bench.add(sibling)
