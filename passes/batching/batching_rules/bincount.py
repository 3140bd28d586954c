"""Counting."""

from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import row_dim
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("Bincount")
def bincount(build: BatchBuilder, node: Node, values: Operand, size: Operand, weights: Operand) -> Ref:
    lines = [build.reshape_rows(build.batched(x), build.count(x.ref, int(x.batched))) for x in (values, weights)]
    return build.op("DenseBincount", lines[0], size.shared(), lines[1])


@batching_rule("DenseBincount")
def dense_bincount(build: BatchBuilder, node: Node, values: Operand, size: Operand, weights: Operand) -> Ref:
    """A matrix is counted line by line. Weights that are empty, in any shape, mean ones."""
    rank, width = values.known_rank(), build.count(values.ref, -1) if values.rank else 1
    lines = build.product(build.size, row_dim(build, values, 0) if rank == 2 else 1)
    has_weights = build.calc("Minimum", build.count(weights.ref, int(weights.batched)), 1)
    matrix = build.reshape(build.batched(values), lines, width)
    shares = build.reshape(build.batched(weights), lines, build.product(width, has_weights))
    counts = build.like(node, matrix, size.shared(), shares)
    return build.unfold(counts, values) if rank == 2 else counts
