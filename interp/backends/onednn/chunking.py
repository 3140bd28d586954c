"""Running a large batch a few examples at a time, so that what one operation writes is still cached for the next."""

from __future__ import annotations

import math
from collections.abc import Sequence

from graphdef.interp.backends.onednn import operations as ops
from graphdef.interp.backends.onednn.operations import NativeTensor, Operation

_CACHED_ELEMENTS = 1 << 19
# Each chunk reads all the weights again, which must be little beside its work.
_FEWEST_USES_OF_A_WEIGHT = 512


def split_into_chunks(operations: Sequence[Operation], inputs: Sequence[NativeTensor]) -> int:
    """Shrink the first axis of every tensor that is not constant, and tell by what factor."""
    if not all(map(_keeps_rows_apart, operations)):
        return 1
    tensors = {*inputs, *(operation.output for operation in operations)}
    rows, largest = math.gcd(*(x.shape[0] if x.shape else 1 for x in tensors)), max(x.size for x in tensors)
    weights = sum(x.size for operation in operations for x in operation.operands if x.constant is not None)
    work = sum(operation.work for operation in operations)
    most = min(rows, largest // _CACHED_ELEMENTS, work // (_FEWEST_USES_OF_A_WEIGHT * weights + 1))
    count = next((count for count in range(most, 1, -1) if rows % count == 0), 1)
    for x in tensors if count > 1 else ():
        x.shape = (x.shape[0] // count, *x.shape[1:])
    return count


def _keeps_rows_apart(operation: Operation) -> bool:
    """Whether any equal parts of the first axis can be done one by one."""
    first, *others = operation.inputs
    if first.constant is not None:
        return False
    match operation:
        case ops.Product(bias=bias, addend=addend):
            is_batched = isinstance(operation, ops.MatMul) and len(first.shape) > 2
            fits = (bias is None or bias.constant is not None) and (addend is None or addend.constant is None)
            return fits and (others[0].constant is None) == is_batched
        case ops.Binary():
            return others[0].shape[0] == (first.shape[0] if others[0].constant is None else 1)
        case ops.Concat():
            return operation.axis > 0 and all(x.constant is None for x in others)
        case ops.Pad():
            return not any(operation.pads[0])
        case ops.Transpose():
            return operation.order[0] == 0
        case ops.Pool() | ops.Softmax() | ops.BatchNorm() | ops.LayerNorm() | ops.Unary() | ops.Reshape():
            return all(x.constant is not None for x in others)
    return False
