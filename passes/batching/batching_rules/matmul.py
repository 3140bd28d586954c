"""Products of matrices and tensors."""

import string

from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.einsum import einsum_terms
from graphdef.ir.refs import Ref
from graphdef.passes.batching.batching_rules._common import aligned_ranks, on_leading_axes
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import batching_rule


@batching_rule("MatMul")
def matmul(build: BatchBuilder, node: Node, a: Operand, b: Operand, *, transpose_a: bool, transpose_b: bool) -> Ref:
    a, b = build.with_rank(a, 2), build.with_rank(b, 2)
    if not b.batched:
        # One tall product is much faster than many flat ones.
        if transpose_a:
            a = Operand(build.move_axis(a.ref, 1, 2), batched=True)
        return build.unfold(build.like(node, build.fold(a), b.ref, transpose_a=False), a)
    left, right = _for_adjoint(build, a, transpose_a), _for_adjoint(build, b, transpose_b)
    return build.op("BatchMatMulV2", left, right, adj_x=transpose_a, adj_y=transpose_b)


def _for_adjoint(build: BatchBuilder, x: Operand, is_transposed: bool) -> Ref:
    """BatchMatMul conjugates what it transposes, and MatMul does not."""
    return build.op("Conj", x.ref) if is_transposed and x.dtype and x.dtype.is_complex else x.ref


@batching_rule(traits.BATCH_MATMULS)
def batch_matmul(build: BatchBuilder, node: Node, x: Operand, y: Operand) -> Ref:
    build.require_axes(x, 2)
    build.require_axes(y, 2)
    if node.op == "BatchMatMul":  # This one does not broadcast.
        return on_leading_axes(build, node, [x, y])
    return build.like(node, *aligned_ranks(build, [x, y]))


@batching_rule("Einsum")
def einsum(build: BatchBuilder, node: Node, operands: list[Operand], *, equation: str) -> Ref:
    letter = next((letter for letter in string.ascii_letters if letter not in equation), None)
    terms, output = einsum_terms(equation, len(operands))
    if letter is None:
        raise CannotBatchError("its equation has no room for a batch axis")
    batched = [letter + term if x.batched else term for term, x in zip(terms, operands, strict=True)]
    return build.like(node, [x.ref for x in operands], equation=f"{','.join(batched)}->{letter}{output}")


@batching_rule("Cross")
def cross(build: BatchBuilder, node: Node, a: Operand, b: Operand) -> Ref:
    return on_leading_axes(build, node, [a, b], axes=1)
