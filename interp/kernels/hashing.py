"""Ops that hash strings and tensors."""

import math

import numpy as np

from graphdef.interp.kernels._common import require, scalar
from graphdef.interp.kernels._hashes import fingerprint64, murmur64, siphash
from graphdef.interp.kernels._text import map_elements
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array, DType


@kernel("StringToHashBucketFast")
def string_to_hash_bucket_fast(x: Array, *, num_buckets: int) -> Array:
    return map_elements(lambda item: fingerprint64(item) % num_buckets, x, np.int64)


@kernel("StringToHashBucket")
def string_to_hash_bucket(x: Array, *, num_buckets: int) -> Array:
    return map_elements(lambda item: murmur64(item) % num_buckets, x, np.int64)


@kernel("StringToHashBucketStrong")
def string_to_hash_bucket_strong(x: Array, *, num_buckets: int, key: tuple[int, ...]) -> Array:
    require(len(key) == 2, "key must hold two numbers")
    return map_elements(lambda item: siphash(key, item) % num_buckets, x, np.int64)


@kernel("Fingerprint")
def fingerprint(data: Array, method: Array, *, T: DType) -> Array:
    """Eight bytes for each row. A row of several strings gets the fingerprint of their fingerprints."""
    require(scalar(method, "method") == b"farmhash64", "method must be 'farmhash64'")
    require(data.ndim, "data must have an axis")
    require(T not in (DType.variant, DType.resource), f"a {T} has no fingerprint")
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if T is DType.string:
        rows = map_elements(fingerprint64, rows, "<u8")
    if T is not DType.string or rows.shape[1] != 1:
        rows = np.array([fingerprint64(row.tobytes()) for row in rows], "<u8")
    return rows.reshape(len(data), 1).view(np.uint8)
