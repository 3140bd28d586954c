"""What the recorded cases cannot show: layouts and ops that TensorFlow's CPU build refuses, limits, and messages."""

import numpy as np
import pytest

import graphdef as gd
from graphdef.interp.errors import CheckFailedError
from graphdef.ir import DType
from graphdef.ir.limits import limits

HUGE = 1 << 20
ONE = np.float32(1)
ROW = np.ones(2, np.float32)


def run_op(name, *inputs, **attributes):
    build = gd.Builder()
    outputs = build.outputs(build.op(name, *inputs, **attributes))
    return list(gd.run(build.graph(outputs=outputs)).values())


def to_layout(nhwc, data_format):
    if data_format == "NCHW":
        return nhwc.transpose(0, 3, 1, 2)
    return nhwc.reshape(*nhwc.shape[:3], -1, 4).transpose(0, 3, 1, 2, 4)


@pytest.mark.parametrize("name", ["SpaceToDepth", "DepthToSpace"])
@pytest.mark.parametrize("data_format", ["NCHW", "NCHW_VECT_C"])
def test_channels_first_blocks_match_channels_last(name, data_format):
    x = np.arange(2 * 4 * 6 * 32, dtype=np.int32).reshape(2, 4, 6, 32)
    (expected,) = run_op(name, x, block_size=2)
    (got,) = run_op(name, to_layout(x, data_format), block_size=2, data_format=data_format)
    np.testing.assert_array_equal(got, to_layout(expected, data_format), strict=True)


def test_the_retired_top_k_takes_k_as_an_attribute():
    values, indices = run_op("TopK", np.float32([[1, 5, 3, 5]]), k=3)
    np.testing.assert_array_equal(values, np.float32([[5, 5, 3]]), strict=True)
    np.testing.assert_array_equal(indices, np.int32([[1, 3, 2]]), strict=True)


def test_check_numerics_fails_as_a_check_and_says_what_it_found():
    with pytest.raises(CheckFailedError, match=r"after the loss: the tensor holds -Inf and NaN"):
        run_op("CheckNumerics", np.float32([1, np.nan, -np.inf]), message="after the loss")


def test_zeros_like_a_variant_asks_the_value_in_it():
    build = gd.Builder()
    encoded = build.op("RaggedTensorToVariant", [np.int64([0, 0, 2])], ROW, batched_input=True)
    ranks = {"input_ragged_rank": 0, "output_ragged_rank": 1}
    decoded = build.op("RaggedTensorFromVariant", build.op("ZerosLike", encoded), Tvalues=DType.float32, **ranks)
    splits, values = gd.run(build.graph(outputs=build.outputs(decoded))).values()
    assert (splits.tolist(), values.tolist()) == ([0, 0, 2], [0, 0])


OVERSIZED = {
    "Fill": (([HUGE], ONE), {}),
    "Range": ((0, HUGE, 1), {}),
    "LinSpace": ((ONE, ONE, HUGE), {}),
    "Tile": ((ROW, [HUGE]), {}),
    "Pad": ((ROW, [[0, HUGE]]), {}),
    "BroadcastTo": ((ONE, [HUGE]), {}),
    "OneHot": (([0], HUGE, ONE, ONE), {}),
    "ScatterNd": (([[0], [1]], ROW, [HUGE]), {}),
    "DynamicStitch": (([np.int32([0, HUGE])], [ROW]), {}),
    "MatrixDiagV3": ((ROW, 0, HUGE, 2, ONE), {}),
    "SparseToDense": (([0], [HUGE], ONE, ONE), {}),
    "SparseFillEmptyRows": (([[0], [1]], ROW, [HUGE], ONE), {}),
    "RaggedRange": ((0, HUGE, 1), {}),
    "RaggedTensorToTensor": (([1, HUGE], ROW, ONE, [np.int64([0, 2])]), {"row_partition_types": ["ROW_SPLITS"]}),
    "AsString": ((ONE,), {"width": HUGE}),
    "DecodePaddedRaw": ((b"a", HUGE), {"out_type": DType.uint8}),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_a_size_that_a_few_bytes_declare_is_limited(name):
    inputs, attributes = OVERSIZED[name]
    with limits(tensor_bytes=10_000), pytest.raises(gd.GraphError, match="past the limit"):
        run_op(name, *inputs, **attributes)


@pytest.mark.parametrize("pattern", [r"\p{Greek}", r"\C"])
def test_a_pattern_that_cannot_be_translated_is_refused(pattern):
    with pytest.raises(gd.GraphError, match="supported"):
        run_op("StaticRegexFullMatch", b"a", pattern=pattern)


def test_a_codec_of_pythons_that_is_no_character_encoding_is_refused():
    with pytest.raises(gd.GraphError, match="the encoding 'unicode_escape' is not known"):
        run_op("UnicodeDecode", b"a", input_encoding="unicode_escape")


def test_complex_factors_can_change_places_without_changing_a_bit():
    x, y = np.random.default_rng(0).standard_normal((2, 200), np.float32).view(np.complex64)
    np.testing.assert_array_equal(run_op("Mul", x, y), run_op("Mul", y, x))
    np.testing.assert_array_equal(run_op("Mul", x, x), run_op("Square", x))


@pytest.mark.parametrize(("dtype", "at_zero"), [(np.float16, np.nan), (np.float32, np.nan), (np.float64, -np.inf)])
def test_bessel_y1_at_its_pole_is_tensorflows(dtype, at_zero):
    np.testing.assert_array_equal(run_op("BesselY1", np.array([0, -1], dtype)), [[at_zero, -np.inf]])
