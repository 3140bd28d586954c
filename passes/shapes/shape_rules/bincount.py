"""Counting values into bins."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, length_of, lone_size, sparse_tensor
from graphdef.passes.shapes.sizes import subtract


@shape_rule("Bincount")
def bincount(values: Fact, size: Fact, weights: Fact) -> Result:
    return (lone_size(size),)


@shape_rule("DenseBincount")
def dense_bincount(values: Fact, size: Fact, weights: Fact) -> Result:
    return None if values.sizes is None else (*values.sizes[:-1], lone_size(size))


@shape_rule("SparseBincount")
def sparse_bincount(indices: Fact, values: Fact, dense_shape: Fact, size: Fact, weights: Fact) -> Result:
    sizes = dense_shape.items
    return None if sizes is None else (*sizes[:-1][:1], lone_size(size))


@shape_rule("RaggedBincount")
def ragged_bincount(splits: Fact, values: Fact, size: Fact, weights: Fact) -> Result:
    return subtract(length_of(splits, "splits"), 1), lone_size(size)


@shape_rule("HistogramFixedWidth")
def histogram_fixed_width(values: Fact, value_range: Fact, nbins: Fact) -> Result:
    return (lone_size(nbins),)


@shape_rule("DenseCountSparseOutput", "SparseCountSparseOutput", "RaggedCountSparseOutput")
def sparse_counts(*inputs: Fact) -> list[Result]:
    return sparse_tensor(None)
