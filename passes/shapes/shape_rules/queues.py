"""Queues. What one holds is not followed."""

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


def _versions(*ops: str) -> list[str]:
    return [op + version for op in ops for version in ("", "V2")]


@shape_rule(*_versions("FIFOQueue", "PaddingFIFOQueue", "RandomShuffleQueue", "PriorityQueue"))
def new_queue(*, op: str) -> Result:
    return () if op.endswith("V2") else None


@shape_rule(*_versions("QueueEnqueue", "QueueEnqueueMany", "QueueClose"))
def change(handle: Fact, components: list[Fact] | None = None) -> list[Result]:
    return []


@shape_rule(*_versions("QueueDequeue", "QueueDequeueMany", "QueueDequeueUpTo"))
def dequeue(handle: Fact, n: Fact | None = None, *, component_types: tuple[DType, ...]) -> list[Result]:
    return [None] * len(component_types)


@shape_rule(*_versions("QueueSize", "QueueIsClosed"))
def describe(handle: Fact) -> Result:
    return ()
