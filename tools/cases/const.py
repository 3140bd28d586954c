"""Ops that make a tensor from a few numbers, and ops that pass one through."""

import numpy as np
from cases._arrays import DTYPES, SPECIAL, f32, i32, i64, sample, unshaped
from recording import Case, op

from graphdef.ir import Builder, DType, Shape, Tensor

IDENTITIES = ["Identity", "Snapshot", "StopGradient", "PreventGradient", "GuaranteeConst", "DeepCopy", "_EagerConst"]
IDENTITIES += ["Copy", "CopyHost", "DebugIdentityV2", "DebugGradientIdentity"]
RANGES = [(0, 5, 1), (7, 1, -2), (3, 3, 1), (3, 3, -1), (0, 5, 0), (5, 0, 1), (0, 5, -1), (0, 1, 0.1), (1, 90, 7.3)]


def cases():
    for name in IDENTITIES:
        yield op(name, SPECIAL)
        yield op(name, sample((), "string"))
    for name in ("DebugIdentity", "DebugIdentityV3"):
        yield op(name, SPECIAL, tensor_name="x0:0")
    for name in ("RefIdentity", "DebugGradientRefIdentity"):
        build = Builder()
        variable = build.op("VariableV2", dtype=DType.float32, shape=Shape([2]))
        yield Case(name, build.graph(outputs=[build.op(name, build.op("Assign", variable, f32([1, 2])))]))
    for dtype in DTYPES:
        yield op("HostConst", value=Tensor.of(sample((2,), dtype)), dtype=DType.of(dtype))
        yield op("Empty", i32([2, 1]), dtype=DType.of(dtype), init=True)
        for shape in [(), (2, 0), (2, 3)]:
            yield op("ZerosLike", sample(shape, dtype))
            yield op("OnesLike", sample(shape, dtype))
            yield op("Fill", i64(shape), sample((), dtype))
    yield op("Const", value=Tensor.of(1.0), dtype=DType.int32)
    yield op("IdentityN", [sample((2,), dtype) for dtype in DTYPES])
    yield op("Empty", i32([-1]), dtype=DType.float32, init=True)
    for dims, value in [([-1], 1), ([[2]], 1), ([2], [1, 2])]:
        yield op("Fill", i32(dims), f32(value))
    for dims in [None, (None, 3), (2, 3), (3, None), (2,)]:
        yield unshaped(op("EnsureShape", sample((2, 3)), shape=Shape(dims)))
    for name in ("CheckNumerics", "CheckNumericsV2"):
        for dtype in ("float16", "bfloat16", "float64"):
            for values in [[], [1, -0.0], [np.nan], [1, -np.inf]]:
                yield op(name, f32(values).astype(DType.of(dtype).numpy), message="check")
    yield from sequences()


def sequences():
    for dtype in ("int32", "int64", "float32", "float64", "float16", "bfloat16"):
        for bounds in RANGES:
            yield op("Range", *(f32(bound).astype(DType.of(dtype).numpy) for bound in bounds))
    yield op("Range", i32(-(2**31)), i32(2**31 - 1), i32(2**30))
    yield op("Range", i64(2**62), i64(2**62 + 3), i64(1))
    for bounds in [(0, np.nan, 1), (0, np.inf, 1), (0, 1, np.inf), (0, 0.3, 0.1), (0, 1, np.nan)]:
        yield op("Range", *map(f32, bounds))
    for dtype in (np.float32, np.float64):
        for start, stop, count in [(0, 1, 7), (2, -3, 2), (4, 9, 1), (1, 2, 0), (1, 2, -1), (0, np.inf, 3)]:
            yield op("LinSpace", dtype(start), dtype(stop), i64(count))
