"""Fourier transforms."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule(*(kind + form for kind in ("FFT", "IFFT", "RFFT", "IRFFT") for form in ("", "2D", "3D")))
def transform(build: BatchBuilder, node: Node, x: Operand, *length: Operand) -> Ref:
    return on_leading_axes(build, node, [x], length, axes=int(node.op[-2]) if node.op.endswith("D") else 1)
