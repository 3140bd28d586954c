"""Ops that pack tensors and sparse tensors into strings or variants, and unpack them."""

import zlib

import attrs
import numpy as np

from graphdef.interp.kernels._common import checked_shape, require, scalar, vector
from graphdef.interp.kernels._coo import check_coordinates, sparse_shape
from graphdef.interp.kernels._tensor_proto import decode_tensor, encode_tensor
from graphdef.interp.kernels._text import map_elements
from graphdef.interp.program import Context
from graphdef.interp.registry import kernel
from graphdef.interp.values import Holder, box, detached, unbox
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import check_tensor_bytes, current_limits

_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}


@attrs.frozen(eq=False)
class SparsePart:
    """The indices, the values or the shape of a sparse tensor, as a variant."""

    tensor: Array


@kernel("SerializeTensor")
def serialize_tensor(x: Array, *, T: DType) -> bytes:
    return encode_tensor(x, T)


@kernel("ParseTensor")
def parse_tensor(serialized: Array, *, out_type: DType) -> Array:
    return decode_tensor(scalar(serialized, "serialized"), out_type)


@kernel("SerializeSparse")
def serialize_sparse(indices: Array, values: Array, shape: Array, *, T: DType, out_type: DType) -> Array:
    require((indices.ndim, values.ndim, shape.ndim) == (2, 1, 1), "a sparse tensor is a matrix and two vectors")
    parts = (indices, DType.int64), (values, T), (shape, DType.int64)
    if out_type is DType.variant:
        return np.fromiter((SparsePart(part.copy()) for part, _ in parts), object)
    return np.fromiter((encode_tensor(part, dtype, strings_as_content=True) for part, dtype in parts), object)


@kernel("SerializeManySparse")
def serialize_rows(indices: Array, values: Array, shape: Array, *, T: DType, out_type: DType) -> Array:
    sizes = sparse_shape(indices, values, shape)
    require(len(sizes) > 1, "the sparse tensor must have rank 2 or more")
    check_coordinates(indices, sizes)
    rows = indices[:, 0]
    require((rows[1:] >= rows[:-1]).all(), "the indices must be sorted")
    result = np.empty(checked_shape((sizes[0], 3), np.dtype(object)), object)
    splits = np.searchsorted(rows, np.arange(len(result) + 1))
    for row, span in enumerate(map(slice, splits, splits[1:])):
        result[row] = serialize_sparse(indices[span, 1:], values[span], shape[1:], T=T, out_type=out_type)
    return result


@kernel("DeserializeSparse", "DeserializeManySparse")
def deserialize_sparse(serialized: Array, *, dtype: DType) -> list[Array]:
    """Stacks the sparse tensors along the leading axes of `serialized`."""
    require(serialized.shape[-1:] == (3,) and serialized.size, "there must be at least one triple of parts")
    triples = [list(map(_unpacked, row, (DType.int64, dtype, DType.int64))) for row in serialized.reshape(-1, 3)]
    shapes = [sparse_shape(*triple) for triple in triples]
    require(len(set(map(len, shapes))) == 1, "the sparse tensors must have one rank")
    indices, values = (np.concatenate([triple[part] for triple in triples]) for part in (0, 1))
    batch = serialized.shape[:-1]
    owners = np.repeat(np.arange(len(triples)), [len(triple[1]) for triple in triples])
    leading = np.unravel_index(owners, batch) if batch else ()
    return [np.column_stack([*leading, indices]), values, np.array([*batch, *np.max(shapes, axis=0)], np.int64)]


def _unpacked(part: object, dtype: DType) -> Array:
    if isinstance(part, bytes):
        return decode_tensor(part, dtype)
    if not isinstance(part, SparsePart) or part.tensor.dtype != dtype.numpy:
        raise GraphError(f"a variant does not hold a tensor of type {dtype}")
    return part.tensor


@kernel("DecodeCompressed")
def decompress(data: Array, *, compression_type: str) -> Array:
    if not compression_type:
        return data
    require(compression_type in _WINDOW_BITS, "compression_type must be ZLIB, GZIP or empty")
    total = 0

    def inflate(item: bytes) -> bytes:
        nonlocal total
        room = current_limits().tensor_bytes - total
        try:
            plain = zlib.decompressobj(_WINDOW_BITS[compression_type]).decompress(item, room + 1)
        except zlib.error as error:
            raise GraphError(f"a string cannot be decompressed: {error}") from None
        total += len(plain)
        check_tensor_bytes(total)
        return plain

    return map_elements(inflate, data)


@attrs.frozen(eq=False)
class PackedTensors(Holder):
    """The tensors of a composite tensor or of a dataset's element, as one variant."""

    tensors: list[Array]

    def parts(self) -> dict[str, Array]:
        return {f"tensor {index}": x for index, x in enumerate(self.tensors)}


@kernel("CompositeTensorVariantFromComponents", "CompressElement")
def pack_components(tensors: list[Array]) -> Array:
    return box(PackedTensors(list(map(detached, tensors))))


@kernel("CompositeTensorVariantToComponents", "UncompressElement")
def unpack_components(packed: Array) -> list[Array]:
    return unbox(packed, PackedTensors).tensors


@attrs.define(eq=False)
class SparseTensorMap(Holder):
    """Sparse tensors, each of which waits under a number until it is taken."""

    held: dict[int, Array] = attrs.Factory(dict)
    count: int = 0

    def parts(self) -> dict[str, Array]:
        return {f"handle {handle}": parts for handle, parts in self.held.items()}

    def add(self, parts: Array) -> int:
        self.held[self.count], self.count = parts, self.count + 1
        return self.count - 1


def _tensor_map(container: str, shared_name: str, context: Context) -> SparseTensorMap:
    return context.state.keep(("sparse tensors", container, shared_name or context.node.name), SparseTensorMap)


@kernel("AddSparseToTensorsMap")
def add_to_map(*parts: Array, T: DType, container: str, shared_name: str, context: Context) -> Array:
    sparse_shape(*parts)
    held = serialize_sparse(*parts, T=T, out_type=DType.variant)
    return np.array(_tensor_map(container, shared_name, context).add(held), np.int64)


@kernel("AddManySparseToTensorsMap")
def add_rows_to_map(*parts: Array, T: DType, container: str, shared_name: str, context: Context) -> Array:
    rows = serialize_rows(*parts, T=T, out_type=DType.variant)
    tensors, handles = _tensor_map(container, shared_name, context), np.empty(len(rows), np.int64)
    for index in sorted(range(len(rows)), key=lambda row: not rows[row, 1].tensor.size):  # The empty rows come last.
        handles[index] = tensors.add(rows[index])
    return handles


@kernel("TakeManySparseFromTensorsMap")
def take_from_map(handles: Array, *, dtype: DType, container: str, shared_name: str, context: Context) -> list[Array]:
    held, rows = _tensor_map(container, shared_name, context).held, []
    for handle in vector(handles, "sparse_handles"):
        require(handle in held, f"there is no sparse tensor under the handle {handle}")
        rows.append(held.pop(handle))
    return deserialize_sparse(np.array(rows, object), dtype=dtype)
