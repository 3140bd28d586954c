"""Ops that see the last axis of a dense or sparse tensor as a set or a sequence."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, length_of, sparse_tensor


@shape_rule("DenseToDenseSetOperation", "DenseToSparseSetOperation")
def dense_operation(first: Fact, *second: Fact) -> list[Result]:
    return sparse_tensor(first.rank)


@shape_rule("SparseToSparseSetOperation")
def sparse_operation(indices: Fact, values: Fact, shape: Fact, *second: Fact) -> list[Result]:
    return sparse_tensor(length_of(shape, "set1_shape"))


@shape_rule("SetSize")
def set_size(indices: Fact, values: Fact, shape: Fact) -> Result:
    return shape.items[:-1] if shape.items else None


@shape_rule("EditDistance")
def edit_distance(*parts: Fact) -> Result:
    hypothesis, truth = parts[2].items, parts[5].items
    if not hypothesis or not truth:
        return None
    pairs = zip(hypothesis[:-1], truth, strict=False)
    return tuple(max(a, b) if isinstance(a, int) and isinstance(b, int) else a if a == b else None for a, b in pairs)
