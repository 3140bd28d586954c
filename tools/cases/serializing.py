"""Tensors, sparse tensors, sequence examples and summaries in strings."""

import gzip
import zlib

import numpy as np
from cases._arrays import DTYPES, f32, i64, sample, text
from cases._scripts import Script
from cases.examples import example, field, floats, ints, words
from recording import Fed, op

from graphdef.ir import DType, Shape

INDICES, SHAPE = i64([[0, 1, 0], [2, 0, 0], [2, 1, 1]]), i64([4, 2, 2])


def tensors():
    import tensorflow as tf

    for dtype in (*DTYPES, "int8", "uint64", "float64"):
        for x in sample((2, 3), dtype), sample((), dtype), sample((0, 200), dtype):
            yield op("SerializeTensor", x)
            yield op("ParseTensor", text(tf.make_tensor_proto(x).SerializeToString()), out_type=dtype)
    filled = text(tf.make_tensor_proto([-1, 2], shape=[2, 2]).SerializeToString())
    yield from (op("ParseTensor", filled, out_type=dtype) for dtype in ("int32", "int64"))
    yield from (op("ParseTensor", text(bad), out_type="int32") for bad in (b"", b"\xff", [b""], b"\x08\x03\x22\x01x"))
    yield op("SerializeTensor", Fed([1, 2], "quint8"))
    for kind, compress in ("ZLIB", zlib.compress), ("GZIP", lambda data: gzip.compress(data, mtime=0)), ("", bytes):
        for data in [[compress(b"abc" * 50), compress(b"")]], b"not compressed", compress(b"abc" * 50)[:-6]:
            yield op("DecodeCompressed", text(data), compression_type=kind)


def sparse_tensors():
    for dtype in "float32", "string":
        values = sample((3,), dtype)
        yield from (op(name, INDICES, values, SHAPE) for name in ("SerializeSparse", "SerializeManySparse"))
        for out_type in "string", "variant":
            script = Script()
            whole = script.SerializeSparse(INDICES, values, SHAPE, out_type=out_type)
            rows = script.SerializeManySparse(INDICES, values, SHAPE, out_type=out_type)
            stacks = whole, rows, script.Reshape(rows, [2, 2, 3])
            parts = [part for stack in stacks for part in script.DeserializeSparse(stack, dtype=dtype)]
            yield script.case("DeserializeSparse", *parts)
    for dtype in "float32", "int64":
        script = Script()
        both = [script.SerializeSparse(INDICES, f32([1, 2, 3]), shape) for shape in (SHAPE, i64([3, 5, 2]))]
        yield script.case("DeserializeManySparse", *script.DeserializeManySparse(script.Pack(both), dtype=dtype))
    yield op("SerializeManySparse", INDICES[::-1], f32([1, 2, 3]), SHAPE)
    yield op("SerializeManySparse", INDICES[:, 0:1], f32([1, 2, 3]), SHAPE[:1])


def sequence(context, **lists):
    entries = (field(1, key.encode()) + field(2, b"".join(field(1, step) for step in lists[key])) for key in lists)
    return context + field(2, b"".join(field(1, entry) for entry in entries))


FULL = sequence(example(i=ints(7), s=words(b"a", b"b")), f=[floats(1, 2), floats(3, 4)], w=[words(b"x"), words(), b""])
SHORT = sequence(example(s=words(b"c")), f=[floats(5, 6)], w=[words(b"y", b"z")])
FEATURES = {
    "Ncontext_sparse": 1,
    "context_sparse_types": [DType.string],
    "context_dense_shapes": [Shape(())],
    "Nfeature_list_sparse": 1,
    "feature_list_sparse_types": [DType.string],
    "Nfeature_list_dense": 1,
    "feature_list_dense_types": [DType.float32],
    "feature_list_dense_shapes": [Shape((2,))],
}
RAGGED = {
    "context_ragged_value_types": [DType.int64],
    "context_ragged_split_types": [DType.int32],
    "feature_list_ragged_value_types": [DType.int64],
    "feature_list_ragged_split_types": [DType.int64],
}


def sequences():
    ragged = sequence(example(r=ints(1, 2)), f=[], n=[ints(1, 2), ints(), ints(3)])
    odd = [b"", sequence(b"", f=[floats(1)]), sequence(b"", f=[ints(1, 2)]), b"\xff"]
    for serialized in FULL, ragged, [FULL, SHORT, ragged], [], *odd, [FULL, b""]:
        for optional in True, False:
            given, none, default = text(serialized), text([]), [i64(-1)]
            keys = [text([key]) for key in "sirwfn"]
            ports = [port for port in range(14) if given.ndim or port not in (5, 12)]  # A lone sequence has no rows.
            inputs = given, none, *keys, np.array([optional]), default
            yield op("ParseSequenceExampleV2", *inputs, ports=ports, **FEATURES, **RAGGED)
            missing = [b"f"] * optional
            if not given.ndim:
                keys = [[text(key)] for key in "siwf"]
                yield op("ParseSingleSequenceExample", given, text(missing), *keys, default, text(""), **FEATURES)
                continue
            kinds = ("context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense")
            keys = {f"{kind}_keys": [key.encode()] for kind, key in zip(kinds, "siwf", strict=True)}
            keys |= {"feature_list_dense_missing_assumed_empty": missing, "Ncontext_dense": 1}
            yield op("ParseSequenceExample", given, none, default, **keys, **FEATURES)


def summaries():
    tag = text("loss")
    for dtype in "float32", "float16", "int64":
        yield op("ScalarSummary", text(["a", ""]), sample((2,), dtype))
        yield op("HistogramSummary", tag, sample((2, 9), dtype))
    yield from (op("ScalarSummary", tag, f32(x)) for x in (0, np.nan, [1, 2]))
    yield from (op("HistogramSummary", tag, f32(x)) for x in ([], 0, [-1e30, 1e-20, 0.1, 0.3], [np.nan], [np.inf]))
    for x in sample((2, 2)), sample((2,), "string"):
        yield op("TensorSummary", x)
        yield from (op("TensorSummaryV2", tag, x, text(metadata)) for metadata in (b"", field(2, b"name")))
    for clips, most in (sample((3, 4)) / 100, 2), (sample((2, 4, 2)) / 100, 1):
        yield op("AudioSummaryV2", tag, clips, f32(8000), max_outputs=most)
    for second in b"b", b"a":
        script = Script()
        parts = [script.ScalarSummary(name, 1.5) for name in (b"a", second)]
        yield script.case("MergeSummary", script.MergeSummary(parts))
    yield op("MergeSummary", [text(b"\xff")])


def cases():
    for family in tensors, sparse_tensors, sequences, summaries:
        yield from family()
