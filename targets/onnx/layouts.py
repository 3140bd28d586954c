"""Keeping transposes out of a convolutional network.

A convolution transposes its input to channels first, and its result back. Each op after it works on the tensor
before that transpose and transposes its own result, until the next convolution's transpose cancels it.
"""

from collections.abc import Sequence

import numpy as np

from graphdef.ir.ops.windows import channels_to_back, is_channels_first
from graphdef.targets.onnx.builder import Value


def inverse(perm: Sequence[int]) -> list[int]:
    return sorted(range(len(perm)), key=perm.__getitem__)


def channels_first(x: Value, data_format: str = "NHWC", rank: int | None = None) -> Value:
    x = x if rank is None else x.with_shape((None,) * rank)
    return x if is_channels_first(data_format) else x.transpose(inverse(channels_to_back(x.rank)))


def in_format(x: Value, data_format: str = "NHWC") -> Value:
    """The inverse of `channels_first`."""
    return x if is_channels_first(data_format) else x.transpose(channels_to_back(x.rank))


def in_one_layout(inputs: Sequence[Value]) -> tuple[list[Value], list[int] | None]:
    """Tensors that broadcast together, before a transpose that they can share, and that transpose if there is one."""
    if any(x.shape is None or x.content is not None for x in inputs):
        return list(inputs), None
    rank = max((x.rank for x in inputs), default=0)
    perms = [x.untransposed()[1] for x in inputs if x.value is None and x.rank]
    perm = next((perm for perm in perms if len(perm) == rank and perm != sorted(perm)), None)
    # Another operand is transposed for the sake of a convolution only.
    if perm is None or (perm != channels_to_back(rank) and any(other != perm for other in perms)):
        return list(inputs), None
    return [_with_rank(x, rank).transpose(inverse(perm)) if x.rank else x for x in inputs], perm


def _with_rank(x: Value, rank: int) -> Value:
    added = list(range(rank - x.rank))
    if x.value is not None:
        return x.build.const(np.expand_dims(x.value, added))
    return x.build.op("Unsqueeze", x, added) if added else x
