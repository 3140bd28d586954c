"""Fusing a convolution or a matmul with the steps after it, into TensorFlow's `_MklNativeFused` ops."""

from typing import Any

from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import CONVOLUTIONS, FUSED_ACTIVATIONS
from graphdef.ir.refs import Ref
from graphdef.passes.onednn.limits import kernel_takes
from graphdef.passes.onednn.renaming import LABEL, TABLE, is_off_limits, off_limits_functions, unlabelled
from graphdef.passes.registry import register
from graphdef.passes.rewriting import Op, Rewriter, Var, rewrite, rule

_ROWS = {row.old: row for row in TABLE}
_PLAIN = sorted(CONVOLUTIONS | {"MatMul"})
# For each op that can start a fusion or go on with one, the row of the table that has the fused op.
_STARTS = {name: _ROWS[f"_Fused{op}"] for op in _PLAIN for name in (op, _ROWS[op].new)}
_FUSED = {row.new: row for row in _STARTS.values()}


@register
def fuse_for_onednn(graph: Graph) -> Graph:
    """Fuse each convolution or matmul with its bias, and with a sum and an activation if oneDNN takes those."""
    after = rewrite(graph, [fuse_bias, fuse_sum, fuse_activation])
    if after is graph:
        return graph
    return after.with_functions(graph.functions[name] for name in off_limits_functions(graph))


@rule(Op("BiasAdd", Op(_STARTS, ..., name="product", single_use=True), Var("bias")))
def fuse_bias(build: Rewriter, product: Node, bias: Ref) -> Ref | None:
    formats = [build.attrs(node).get("data_format", b"NHWC") for node in (product, build.root)]
    if formats[0].startswith(b"NC") != formats[1].startswith(b"NC"):
        return None
    return _extended(build, product, "BiasAdd", bias) if kernel_takes(build.source, product, build.shape) else None


@rule(Op({"Add", "AddV2"}, Op(_FUSED, ..., name="product", single_use=True), Var("addend")))
def fuse_sum(build: Rewriter, product: Node, addend: Ref) -> Ref | None:
    is_same_shape = build.fact(product.name).same_shape(build.fact(addend))
    return _extended(build, product, "Add", addend) if is_same_shape else None


@rule(Op(FUSED_ACTIVATIONS, Op(_FUSED, ..., name="product", single_use=True)))
def fuse_activation(build: Rewriter, product: Node) -> Ref | None:
    slope = {"leakyrelu_alpha": build.attrs(build.root)["alpha"]} if build.root.op == "LeakyRelu" else {}
    return _extended(build, product, build.root.op, **slope)


def _extended(build: Rewriter, product: Node, step: str, *args: Ref, **settings: Any) -> Ref | None:
    """The fused node with one more step, if the table would rewrite such a node."""
    row = _FUSED.get(product.op) or _STARTS[product.op]
    inputs = (*product.inputs, *args)
    attrs = unlabelled(build.source, product) | settings
    attrs |= {"fused_ops": (*attrs.get("fused_ops", ()), step.encode()), "num_args": len(inputs) - 2}
    if row.old == "_FusedConv2D":
        attrs["TArgs"] = (attrs["T"],) * attrs["num_args"]
    fused = Node(build.unique_name("fused"), row.old, inputs, device=product.device, attrs=_declared(row.new, attrs))
    assert row.applies is not None
    if is_off_limits(product) or is_off_limits(build.root) or not row.applies(build.source, fused):
        return None
    is_constant = build.value(inputs[1]) is not None
    return build.add(fused.replace(op=row.new).with_attrs(_kernel=LABEL, is_filter_const=is_constant))


def _declared(op: str, attrs: dict[str, Any]) -> dict[str, Any]:
    signature = op_signature(op)
    assert signature is not None
    return {name: value for name, value in attrs.items() if name in signature.attr_specs}
