"""Ops that pack tensors into strings or variants, and unpack them."""

from graphdef.ir.dtypes import DType
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, shape_like, sparse_tensor


@shape_rule("SerializeTensor")
def serialize_tensor(x: Fact) -> Result:
    return ()


@shape_rule("ParseTensor")
def parse_tensor(serialized: Fact) -> Result:
    return None


@shape_rule("SerializeSparse")
def serialize_sparse(indices: Fact, values: Fact, shape: Fact) -> Result:
    return (3,)


@shape_rule("SerializeManySparse")
def serialize_rows(indices: Fact, values: Fact, shape: Fact) -> Result:
    return shape.items[0] if shape.items else None, 3


@shape_rule("DeserializeSparse", "DeserializeManySparse", "TakeManySparseFromTensorsMap")
def deserialize_sparse(serialized: Fact) -> list[Result]:
    return sparse_tensor(None)


@shape_rule("DecodeCompressed", "DecodeJSONExample")
def decompress(data: Fact) -> Result:
    return shape_like(data)


@shape_rule("CompositeTensorVariantFromComponents", "CompressElement", "AddSparseToTensorsMap")
def one_handle(*inputs: Fact | list[Fact]) -> Result:
    return ()


@shape_rule("CompositeTensorVariantToComponents", "UncompressElement")
def unpack_components(
    packed: Fact, *, Tcomponents: tuple[DType, ...] = (), output_types: tuple[DType, ...] = ()
) -> list[Result]:
    return [None] * len(Tcomponents or output_types)


@shape_rule("AddManySparseToTensorsMap")
def add_rows_to_map(indices: Fact, values: Fact, shape: Fact) -> Result:
    return (shape.items[0] if shape.items else None,)
