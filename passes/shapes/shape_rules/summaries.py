"""Ops that give a serialized Summary."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule("ScalarSummary", "HistogramSummary", "ImageSummary", "MergeSummary")
@shape_rule("AudioSummary", "AudioSummaryV2", "TensorSummary", "TensorSummaryV2")
def one_string(*inputs: Fact | list[Fact]) -> Result:
    return ()
