"""Ops that write one string."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule("StringFormat", "ShardedFilename", "ShardedFilespec")
def one_string(*inputs: Fact | list[Fact]) -> Result:
    return ()
