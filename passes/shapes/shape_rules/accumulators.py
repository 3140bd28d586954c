"""Accumulators of gradients. What one holds is not followed."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule("ResourceConditionalAccumulator", "AccumulatorNumAccumulated", "ResourceAccumulatorNumAccumulated")
def one_scalar(*inputs: Fact) -> Result:
    return ()


@shape_rule("ConditionalAccumulator", "SparseConditionalAccumulator")
@shape_rule("AccumulatorTakeGradient", "ResourceAccumulatorTakeGradient")
def unknown(*inputs: Fact) -> Result:
    return None


@shape_rule("AccumulatorSetGlobalStep", "ResourceAccumulatorSetGlobalStep", "SparseAccumulatorApplyGradient")
@shape_rule("AccumulatorApplyGradient", "ResourceAccumulatorApplyGradient")
def change(*inputs: Fact) -> list[Result]:
    return []


@shape_rule("SparseAccumulatorTakeGradient")
def take_rows(*inputs: Fact) -> list[Result]:
    return [(None,), None, (None,)]
