"""Counting values into bins."""

import numpy as np
from cases._numbers import WIDE_FLOATS, array, sample
from recording import op


def cases():
    values = array([[1, 1, 3], [0, 9, 1]], "int32")
    for dtype in [*WIDE_FLOATS, "int32", "int64"]:
        yield op("Bincount", values, 5, sample([2, 3], dtype))
        yield op("DenseBincount", values, 5, sample([2, 3], dtype))
        yield op("DenseBincount", values[0].astype(np.int64), np.int64(5), sample([0], dtype))
    for name in ("Bincount", "DenseBincount"):
        for given, size in ((values, 0), (values, -1), (-values, 3), (values[0, 0], 3), (values[:0], 2)):
            yield op(name, given, size, sample([0]))
        yield op(name, values[None], 2, sample([0]))
        yield op(name, values, [2], sample([0]))
        yield op(name, values, 2, sample([4]))
    for weights, binary in ((sample([0]), False), (sample([3]), False), (sample([0]), True)):
        yield op("DenseBincount", values[0], 4, weights, binary_output=binary)
        for splits in ([0, 2, 2, 3], [1, 3], [0, 2]):
            yield op("RaggedBincount", array(splits, "int64"), values[0], 4, weights, binary_output=binary)
        for indices, shape in (([[0, 0], [0, 1], [2, 0]], [3, 2]), ([[0], [1], [4]], [5]), ([[0, 0]] * 3, [0, 1])):
            sparse = array(indices, "int64"), values[0], array(shape, "int64")
            yield op("SparseBincount", *sparse, 4, weights, binary_output=binary)
    for dtype in [*WIDE_FLOATS, "int32", "int64"]:
        yield op("HistogramFixedWidth", sample([4, 9], dtype), array([-2, 2], dtype), 5, dtype="int64")
    for given, bounds, count in (([np.inf, -np.inf], [0, 1], 3), ([np.nan], [0, 1], 3), ([], [0, 1], 2)):
        yield op("HistogramFixedWidth", array(given), array(bounds), count)
    for bounds, count in (([1, 1], 2), ([0, 1], 0), ([0, 1, 2], 2)):
        yield op("HistogramFixedWidth", sample([3]), array(bounds), count)
