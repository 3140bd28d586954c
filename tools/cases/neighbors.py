"""The nearest of some centres."""

import numpy as np
from cases._arrays import f32, i64
from recording import op


def cases():
    points, centers = np.split(np.random.default_rng(0).normal(size=(11, 3)).astype(np.float32), [6])
    for k in 0, 1, 2, 5, 6, -1:
        yield op("NearestNeighbors", points, centers, i64(k))
    for k in 1, 2, 4:
        yield op("NearestNeighbors", f32([[0, 0], [1, 1]]), f32([[1, 0], [0, 1], [-1, 0], [1, 0]]), i64(k))
    yield op("NearestNeighbors", points, points, i64(1))
    yield op("NearestNeighbors", points[:0], centers, i64(2))
    yield op("NearestNeighbors", points, centers[:0], i64(0))
    yield op("NearestNeighbors", points, centers[:0], i64(1))
    yield op("NearestNeighbors", points, centers[:, :2], i64(1))
    yield op("NearestNeighbors", points[0], centers, i64(1))
    yield op("NearestNeighbors", points, centers, i64([1]))
