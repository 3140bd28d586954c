"""Turning a graph or function for one example into one for a batch, and the rules that do it."""

from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.maps import vectorize_maps
from graphdef.passes.batching.operand import CannotBatchError, Operand
from graphdef.passes.batching.registry import find_rule, register_batching_rule
from graphdef.passes.batching.report import Fallback
from graphdef.passes.batching.vectorizing import vectorize, vectorize_function

batching_rule = register_batching_rule

__all__ = [
    "BatchBuilder",
    "CannotBatchError",
    "Fallback",
    "Operand",
    "batching_rule",
    "find_rule",
    "vectorize",
    "vectorize_function",
    "vectorize_maps",
]
