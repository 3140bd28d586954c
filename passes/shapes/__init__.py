"""Shape inference: what can be proven of each tensor's dtype, shape and value without running the graph."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.inference import Conflict, Shapes, infer_shapes
from graphdef.passes.shapes.registry import register_shape_rule
from graphdef.passes.shapes.sizes import Symbol

shape_rule = register_shape_rule

__all__ = ["Conflict", "Fact", "Shapes", "Symbol", "infer_shapes", "shape_rule"]
