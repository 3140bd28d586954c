"""Lookup tables."""

from graphdef.ir.dtypes import DType
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.contents import TableContent
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, concatenated, declared, leading, shape_like
from graphdef.passes.shapes.sizes import fresh_symbol

_SCALAR = Shape(())
_OF_SCALARS = ("HashTable", "MutableHashTable")
_OF_TENSORS = ("MutableHashTableOfTensors", "MutableDenseHashTable")


def _versions(*names: str) -> list[str]:
    return [name + version for name in names for version in ("", "V2")]


@shape_rule(*_versions(*_OF_SCALARS, *_OF_TENSORS), *(f"Anonymous{name}" for name in (*_OF_SCALARS, *_OF_TENSORS)))
def create(
    empty_key: Fact | None = None, deleted_key: Fact | None = None, *, op: str, value_shape: Shape = _SCALAR
) -> Result:
    table = TableContent(0 if empty_key is None else empty_key.rank, declared(value_shape.dims), "Dense" not in op)
    if op.endswith("V2") or op.startswith("Anonymous"):
        return Fact(DType.resource, (), content=table)
    return Fact(DType.string, content=table)


def _table_of(handle: Fact) -> TableContent:
    return handle.content if isinstance(handle.content, TableContent) else TableContent(None, None, False)


@shape_rule(*_versions("LookupTableFind"))
def find(handle: Fact, keys: Fact, default: Fact) -> Result:
    table = _table_of(handle)
    if table.key_rank == 0 and table.value_dims == ():
        return shape_like(keys)
    return None if table.key_rank is None else concatenated(leading(keys, table.key_rank), table.value_dims)


@shape_rule(*_versions("LookupTableExport"))
def export(handle: Fact) -> list[Result]:
    table = _table_of(handle)
    if not table.exports_as_stored:
        return [None, None]
    count = (fresh_symbol(),)
    return [count, concatenated(count, table.value_dims)]


@shape_rule(*_versions("LookupTableSize"))
def size(handle: Fact) -> Result:
    return ()


@shape_rule(*_versions("LookupTableInsert", "LookupTableImport", "InitializeTable", "InitializeTableFromTextFile"))
@shape_rule("LookupTableRemoveV2", "InitializeTableFromDataset")
def change(handle: Fact, *others: Fact) -> list[Result]:
    return []
