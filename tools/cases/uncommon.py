"""Counts, functions of matrices, quasi-random points, scripts and older text encodings."""

import itertools

import numpy as np
from cases._arrays import i64
from cases._scripts import Script, numbers
from recording import op

random = np.random.default_rng(0)


def strings(*items):
    return np.array(items, object)


def counts():
    values, indices = np.int32([3, 1, 3, 0, 7, 1]), i64([[0, 0], [0, 1], [0, 2], [2, 0], [2, 1], [2, 2]])
    options = {}, {"minlength": 12}, {"maxlength": 3}, {"maxlength": 20}, {"maxlength": 0}, {"binary_output": True}
    for option, weights in itertools.product(options, (numbers(6), i64([]))):
        option = {"binary_output": False} | option
        yield op("DenseCountSparseOutput", values, weights, **option)
        yield op("DenseCountSparseOutput", values.reshape(2, 3), weights.reshape(-1, 3), **option)
        yield op("SparseCountSparseOutput", indices, values, i64([4, 3]), weights, **option)
        yield op("SparseCountSparseOutput", np.arange(6)[:, None], values, i64([9]), weights, **option)
        yield op("RaggedCountSparseOutput", i64([0, 0, 4, 6]), values, weights, **option)
    for given in np.int32([]), np.int32([-1]), np.zeros((2, 0), np.int32), np.zeros((2, 1, 2), np.int32):
        yield op("DenseCountSparseOutput", given, i64([]), binary_output=False)
    yield op("RaggedCountSparseOutput", i64([0, 2]), np.int32([[1], [2]]), i64([]), binary_output=False)


def matrices():
    generic = random.normal(size=(2, 4, 4)) + 1j * random.normal(size=(2, 4, 4))
    special = [[[1, 2], [3, 4]], [[2, 1], [0, 2]], [[-1, 0], [0, -3]], [[0, -1], [1, 0]], [[np.nan, 1], [1, 1]]]
    for x in generic, generic.astype(np.complex64), *np.complex128(special), generic[:0], generic[:, :3]:
        yield op("MatrixLogarithm", x)
    for bands in np.float32([[1, 0, 1], [1, 1, 1]]), np.float32([[1, 1, 1], [0, 0, 1]]):
        yield from (op("BandedTriangularSolve", bands, numbers(3, 1), lower=lower) for lower in (True, False))


def texts():
    yield op("UnicodeScript", np.int32([[-1, 0x110000, 0x378, 0xD800], [65, 0x3B1, 0x300, 0x4E2D]]))
    yield op("UnicodeScript", random.integers(0, 0x20000, 300, np.int32))
    samples = {
        "shift_jis": "日本語 ｱ\x1a",
        "EUC-JP": "日本語",
        "gbk": "中文",
        "Big5": "中文",
        "euc-kr": "한글",
        "KOI8-R": "да",
    }
    samples |= {"windows-1252": "€é", "ISO-8859-7": "αβ", "cp437": "é\x7f", "UTF-16": "a𝄞", "utf-32": "a𝄞"}
    for name, text in samples.items():
        items = strings(text.encode(name), b"")
        yield op("UnicodeDecodeWithOffsets", items, input_encoding=name)
        yield op("UnicodeTranscode", items, input_encoding=name, output_encoding="UTF-8")
    yield op("UnicodeDecodeWithOffsets", strings(b"a\x81\xff"), input_encoding="windows-1253")
    yield op("UnicodeDecodeWithOffsets", strings(b"\0a", b"\xfe\xff\0a\0b"), input_encoding="UTF-16")
    yield from (op("UnicodeDecode", strings(b"a"), input_encoding=name) for name in ("base64", "nothing"))
    lists = '"b": {"int64List": {"value": ["1", -2]}}, "a": {"float_list": {"value": [1.5, "NaN"]}}, "d": {}'
    lists += ', "c": {"bytesList": {"value": ["YQ", "-_8="]}}, "e": {"floatList": {}}'
    for text in (
        "{}",
        "",
        '{"x": 1}',
        '{"features": {}}',
        '{"features": null}',
        f'{{"features": {{"feature": {{{lists}}}}}}}',
    ):
        yield op("DecodeJSONExample", strings(text.encode()))


def lists_of_known_shape():
    shapes = -1, [2, 3], [-1, 3], [1, 3]
    for own, given, lengths, leading in itertools.product(shapes[:3], shapes, ([0, 0], [2, 0], [2, 2]), ([], [2, 1])):
        script = Script()
        held = script.TensorListReserve(np.int32(own), len(lengths), element_dtype="float32")
        for index in np.flatnonzero(lengths).tolist():
            held = script.TensorListSetItem(held, index, numbers(lengths[index], 3))
        joined = script.TensorListConcatV2(held, np.int32(given), i64(leading), element_dtype="float32")
        yield script.case("TensorListConcatV2", *joined)


def cases():
    for kind in counts, matrices, texts, lists_of_known_shape:
        yield from kind()
    for sizes, dtype in itertools.product(((3, 9, 0), (1024, 2, 10**6), (0, 1, 0), (2, 0, 0)), ("float32", "float64")):
        yield op("SobolSample", *np.int32(sizes), dtype=dtype)
    for x in numbers(3, 9), numbers(2, 7, dtype=np.int32), np.float32([1, 3, 2, 2, 0, 0]), numbers(2, 0):
        yield op("IsotonicRegression", x, output_dtype="float32" if x.dtype.kind == "f" else "float64")
    tiny = np.float64([1e-300, 1e-30, 1e-16, 0.5, 30])
    yield op("Betainc", *np.meshgrid(tiny, tiny, [1e-30, 0.3, 0.9]))
    for window, strides in ([1, 1, 1, 2], [1, 1, 1, 2]), ([1, 1, 1, 2], [1] * 4), ([1, 2, 1, 2], [1, 1, 1, 2]):
        yield op("MaxPoolWithArgmax", numbers(1, 2, 2, 4), ksize=window, strides=strides, padding="VALID")
