"""The cases in tests/corpus, with the answers that TensorFlow and protobuf gave."""

import base64
import functools
import gzip
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

import graphdef as gd
from graphdef.ir import DType

CORPUS = Path(__file__).resolve().parent.parent / "corpus"
RUNNABLE = ("ops", "recorded", "programs", "traps")


@functools.cache
def cases(*folders):
    """Every case in those folders, as a dict. Its name is like "ops:Conv2D/003"."""
    found = []
    for folder in folders:
        for file in sorted((CORPUS / folder).glob("*.jsonl.gz")):
            with gzip.open(file, "rt", encoding="utf-8") as lines:
                found += [{**case, "name": f"{folder}:{case['name']}"} for case in map(json.loads, lines)]
    return found


@functools.cache
def grouped(*folders):
    """Cases by the part of the name before the slash, so that a test covers one op or one kind of program."""
    groups = defaultdict(list)
    for case in cases(*folders):
        groups[case["name"].partition("/")[0]].append(case)
    return dict(groups)


def decode_tensor(spec):
    if spec["dtype"] == "string":
        return np.array([base64.b64decode(item) for item in spec["items"]], object).reshape(spec["shape"])
    dtype = DType.of(spec["dtype"]).numpy
    return np.frombuffer(base64.b64decode(spec["b64"]), dtype).reshape(spec["shape"]).copy()


def encode_tensor(value):
    if value.dtype == object:
        items = [base64.b64encode(item).decode() for item in value.flat]
        return {"dtype": "string", "shape": list(value.shape), "items": items}
    return {"dtype": value.dtype.name, "shape": list(value.shape), "b64": base64.b64encode(value.tobytes()).decode()}


def feeds_of(case):
    return {name: decode_tensor(spec) for name, spec in case["feeds"].items()}


def graph_of(case):
    return gd.loads(case["graph"]).with_io(list(case["feeds"]), case["fetches"], case.get("init", []))


def assert_close(got, want, *, rtol, atol, label=""):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{label}: got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    )
    if want.dtype.kind in "biuO":
        wrong = np.asarray(got != want)
    else:
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        wrong = ~np.isclose(got.astype(wide), want.astype(wide), rtol=rtol, atol=atol, equal_nan=True)
    assert not wrong.any(), f"{label}: {wrong.sum()} differ: got {got[wrong][:4]}, want {want[wrong][:4]}"


def assert_gives_answer(case, graph=None, backend="reference"):
    """The case's graph, or a rewritten one, gives what TensorFlow gave, or fails where it failed."""
    feeds = feeds_of(case)
    for value in feeds.values():
        value.flags.writeable = False
    try:
        got = gd.run(graph or graph_of(case), feeds, case["fetches"], backend=backend)
    except gd.GraphError as error:
        assert case["expect"] == "error", f"{case['name']}: {error}"
        return
    assert case["expect"] != "error", f"{case['name']} ran, where TensorFlow raises {case.get('tf_error')}"
    for name, spec in zip(case["fetches"], case["expect"], strict=True):
        label = f"{case['name']} {name}"
        assert_close(got[name], decode_tensor(spec), rtol=case["rtol"], atol=case["atol"], label=label)
