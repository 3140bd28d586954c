"""Pooling with windows of uneven size."""

import numpy as np

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, require, vector_items, with_rank
from graphdef.passes.shapes.sizes import add


@shape_rule("FractionalMaxPool", "FractionalAvgPool")
def pool(x: Fact, *, pooling_ratio: tuple[float, ...]) -> list[Result]:
    batch, *extent, channels = with_rank(x, 4)
    require(len(pooling_ratio) == 4 and all(ratio >= 1 for ratio in pooling_ratio), "it needs four ratios of 1 or more")
    rows, columns = (
        int(np.float32(size) / np.float32(ratio)) if isinstance(size, int) else None
        for size, ratio in zip(extent, pooling_ratio[1:3], strict=True)
    )
    return [(batch, rows, columns, channels), (add(rows, 1),), (add(columns, 1),)]


@shape_rule("FractionalMaxPoolGrad")
def max_pool_gradient(x: Fact, *others: Fact) -> Result:
    return with_rank(x, 4)


@shape_rule("FractionalAvgPoolGrad")
def average_pool_gradient(shape: Fact, *others: Fact) -> Result:
    return vector_items(shape, 4, "the input's shape")
