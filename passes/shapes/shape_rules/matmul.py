"""Products of matrices and of tensors."""

from graphdef.ir.ops import traits
from graphdef.ir.ops.einsum import ELLIPSIS, einsum_terms
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    at_least,
    concatenated,
    leading,
    merged_sizes,
    with_rank,
)
from graphdef.passes.shapes.sizes import ShapeConflictError, Size, Sizes, broadcast, conflicting, merge, merge_size


def _product(a: Sizes, b: Sizes, flip_a: bool, flip_b: bool) -> Sizes:
    rows, inner = a[::-1] if flip_a else a
    other, columns = b[::-1] if flip_b else b
    if conflicting(inner, other):
        raise ShapeConflictError(f"a matrix with {inner} columns cannot multiply one with {other} rows")
    return rows, columns


@shape_rule("MatMul", "SparseMatMul")
def matmul(a: Fact, b: Fact, *, transpose_a: bool, transpose_b: bool) -> Result:
    return _product(with_rank(a, 2, "a"), with_rank(b, 2, "b"), transpose_a, transpose_b)


@shape_rule(traits.BATCH_MATMULS)
def batch_matmul(x: Fact, y: Fact, *, adj_x: bool, adj_y: bool, op: str) -> Result:
    batch = (merge if op == "BatchMatMul" else broadcast)(leading(x, 2), leading(y, 2))
    return concatenated(batch, _product((x.sizes or (None, None))[-2:], (y.sizes or (None, None))[-2:], adj_x, adj_y))


@shape_rule("Cross")
def cross(a: Fact, b: Fact) -> Result:
    sizes = merged_sizes([a, b])
    return sizes and (*sizes[:-1], merge_size(sizes[-1], 3, "the size of the last axis and that of a vector"))


@shape_rule("Einsum")
def einsum(inputs: list[Fact], *, equation: str) -> Result:
    terms, wanted = einsum_terms(equation, len(inputs))
    sizes: dict[str, Size] = {}
    hidden: Sizes | None = ()
    for x, term in zip(inputs, terms, strict=True):
        head, dots, tail = term.partition(ELLIPSIS)
        shape = at_least(x, len(head + tail)) if dots else with_rank(x, len(head))
        if shape is None:
            hidden = None
            continue
        stop = len(shape) - len(tail)
        hidden = broadcast(hidden, shape[len(head) : stop])
        for label, size in zip(head + tail, shape[: len(head)] + shape[stop:], strict=True):
            sizes[label] = merge_size(sizes.get(label), size, f"the sizes of the axes labelled {label!r}")
    head, dots, tail = wanted.partition(ELLIPSIS)
    return concatenated(tuple(map(sizes.get, head)), hidden if dots else (), tuple(map(sizes.get, tail)))
