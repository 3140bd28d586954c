import gc
import gzip
import random

import pytest
from support.corpus import cases
from support.wire import block, node

import graphdef as gd
from graphdef.parser.binary_reader import decode_message

SYNTAX = b"{}<>[],;:\"'\\#\n -.09efx\x00\xff"


def nested_text(depth):
    return "node { experimental_type { " + "args { " * (depth - 2) + "}" * depth


def nested_binary(depth):
    inner = b""
    for _ in range(depth - 2):
        inner = block(2, inner)
    return node(block(7, inner))


@pytest.mark.parametrize("nested", [nested_text, nested_binary])
def test_nesting_is_limited_and_the_limit_can_be_raised(nested):
    gd.loads(nested(100))
    with pytest.raises(gd.ParseError, match=r"limits\(nesting="):
        gd.loads(nested(101))
    with gd.limits(nesting=120):
        graph = gd.loads(nested(120))
        assert gd.loads(gd.dumps(graph)) == gd.loads(gd.dumps(graph, binary=True)) == graph


@pytest.mark.parametrize("nested", [nested_text, nested_binary])
def test_no_limit_lets_nesting_overflow_the_stack(nested):
    with gd.limits(nesting=10**6), pytest.raises(gd.ParseError, match="Python's stack"):
        gd.loads(nested(5000))


def test_deep_unknown_groups_need_no_stack():
    data = node() + b"\x53" * 5000 + b"\x54" * 5000
    assert gd.dumps(gd.loads(data), binary=True) == data


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_file_size_is_limited_after_gunzip_too(pack, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(pack(b" " * 5000))
    with gd.limits(file_bytes=5000):
        assert gd.load(path) == gd.Graph()
    with gd.limits(file_bytes=4999), pytest.raises(gd.GraphError, match=r"limits\(file_bytes="):
        gd.load(path)


def test_the_collector_resumes_after_an_error():
    with pytest.raises(gd.ParseError):
        gd.loads("node {")
    assert gc.isenabled()


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        place, other = chance.randint(0, len(data)), chance.randint(0, len(data))
        patch = chance.choice([b"", chance.randbytes(1), bytes([chance.choice(SYNTAX)]), data[other : other + 30]])
        data[place : place + chance.choice([0, 1, 1, 1, 9, len(data)])] = patch
    return bytes(data)


@pytest.mark.parametrize("form", ["text", "binary", "gzip"])
def test_a_damaged_file_gives_a_graph_that_saves_or_a_graph_error(form):
    chance = random.Random(0)
    texts = [case["text"] for case in cases("text") if "binary" in case]
    texts += [case["graph"] for case in cases("programs") if len(case["graph"]) < 3000]
    samples = [text.encode() if form == "text" else gd.dumps(gd.loads(text), binary=True) for text in texts]
    if form == "gzip":
        samples = [gzip.compress(sample, mtime=0) for sample in samples]
    refused = 0
    for _ in range(2000):
        try:
            graph = gd.loads(damaged(chance.choice(samples), chance))
        except gd.GraphError:
            refused += 1
            continue
        assert gd.dumps(gd.loads(gd.dumps(graph))) == gd.dumps(graph)
        assert decode_message("GraphDef", gd.dumps(graph, binary=True)) == graph
    assert 0 < refused < 2000
