"""Drawing classes for sampled losses."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, with_rank
from graphdef.passes.shapes.sizes import fresh_symbol


@shape_rule("UniformCandidateSampler", "LogUniformCandidateSampler", "FixedUnigramCandidateSampler")
@shape_rule("AllCandidateSampler")
def sample(true_classes: Fact, *, num_true: int, num_sampled: int) -> list[Result]:
    return [(num_sampled,), (with_rank(true_classes, 2, "true_classes")[0], num_true), (num_sampled,)]


@shape_rule("ComputeAccidentalHits")
def accidental_hits(true_classes: Fact, sampled: Fact) -> list[Result]:
    return [(fresh_symbol(),)] * 3
