"""What converters write with."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import Dims
from graphdef.targets.onnx.element_types import computing_type, type_code
from graphdef.targets.onnx.operations import OnnxOperation, OperationBlock, Result, Slot
from graphdef.targets.onnx.refusals import require
from graphdef.targets.onnx.schemas import inferred_results, type_variables

# Constants up to this size are shared by value.
_SHARED_SIZE = 256


def _operator(op: str, *, swapped: bool = False) -> Callable[[Value, Any], Value]:
    def apply(x: Value, other: Any) -> Value:
        return x.build.op(op, other, x) if swapped else x.build.op(op, x, other)

    return apply


@attrs.frozen(eq=False, repr=False)
class Value:
    """A tensor of the ONNX graph. Python's arithmetic, ordering, `&`, `|` and `~` add ONNX's operators.

    `shape` has None for an unknown size, and is None for an unknown rank. `value` is the array of a constant.
    """

    build: OnnxBuilder
    port: Result
    shape: Dims | None
    content: Any = None  # What a handle or a variant stands for. ONNX has no tensor for those.

    __array_ufunc__ = None  # So that NumPy leaves `array * value` to us.
    __add__, __radd__ = _operator("Add"), _operator("Add", swapped=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swapped=True)
    __floordiv__, __rfloordiv__ = __truediv__, __rtruediv__  # For sizes, which are not negative.
    __mod__, __rmod__ = _operator("Mod"), _operator("Mod", swapped=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, __xor__ = _operator("And"), _operator("Or"), _operator("Xor")

    def __neg__(self) -> Value:
        return self.build.op("Neg", self)

    def __invert__(self) -> Value:
        return self.build.op("Not", self)

    def __abs__(self) -> Value:
        return self.build.op("Abs", self)

    def __bool__(self) -> bool:
        raise TypeError("a Value is neither true nor false until the model runs")

    def __repr__(self) -> str:
        return f"<Value {self.dtype}{'' if self.shape is None else list(self.shape)}>"

    @property
    def dtype(self) -> DType:
        return self.port.slot.dtype

    @property
    def value(self) -> Array | None:
        return self.port.operation.array

    @property
    def dims(self) -> Dims:
        """The shape, for a converter that must know the rank."""
        if self.shape is None:
            raise GraphError("the rank of an input is unknown. Give the graph's inputs their shapes.")
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def slot(self) -> Slot:
        return self.port.slot._replace(shape=self.shape)

    def constant(self, what: str) -> Array:
        """The value, for a converter that must know it."""
        if self.value is None:
            raise GraphError(f"{what} must be constant")
        return self.value

    def with_shape(self, shape: Dims | None) -> Value:
        """The same tensor, of which that shape is known too."""
        if shape is not None and self.shape is not None and len(shape) == len(self.shape):
            shape = tuple(old if new is None else new for old, new in zip(self.shape, shape, strict=True))
        return self if shape is None or shape == self.shape else attrs.evolve(self, shape=shape)

    def cast(self, dtype: Any) -> Value:
        """The tensor in another type."""
        dtype = DType.of(dtype)
        if dtype is self.dtype:
            return self
        if self.value is not None and np.can_cast(self.value.dtype, dtype.numpy, "same_kind"):
            with np.errstate(over="ignore"):
                return self.build.const(self.value.astype(dtype.numpy))
        return self.build.op("Cast", self, to=dtype)

    def transpose(self, perm: Sequence[int]) -> Value:
        """The tensor with its axes in that order. Transposes that follow each other become one, or none."""
        if self.value is not None:
            return self.build.const(self.value.transpose(perm))
        source, inner = self.untransposed() if self.shape is not None else (self, range(len(perm)))
        total = [inner[axis] for axis in perm]
        return source if total == sorted(total) else self.build.op("Transpose", source, perm=total)

    def untransposed(self) -> tuple[Value, list[int]]:
        """A tensor and the order of its axes that gives this one. Working on it lets transposes meet and cancel."""
        operation = self.port.operation
        if operation.op != "Transpose" or self.shape is None or operation.inputs[0] is None:
            return self, list(range(self.rank))
        perm = operation.attributes["perm"]
        shape = tuple(self.shape[perm.index(axis)] for axis in range(len(perm)))
        return Value(self.build, operation.inputs[0], shape), list(perm)


class OnnxBuilder:
    """Collects the nodes of an ONNX graph. `opset` is the version of ONNX's operators that it writes."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.main = OperationBlock()
        self.stem = ""  # What new nodes are named after.
        self._open = [self.main]
        self._constants: dict[Hashable, OnnxOperation] = {}

    def const(self, value: Any, dtype: Any = None) -> Value:
        """A constant. Python's numbers become int64 or float32 unless `dtype` says otherwise."""
        if dtype is None and not isinstance(value, np.ndarray | np.generic) and np.asarray(value).dtype.kind == "f":
            dtype = DType.float32 if np.size(value) else DType.int64
        array = np.asarray(value, None if dtype is None else DType.of(dtype).numpy)
        is_shared = array.size <= _SHARED_SIZE and array.dtype != object
        key = (array.dtype, array.shape, array.tobytes()) if is_shared else id(array)
        if key not in self._constants:
            slot = Slot(DType.of(array.dtype), array.shape)
            self._constants[key] = OnnxOperation("Constant", [], {}, [slot], self.stem, array=array)
        return Value(self, Result(self._constants[key]), array.shape)

    def op(self, op: str, /, *inputs: Any, **attributes: Any) -> Value:
        """Add a node of one of ONNX's operators, and give its result.

        An input is a `Value`, None for one that is left out, or a number or an array, which becomes a constant of
        the type that the operator needs. A type that ONNX Runtime lacks there is widened, or else refused.
        """
        return self.ops(op, *inputs, outputs=1, **attributes)[0]

    def ops(self, op: str, /, *inputs: Any, outputs: int, domain: str = "", **attributes: Any) -> list[Value]:
        """The same, for an operator with that many results."""
        taken, given = type_variables(op, self.opset, domain, len(inputs), outputs)
        bound = {name: x.dtype for name, x in zip(taken, inputs, strict=True) if isinstance(x, Value)}
        values = [
            x if x is None or isinstance(x, Value) else self.const(x, bound.get(name))
            for name, x in zip(taken, inputs, strict=True)
        ]
        at = int(op == "Where")
        data = values[at] if values else None
        if data is None or (wide := computing_type(op, data.dtype)) is data.dtype:
            return self.add(op, values, attributes, outputs, domain)
        values = [
            x.cast(wide) if x is not None and name == taken[at] else x for name, x in zip(taken, values, strict=True)
        ]
        results = self.add(op, values, attributes, outputs, domain)
        return [y.cast(data.dtype) if name == taken[at] else y for name, y in zip(given, results, strict=True)]

    def add(
        self,
        op: str,
        inputs: Sequence[Value | None],
        attributes: dict[str, Any],
        results: int | list[Slot],
        domain: str = "",
    ) -> list[Value]:
        """Add a node as it is, unless an equal one is in reach. `results` are their types, or their count."""
        ports = [None if x is None else self.port_of(x) for x in inputs]
        operation = OnnxOperation(op, ports, attributes, [], self.stem, domain)
        if isinstance(results, int):
            key = (op, results, *ports, *[(name, _frozen(value)) for name, value in attributes.items()])
            known = next((block.known[key] for block in self._open if key in block.known), None)
            if known is not None:
                return self._results(known)
            results = inferred_results(operation, [None if x is None else x.slot for x in inputs], results, self.opset)
            if not op.startswith(("Random", "Multinomial")):
                self._open[-1].known[key] = operation
        operation.results = results
        operation.is_check = any(inner.is_check for block in operation.blocks for inner in block.operations)
        self._open[-1].operations.append(operation)
        return self._results(operation)

    def _results(self, operation: OnnxOperation) -> list[Value]:
        return [Value(self, Result(operation, index), slot.shape) for index, slot in enumerate(operation.results)]

    def port_of(self, x: Value) -> Result:
        """Where a node reads a tensor."""
        require(x.content is None, "it cannot be applied to a handle, a list or complex numbers in ONNX")
        type_code(x.dtype)
        if x.dtype is DType.string and x.value is not None:
            require(all(map(_is_text, x.value.flat)), "ONNX's strings are UTF-8 text, and a constant is not")
        return x.port

    def learn_shape(self, y: Value, shape: Dims | None) -> Value:
        """`y` with that shape, which the node that has just been added for it takes too."""
        y, operations = y.with_shape(shape), self._open[-1].operations
        if operations and y.port.operation is operations[-1]:
            y.port.operation.results[y.port.number] = y.slot
        return y

    def stand_in(self, slot: Slot, content: Any = None) -> Value:
        """A value that no node computes: an input of a block, or something that ONNX has no tensor for."""
        return Value(self, Result(OnnxOperation("Input", [], {}, [slot], self.stem)), slot.shape, content)

    @contextlib.contextmanager
    def block(self, again: OperationBlock | None = None) -> Iterator[OperationBlock]:
        """Within this, new nodes go into a branch or the body of a loop: a new one, or one opened before."""
        self._open.append(again or OperationBlock())
        try:
            yield self._open[-1]
        finally:
            self._open.pop()


def _frozen(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return tuple(value) if isinstance(value, list) else repr(value)


def _is_text(item: bytes) -> bool:
    return item.decode(errors="ignore").encode() == item
