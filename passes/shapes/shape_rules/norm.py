"""Batch normalisation and local response normalisation."""

from graphdef.ir.ops import traits
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import (
    Result,
    length_of,
    merged_sizes,
    replaced,
    require,
    shape_like,
    with_rank,
)
from graphdef.passes.shapes.sizes import Size, merge, merge_size, show


def _per_channel(x: Fact, data_format: str, *vectors: Fact) -> tuple[Result, Size]:
    """The shape of `x`, and its number of channels, which is the length of each vector."""
    require(x.rank in (None, 4, 5), f"the input must have rank 4 or 5, but has shape {show(x.sizes)}")
    axis = 1 if data_format.startswith("NC") else (x.rank or 0) - 1
    channels = x.sizes[axis] if x.sizes else None
    for vector in vectors:
        channels = merge_size(
            channels, length_of(vector, "a statistic"), "the input's channels and a statistic's length"
        )
    return shape_like(x) if x.sizes is None else replaced(x.sizes, axis, channels), channels


@shape_rule(traits.FUSED_BATCH_NORMS)
def fused_batch_norm(
    x: Fact, scale: Fact, offset: Fact, mean: Fact, variance: Fact, *, op: str, data_format: str, is_training: bool
) -> list[Result]:
    y, channels = _per_channel(x, data_format, scale, offset, *([] if is_training else [mean, variance]))
    # What the last reserved output holds depends on the device.
    return [y, *[(channels,)] * 4, *[None] * op.endswith("V3")]


@shape_rule("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def fused_batch_norm_gradient(gradient: Fact, x: Fact, scale: Fact, *reserved: Fact, data_format: str) -> list[Result]:
    like_x, channels = _per_channel(Fact(x.dtype, merged_sizes([x, gradient])), data_format, scale, *reserved[:2])
    return [like_x, (channels,), (channels,), (0,), (0,)]


@shape_rule("BatchNormWithGlobalNormalization")
def global_batch_norm(x: Fact, *statistics: Fact) -> Result:
    return _per_channel(Fact(x.dtype, with_rank(x, 4)), "NHWC", *statistics)[0]


@shape_rule("LRN", "LRNGrad")
def local_response_norm(*images: Fact) -> Result:
    return merge(with_rank(images[0], 4), merged_sizes(images))


@shape_rule("BatchNormWithGlobalNormalizationGrad")
def global_batch_norm_gradient(x: Fact, *others: Fact) -> list[Result]:
    sizes = with_rank(x, 4)
    return [sizes, *[sizes[3:]] * 4]
