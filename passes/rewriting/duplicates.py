"""Finding the earlier node that computes the same as a given one."""

from collections.abc import Hashable

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.traits import COMMUTATIVE, LOOP_PARTS
from graphdef.ir.tensor import Tensor
from graphdef.passes.rewriting.kinds import NOTES
from graphdef.passes.rewriting.workspace import Cell, Workspace

# Constants up to this many elements are compared by value, whatever their encoding.
_MOST_DECODED = 1 << 10
_SAMPLES = 256


class Duplicates:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._first: dict[Hashable, Cell] = {}

    def original_of(self, cell: Cell) -> Cell | None:
        """An earlier node with the same outputs as this plain one. If there is none, this one is remembered."""
        node, kind = cell.node, cell.kind
        if node.op in LOOP_PARTS or not kind.outputs:
            return None
        inputs = node.inputs
        if len(inputs) == 2 and inputs[0] > inputs[1] and _commutes(node.op, kind.outputs[0]):
            inputs = inputs[::-1]
        place = (node.device, frozenset(node.control_inputs)) if node.control_inputs else node.device
        if node.op != "Const":
            return self._claim((kind.meaning, inputs, place), cell)
        tensor = node.attrs["value"]
        if len(node.attrs) > 2 and len(node.attrs.keys() - NOTES) > 2:
            return self._claim((node.attrs, place), cell)
        original = self._claim((_fingerprint(tensor), place), cell)
        if original is not None and tensor.size > _MOST_DECODED and original.node.attrs["value"] != tensor:
            return self._claim((tensor, place), cell)
        return original

    def _claim(self, key: Hashable, cell: Cell) -> Cell | None:
        if cell.node.name in self._work.last_nodes:
            first = self._first.get(key)
            return first if first is not None and self._work.has(first) else None
        first = self._first.setdefault(key, cell)
        if first is cell:
            return None
        if self._work.has(first):
            return first
        self._first[key] = cell
        return None


def _commutes(op: str, dtype: DType) -> bool:
    if op in COMMUTATIVE:
        # Adding strings joins them. A complex product may round otherwise, where it uses fused multiply-add.
        return dtype is not DType.string and not (op == "Mul" and dtype.is_complex)
    return op in ("Maximum", "Minimum") and dtype.is_integer


def _fingerprint(tensor: Tensor) -> Hashable:
    """All of a small constant. Of a large one only a sample, as hashing a model's weights takes too long."""
    try:
        if tensor.size > _MOST_DECODED:
            step = len(tensor.content) // _SAMPLES | 1
            return (tensor.dtype, tensor.shape, tensor.content[::step]) if tensor.content else tensor
        array = tensor.array
    except GraphError:
        return object()
    return (tensor.dtype, array.shape, tuple(array.flat) if array.dtype == object else array.tobytes())
