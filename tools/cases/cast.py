"""Changes of dtype."""

import itertools

import numpy as np
from cases._numbers import COMPLEX, FLOATS, INTEGERS, NUMBERS, SIGNED, array, edges, sample
from recording import op


def values(source, target):
    if source in FLOATS and target in INTEGERS:  # C leaves the rest undefined.
        return array([-0.9, 0.5, 1.5, 2.9, 100.7, *([-1.5, -100.7] if target in SIGNED else [])], source)
    return array([0, 1, 2.5 + 1j, 3j], source) if source in COMPLEX and target in INTEGERS else edges(source)


def cases():
    for source, target in itertools.product([*NUMBERS, "bool"], repeat=2):
        yield op("Cast", values(source, target), DstT=target)
    for source, target in itertools.permutations(FLOATS + COMPLEX, 2):
        if (source, target) == ("float64", "complex64"):  # TensorFlow clears bits of the exponent here.
            continue
        yield op("Cast", array([1.9999999999, -1.0039, 65519, np.nan, np.inf], source), DstT=target, Truncate=True)
        yield op("Cast", array(1.999, source), DstT=target, Truncate=True)
    for source, target in itertools.product(FLOATS, ("int32", "int64")):
        yield op("Cast", array([np.nan, np.inf, -np.inf, 3e9, -3e9, 1e30], source), DstT=target)
    for target in ("int8", "uint8", "int16", "uint16", "uint32", "uint64"):
        yield op("Cast", array([-1, -200, 300, 70000]), DstT=target)
    for narrow in ("float8_e5m2", "float8_e4m3fn", "int4", "uint4"):
        wide = "float32" if "float" in narrow else "int32"
        yield op("Cast", array([0, 1.3, 7], wide), DstT=narrow)
        yield op("Cast", array([0, 1, 6], narrow), DstT=wide)
    yield op("Cast", "a", DstT="string")
    for source, target in itertools.permutations(["uint8", "int16", "bfloat16", "float32", "int64", "complex128"], 2):
        parts = max(sample([], target).itemsize // sample([], source).itemsize, 1)
        yield op("Bitcast", sample([2, parts], source), type=target)
    for shape, target in (([], "uint8"), ([], "int32"), ([], "int64"), ([3], "int64"), ([0, 2], "int64")):
        yield op("Bitcast", sample(shape), type=target)
