"""Stateless random ops, whose values are fixed, and the corners in which the others have only one answer."""

import numpy as np
from cases._numbers import FLOATS, array, in_old_graph, sample
from recording import Case, op

import graphdef as gd

KEYED = (np.array([2**63 + 5], np.uint64), np.array([2**64 - 2, 7], np.uint64), 1)
SEEDS = (array([1, -2], "int32"), array([2**40, 3], "int64"))


def cases():
    yield op("StatelessRandomGetAlg")
    for seed in (*SEEDS, array([1], "int32")):
        yield op("StatelessRandomGetKeyCounter", seed)
        yield op("StatelessRandomGetKeyCounterAlg", seed)
    samplers = dict.fromkeys(["RandomUniform", "RandomNormal", "TruncatedNormal"], FLOATS)
    for name, dtypes in {**samplers, "RandomUniformFullInt": ["int32", "int64", "uint32", "uint64"]}.items():
        for dtype in dtypes:
            yield op(f"Stateless{name}", [5, 11], SEEDS[0], dtype=dtype)
            yield op(f"Stateless{name}V2", [5, 11], *KEYED, dtype=dtype)
        for shape in ([], [0, 2], [-1], 3):
            yield op(f"Stateless{name}", array(shape, "int64"), SEEDS[1], dtype=dtypes[0])
    for algorithm in (2, 3, 4):
        yield op("StatelessRandomUniformV2", [3], *KEYED[:2], algorithm)
    for dtype in ("int32", "int64"):
        limits = np.iinfo(dtype)
        for shape, *bounds in (([9], -3, 100), ([9], limits.min, limits.max), ([2], 4, 4), ([0], 4, 4)):
            yield op("StatelessRandomUniformInt", shape, SEEDS[0], *np.array(bounds, dtype))
            yield op("StatelessRandomUniformIntV2", shape, *KEYED, *np.array(bounds, dtype))
    for logits in (*(sample([3, 4], dtype) for dtype in FLOATS), array([[np.nan, 0, -np.inf, 1], [-np.inf] * 4])):
        yield op("StatelessMultinomial", logits, 7, SEEDS[0])
    for shape, count in (([0, 2], 3), ([2, 0], 3), ([2, 2], 0), ([2, 2], -1), ([2], 1)):
        yield op("StatelessMultinomial", sample(shape), count, SEEDS[0], output_dtype="int32")
    yield from generators()
    yield from single_answers()


def from_generator(name, state, *inputs, **attributes):
    """What the op gives, and the state that it leaves."""
    build = gd.Builder()
    handle = build.op("VarHandleOp", dtype="int64", shape=[len(state)], shared_name="state")
    start = build.op("AssignVariableOp", handle, array(state, "int64"))
    drawn = build.op(name, handle, *inputs, **attributes)
    left = build.op("ReadVariableOp", handle, dtype="int64", control_inputs=[drawn])
    return Case(name, build.graph(outputs=[*build.outputs(drawn), left], init=[start]))


def generators():
    philox = np.int64(1)
    for state in ([-300, 5, -7], [1, 2]):
        yield from_generator("RngReadAndSkip", state, 1, np.uint64(3))
        yield from_generator("RngSkip", state, philox, np.int64(3))
        for name in ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal"):
            yield from_generator(name, state, philox, [3, 3], dtype="float32")
        yield from_generator("StatefulUniformFullInt", state, philox, [5], dtype="uint64")
        yield from_generator("StatefulUniformInt", state, philox, [5], -3, 9)


def single_answers():
    for shape in ([0, 2], [-1], [[2]]):
        for name in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
            yield op(name, shape, dtype="float16")
        yield op("RandomGamma", shape, array([1, 2]))
        yield op("StatelessRandomGammaV2", shape, SEEDS[0], array([1, 2]))
        yield op("StatelessRandomGammaV3", shape, *KEYED, array([1, 2]))
    for shape, high in (([3], 5), ([3], 4), ([0], 4)):
        yield op("RandomUniformInt", shape, 4, high)
    yield op("Multinomial", array([[-np.inf, 0], [0, -np.inf]]), 3)
    for value in (sample([]), sample([1, 3]), np.array([b"a", b"a"], object)):
        yield op("RandomShuffle", value)
        yield op("StatelessShuffle", value, *KEYED)
    yield op("RandomPoissonV2", [3], array([0, 0]))
    yield in_old_graph(op("RandomPoisson", [3], array([0, 0])))
    for shape in ([3, 2], [2, 3]):
        yield op("StatelessRandomPoisson", shape, SEEDS[0], array([0, 0]), dtype="int32")
        yield op("StatelessRandomBinomial", shape, SEEDS[0], array(5), array([0, 1]))
