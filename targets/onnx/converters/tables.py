"""Lookup tables that nothing writes to after `init`."""

from typing import NamedTuple

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.converters._common import (
    concat,
    expand,
    shape_of,
    take,
    unsqueeze,
    where,
)
from graphdef.targets.onnx.operations import Slot
from graphdef.targets.onnx.registry import converter
from graphdef.targets.onnx.schemas import ML_DOMAIN


class _Entries(NamedTuple):
    keys: Array
    values: Array


@converter("HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2", "MutableHashTableOfTensorsV2")
def table(build: OnnxBuilder, *, context: ExportContext) -> Value:
    return build.stand_in(Slot(DType.resource), _Entries(*context.initial_state()))


def _entries(handle: Value) -> _Entries:
    if not isinstance(handle.content, _Entries):
        raise GraphError("the entries of its table are unknown")
    return handle.content


converter("LookupTableSize", "LookupTableSizeV2")(lambda build, handle: build.const(len(_entries(handle).keys)))


@converter("LookupTableFind", "LookupTableFindV2")
def find(build: OnnxBuilder, handle: Value, keys: Value, default: Value) -> Value:
    """LabelEncoder gives the number of each key's entry, which works for values of any type and shape."""
    known, values = _entries(handle)
    if not len(known):
        return expand(default, concat([shape_of(keys), build.const(values.shape[1:], DType.int64)], 0))
    is_text = keys.dtype is DType.string
    build.port_of(build.const(known))  # This refuses keys that are not text.
    mapping = {"keys_strings" if is_text else "keys_int64s": known.tolist(), "values_int64s": list(range(len(known)))}
    wanted = keys if is_text else keys.cast(DType.int64)
    (places,) = build.add(
        "LabelEncoder", [wanted], {**mapping, "default_int64": -1}, [Slot(DType.int64, keys.shape)], ML_DOMAIN
    )
    return where(unsqueeze(places, *range(1 - values.ndim, 0)) >= 0, take(build.const(values), places), default)
