"""Matrix factorisations."""

from graphdef.ir.node import Node
from graphdef.passes.batching.batching_rules._common import on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Cholesky", "Lu", "Qr", "Svd", "SelfAdjointEigV2", "Eig")
def factorize(
    build: BatchBuilder, node: Node, x: Operand, *, compute_uv: bool = True, compute_v: bool = True
) -> list[Operand]:
    """Vectors that are not computed come out as blanks, with no batch axis."""
    values, *vectors = build.outputs(on_leading_axes(build, node, [x], axes=2))
    return [Operand(values, batched=True), *(Operand(ref, batched=compute_uv and compute_v) for ref in vectors)]
