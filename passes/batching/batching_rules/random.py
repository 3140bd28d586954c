"""Random ops. Their rules run even if no operand is batched, since each row needs draws of its own."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import on_folded_batch
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal")
@batching_rule("RandomGamma", "RandomPoisson", "RandomPoissonV2")
def draw(build: BatchBuilder, node: Node, shape: Operand, *parameters: Operand) -> Ref:
    return build.like(node, build.vector(build.size, shape.shared()), *(x.shared() for x in parameters))


@batching_rule("Multinomial")
def multinomial(build: BatchBuilder, node: Node, logits: Operand, count: Operand) -> list[Ref]:
    return on_folded_batch(build, node, [logits], [count])
