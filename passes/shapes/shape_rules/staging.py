"""Staging areas. What one holds is not followed."""

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result


@shape_rule("Stage", "StageClear", "MapStage", "OrderedMapStage", "MapClear", "OrderedMapClear")
def change(*inputs: Fact | list[Fact]) -> list[Result]:
    return []


@shape_rule("StageSize", "MapSize", "OrderedMapSize", "MapIncompleteSize", "OrderedMapIncompleteSize")
def size() -> Result:
    return ()


@shape_rule("Unstage", "StagePeek", "MapPeek", "OrderedMapPeek", "MapUnstage", "OrderedMapUnstage")
@shape_rule("MapUnstageNoKey", "OrderedMapUnstageNoKey")
def read(*inputs: Fact, dtypes: tuple[DType, ...], op: str) -> list[Result]:
    return [None] * (len(dtypes) + op.endswith("NoKey"))
