"""Each encoding for Z3 against its kernel, on edge values."""

import pytest
import z3
from support.encodings import cases, disagreements, one_node

import graphdef as gd

CONTEXT = z3.Context()
SIXTEEN_BITS = [(op, dtype, {}) for op in ("Sub", "Mul", "RealDiv", "Rint") for dtype in ("float16", "bfloat16")]
CASES = [*cases(["float32"], ["int8", "uint64"]), *SIXTEEN_BITS]
CASES += [case for case in cases(["float16", "bfloat16", "float64"], ["int64"]) if case[2]]


@pytest.mark.parametrize(("op", "dtype", "attrs"), [case for case in CASES if one_node(*case[:2], **case[2])], ids=str)
def test_an_encoding_allows_what_its_kernel_gives(op, dtype, attrs):
    graph, feeds = one_node(op, dtype, **attrs)
    results = gd.run(graph, feeds, ["y"], backend="reference")["y"]
    wrong, pinned = disagreements(graph, feeds, results, CONTEXT)
    assert not wrong
    assert pinned > len(results) / 5
