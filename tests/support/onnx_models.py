"""Exporting a graph and running the model in ONNX Runtime."""

from collections import Counter

import graphdef as gd
from graphdef.ir.ops.traits import REQUIRED_INPUTS
from graphdef.ir.refs import producer
from graphdef.targets.onnx import ExportError
from graphdef.targets.onnx.exporting import translate
from graphdef.targets.onnx.sessions import OnnxSession
from support.corpus import assert_close


def run_exported(graph, feeds, **options):
    """As `check_runtime` wants it."""
    try:
        model = translate(graph, **options)
    except ExportError as error:
        raise NotImplementedError(str(error)) from None
    required = {each.name for each in model.inputs if not each.is_optional}
    if any(graph.nodes[producer(graph.inputs[name])].op not in REQUIRED_INPUTS for name in required - feeds.keys()):
        raise NotImplementedError("a default that the model lacks")
    return OnnxSession(model).run(feeds)


def assert_exports(graph, *history, tolerance=1e-5, **options):
    """The model agrees with the reference on each of the feeds. Gives how often it holds each operator."""
    model = translate(graph, **options)
    session = OnnxSession(model)
    for feeds in history:
        got = session.run(feeds)
        for name, want in gd.run(graph, feeds, backend="reference").items():
            assert_close(got[name], want, rtol=tolerance, atol=tolerance, label=name)
    return Counter(operation.op for operation in model.operations())
