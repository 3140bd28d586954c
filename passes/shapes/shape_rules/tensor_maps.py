"""Maps from tensors to tensors. What one holds is not followed."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule("EmptyTensorMap", "TensorMapInsert", "TensorMapErase", "TensorMapHasKey", "TensorMapSize")
def one_scalar(*inputs: Fact) -> Result:
    return ()


@shape_rule("TensorMapLookup", "TensorMapStackKeys")
def read(*inputs: Fact) -> Result:
    return None
