"""Ops that read files. They have no kernels, but many models hold them."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule("ReadFile")
def read_file(filename: Fact) -> Result:
    return ()
