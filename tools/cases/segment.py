"""Reductions over groups of rows."""

import numpy as np
from cases._numbers import FLOATS, NUMBERS, REAL, array, edges, sample
from recording import op

DTYPES = {"Sum": NUMBERS, "Prod": NUMBERS, "Max": REAL, "Min": REAL}
SORTED_IDS = ([0, 0, 0], [1, 1, 4], [1, 0, 1], [-1, 0, 0], [0, 1], [[0, 0, 1]])


def ids(values):
    return array(values, "int32")


def cases():
    for name, dtypes in {**DTYPES, "Mean": NUMBERS}.items():
        yield from (op(f"Segment{name}", sample([4, 2], dtype), [0, 0, 0, 2]) for dtype in dtypes)
        yield from (op(f"Segment{name}", sample([3]), array(each, "int64")) for each in SORTED_IDS)
        yield op(f"Segment{name}", sample([0, 2]), ids([]))
        yield op(f"Segment{name}", sample([2, 0]), [0, 1])
        yield op(f"Segment{name}", sample([]), [0])
        yield op(f"Segment{name}", np.stack(np.meshgrid(*[edges("float32")] * 2)), [1, 1])
    for name, dtypes in DTYPES.items():
        yield from unsorted(f"UnsortedSegment{name}", dtypes)
    for name in ("Sum", "Mean", "SqrtN"):
        yield from sparse(f"SparseSegment{name}")
        yield from sparse_gradients(f"SparseSegment{name}Grad")
        yield from sparse_gradients(f"SparseSegment{name}GradV2")


def unsorted(name, dtypes):
    yield from (op(name, sample([4, 2], dtype), [2, 0, -1, 2], 4) for dtype in dtypes)
    for each, count in (([[0, 1], [1, 1]], 2), (1, 3), ([0, 2], 2), ([-1, -5], 0), ([0], 1), ([-1, -1], -1)):
        yield op(name, sample([2, 2, 3]), each, np.int64(count))
    yield op(name, sample([2]), [0, 0], [1])
    yield op(name, sample([]), 0, 2)
    yield op(name, sample([0, 2]), ids([]), 2)
    yield op(name, np.stack(np.meshgrid(*[edges("float32")] * 2)), [1, 1], 2)


def sparse(name):
    for dtype in REAL if name.endswith("Sum") else FLOATS:
        yield op(name, sample([4, 2], dtype), [3, 0, 3, 1], [0, 0, 0, 2])
    for each in SORTED_IDS:
        yield op(name, sample([4]), array([3, 0, 3], "int64"), array(each, "int64"))
    for indices in ([4], [-1], []):
        yield op(name, sample([4, 2]), ids(indices), ids([0] * len(indices)))
    for count in (-1, 2, 3, 5):
        yield op(f"{name}WithNumSegments", sample([4, 2]), [3, 0, 1], [0, 0, 2], count)
    yield op(f"{name}WithNumSegments", sample([4, 2]), ids([]), ids([]), 2)


def sparse_gradients(name):
    yield from (op(name, sample([3, 2], dtype), [3, 0, 3, 1], [0, 0, 0, 2], 5) for dtype in FLOATS)
    for indices, each in (([5], [0]), ([0], [3]), ([0, 1], [0]), ([1, 0], [0, 1]), ([-1], [0])):
        yield op(name, sample([3, 2]), ids(indices), ids(each), 5)
