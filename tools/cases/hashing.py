"""Ops that hash strings and tensors, and ops that cross feature columns."""

import itertools

import numpy as np
from cases._arrays import DTYPES, i64, sample, text
from recording import op

from graphdef.ir import DType


def cases():
    rng = np.random.default_rng(0)
    items = text([rng.bytes(size) for size in [*range(70), 127, 128, 129, 192, 255, 256, 1000]])
    for x, count in [(items, 2**63 - 1), (items[:4].reshape(2, 2), 7), (text("a"), 1), (text([]), 3)]:
        yield op("StringToHashBucketFast", x, num_buckets=count)
        yield op("StringToHashBucket", x, num_buckets=count)
        yield op("StringToHashBucketStrong", x, num_buckets=count, key=[-5, 2**62 + 9])
    yield op("StringToHashBucketStrong", text("a"), num_buckets=3, key=[1])
    for dtype, shape in itertools.product(DTYPES, [(), (0,), (2,), (2, 1), (2, 3, 2)]):
        yield op("Fingerprint", sample(shape, dtype), text("farmhash64"))
    yield op("Fingerprint", text(["a"]), text("md5"))
    yield from crosses()


def crosses():
    places, shape = i64([[0, 0], [0, 3], [2, 1]]), i64([3, 4])
    words, numbers = text(["a", "b", "c"]), i64([7, -1, 2**40 + 1])
    inputs = [
        ([places, places], [words, numbers], [shape, shape], [sample((3, 2), "string"), numbers[:, None]]),
        ([places], [numbers], [shape], [sample((3, 0), "int64")]),
        ([places], [words], [shape], [sample((2, 1), "string")]),
        ([places], [numbers], [shape], []),
        ([], [], [], [sample((2, 2), "int64"), sample((2, 1), "string")]),
    ]
    ragged = [text(["p", "q", "r", "s"]), numbers], [i64([0, 2, 3, 4]), i64([0, 1, 1, 3])]
    for order, is_hashed in itertools.product(("RRSD", "DRSR", "RSD"), (False, True)):
        options = {"hashed_output": is_hashed, "num_buckets": 1000, "hash_key": 5, "out_row_splits_type": DType.int64}
        options["out_values_type"] = DType.int64 if is_hashed else DType.string
        yield op("RaggedCross", *ragged, [places], [words], [shape], [numbers[:, None]], input_order=order, **options)
    for columns in inputs:
        yield op("SparseCrossV2", *columns, text("+"))
        for is_hashed, buckets in [(False, 0), (True, 0), (True, 100)]:
            dtype = DType.int64 if is_hashed else DType.string
            options = {"hashed_output": is_hashed, "num_buckets": buckets, "hash_key": -956888297470, "out_type": dtype}
            for internal_type in (DType.int64, DType.string):
                yield op("SparseCross", *columns, internal_type=internal_type, **options)
        for buckets, is_strong in itertools.product((0, 100), (False, True)):
            yield op("SparseCrossHashed", *columns, i64(buckets), np.bool(is_strong), i64([3, 4]))
