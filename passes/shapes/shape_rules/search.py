"""Ops that find, rank and tell apart values."""

from graphdef.ir.ops.axes import normalize_axis
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    at_least,
    axis_of,
    first_size,
    leading,
    length_of,
    lone_size,
    replaced,
    require,
    shape_like,
    with_rank,
)
from graphdef.passes.shapes.sizes import Size, fresh_symbol, merge_size, product, smaller, unknown_sizes


@shape_rule("Where")
def where(x: Fact) -> Result:
    return (0 if product(x.sizes) == 0 else None, x.rank)


@shape_rule("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(x: Fact, axis: Fact | None = None, *, op: str) -> list[Result]:
    count = fresh_symbol()
    results: list[Result]
    if axis is None or axis.sizes == (0,) or x.rank == 1:
        results = [(count,), with_rank(x, 1)]
    elif x.sizes is not None and (along := axis_of(axis, len(x.sizes))) is not None:
        results = [replaced(x.sizes, along, count), (x.sizes[along],)]
    else:
        results = [unknown_sizes(x.rank), (None,)]
    return [*results, (count,)] if "Counts" in op else results


@shape_rule("ListDiff")
def list_diff(x: Fact, y: Fact) -> list[Result]:
    return [(fresh_symbol(),)] * 2


def _top(x: Fact, k: Size) -> list[Result]:
    sizes = at_least(x, 1)
    if sizes and isinstance(sizes[-1], int) and isinstance(k, int):
        require(k <= sizes[-1], f"k is {k}, but the last axis has size {sizes[-1]}")
    return [sizes and (*sizes[:-1], fresh_symbol() if k is None else k)] * 2


@shape_rule("TopK")
def top_k(x: Fact, *, k: int) -> list[Result]:
    return _top(x, k)


@shape_rule("TopKV2")
def top_k_v2(x: Fact, k: Fact) -> list[Result]:
    return _top(x, lone_size(k))


@shape_rule("ApproxTopK")
def approximate_top_k(x: Fact, *, k: int, reduction_dimension: int, aggregate_to_topk: bool) -> list[Result]:
    if x.sizes is None:
        return [None, None]
    axis = normalize_axis(reduction_dimension, len(x.sizes))
    return [replaced(x.sizes, axis, k if aggregate_to_topk else None)] * 2


@shape_rule("InTopK", "InTopKV2")
def in_top_k(predictions: Fact, targets: Fact, k: Fact | None = None) -> Result:
    return (merge_size(with_rank(predictions, 2, "predictions")[0], length_of(targets, "targets"), "the batch sizes"),)


@shape_rule("NthElement")
def nth_element(x: Fact, n: Fact) -> Result:
    return leading(x, 1)


@shape_rule("LowerBound", "UpperBound")
def bound(sorted_inputs: Fact, values: Fact) -> Result:
    rows, columns = with_rank(values, 2, "values")
    return merge_size(rows, with_rank(sorted_inputs, 2, "sorted_inputs")[0], "the numbers of rows"), columns


@shape_rule("BoostedTreesBucketize")
def bucketize_features(features: list[Fact], boundaries: list[Fact]) -> list[Result]:
    return [(first_size(values),) for values in features]


@shape_rule("NearestNeighbors")
def nearest_neighbors(points: Fact, centers: Fact, k: Fact) -> list[Result]:
    count, columns = with_rank(points, 2, "the points")
    most, center_columns = with_rank(centers, 2, "the centers")
    merge_size(columns, center_columns, "the numbers of columns")
    return [(count, smaller(lone_size(k), most))] * 2


@shape_rule("IsotonicRegression")
def isotonic_regression(x: Fact) -> list[Result]:
    return [shape_like(x)] * 2
