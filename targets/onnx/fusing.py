"""Finding the ONNX operators that TensorFlow spells as several ops. Runtimes have fast kernels for those."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.targets.onnx.builder import Value
from graphdef.targets.onnx.operations import OnnxOperation, OperationBlock, Result, Slot, either_way, made_by, number_in

# A string is a variable, a number a constant, a list a choice, and a tuple an operator with its inputs.
Outline: TypeAlias = Any
Found: TypeAlias = dict[str, Result]


def _matches(outline: Outline, port: Result, found: Found) -> Iterator[Found]:
    if isinstance(outline, str):
        if found.get(outline, port) == port:
            yield {**found, outline: port}
    elif isinstance(outline, list):
        for choice in outline:
            yield from _matches(choice, port, found)
    elif not isinstance(outline, tuple):
        if (
            not port.slot.shape
            and math.isclose(number_in(port) or 0, outline, rel_tol=1e-6)
            and port.operation.array is not None
        ):
            yield found
    elif outline[0] == "RowMean":
        if _is_mean_of_rows(port):
            yield from _matches(outline[1], made_by(port, "ReduceMean")[0], found)
    else:
        op, *parts = outline
        meant = port.operation.stands_for
        inputs = [meant[1]] if meant and meant[0] == op else made_by(port, op)
        for operands in either_way(port, op) if op in ("Add", "Mul", "Max") else [inputs] * (len(inputs) == len(parts)):
            for first in _matches(parts[0], operands[0], found):
                yield from _matches(parts[1], operands[1], first) if parts[1:] else [first]


def _is_mean_of_rows(port: Result) -> bool:
    inputs, attributes = made_by(port, "ReduceMean"), port.operation.attributes
    if not inputs or not attributes["keepdims"] or port.slot.shape is None:
        return False
    return (attributes.get("axes") or list(map(number_in, inputs[1:]))) == [len(port.slot.shape) - 1]


def _square(outline: Outline) -> Outline:
    return [("Mul", outline, outline), ("Pow", outline, 2)]


_MEAN = ("RowMean", "x")
_CENTRED = ("Sub", "x", _MEAN)
_SPREAD = ("RowMean", _square(_CENTRED))
_CORRECTED = [("Sub", _SPREAD, _square(("RowMean", _CENTRED))), ("Sub", ("RowMean", _square("x")), _square(_MEAN))]
_DEVIATION = ("Sqrt", ("Add", [_SPREAD, _CORRECTED, ("Max", _CORRECTED, 0)], "epsilon"))
_FACTOR = ("Mul", ("Reciprocal", _DEVIATION), "scale")
_STANDARDIZED = [("Mul", _CENTRED, ("Reciprocal", _DEVIATION)), ("Div", _CENTRED, _DEVIATION)]
_SHIFT = [("Sub", "offset", ("Mul", _MEAN, _FACTOR)), ("Add", ("Mul", ("Neg", _MEAN), _FACTOR), "offset")]
_LAYER_NORM = [
    ("Add", [("Mul", _CENTRED, _FACTOR), ("Mul", _STANDARDIZED, "scale")], "offset"),
    ("Add", ("Mul", "x", _FACTOR), _SHIFT),
]

_ROOT = math.sqrt(0.5)
_TWICE_NORMAL = [
    ("Erfc", [("Mul", "x", -_ROOT), ("Mul", ("Neg", "x"), _ROOT)]),
    ("Add", ("Erf", [("Mul", "x", _ROOT), ("Div", "x", 1 / _ROOT)]), 1),
]
_CUBIC = ("Add", "x", ("Mul", ("Pow", "x", 3), 0.044715))
_GELUS = {
    name: [("Mul", ("Mul", "x", 0.5), twice), ("Mul", "x", ("Mul", twice, 0.5)), ("Mul", ("Mul", "x", twice), 0.5)]
    for name, twice in {
        "none": _TWICE_NORMAL,
        "tanh": ("Add", ("Tanh", ("Mul", _CUBIC, math.sqrt(2 / math.pi))), 1),
    }.items()
}


def fused(y: Value) -> Value:
    """`y` as one operator, if it ends a layer normalisation or a GELU."""
    build = y.build
    if y.dtype is not DType.float32:
        return y
    for found in _matches(_LAYER_NORM, y.port, {}) if build.opset >= 17 else ():
        x, epsilon = Value(build, found["x"], found["x"].slot.shape), found["epsilon"].operation.array
        vectors = [found[name].operation.array for name in ("scale", "offset")]
        rows = [
            each.ravel()
            for each in vectors
            if each is not None and each.shape[-1:] == (each.size,) and each.ndim <= x.rank
        ]
        if epsilon is not None and not epsilon.ndim and [len(row) for row in rows] == [x.dims[-1]] * 2:
            if x.rank != 3 or x.port.operation.op != "Add":
                return build.op("LayerNormalization", x, *rows, epsilon=float(epsilon))
            # At rank 3, ONNX Runtime would merge it with the addition, into a kernel that is far slower on a CPU.
            normalized = build.op("LayerNormalization", build.op("Unsqueeze", x, [0]), *rows, epsilon=float(epsilon))
            return build.op("Squeeze", normalized, [0])
    for approximation, outline in _GELUS.items():
        for found in _matches(outline, y.port, {}):
            x = Value(build, found["x"], y.shape)
            if build.opset >= 20:
                return build.op("Gelu", x, approximate=approximation)
            if approximation == "none":
                return x * (build.op("Erf", x / math.sqrt(2)) + 1) * 0.5
    return y


def fuse_biases(main: OperationBlock) -> None:
    """A constant for each channel that is added to a convolution becomes its bias."""
    blocks = list(main.walk())
    operations = [operation for block in blocks for operation in block.operations]
    readers = Counter(port for operation in operations for port in operation.inputs)
    readers.update(port for block in blocks for port in block.outputs)
    for operation in operations:
        for product, added in either_way(Result(operation), "Add"):
            inputs = made_by(product, "Conv") or made_by(product, "ConvTranspose")
            shape, bias = product.slot.shape or (), added.operation.array
            if len(inputs) != 2 or readers[product] > 1 or bias is None or len(shape) < 3:
                continue
            if bias.shape == (1, shape[1], *[1] * (len(shape) - 2)):
                operation.op, operation.attributes = product.operation.op, product.operation.attributes
                operation.inputs = [*inputs, _constant(bias.ravel(), added.operation.name)]


def fuse_pads(main: OperationBlock) -> None:
    """Zeros around the result of a Relu never exceed it, so a MaxPool that follows can leave them out."""
    for operation in [operation for block in main.walk() for operation in block.operations]:
        padded = operation.inputs[0] if operation.op == "MaxPool" else None
        inputs, own = made_by(padded, "Pad"), operation.attributes.get("pads")
        if not padded or len(inputs) != 2 or padded.operation.attributes["mode"] != "constant" or own is None:
            continue
        amounts, shape = inputs[1].operation.array, inputs[0].slot.shape
        if amounts is None or not made_by(inputs[0], "Relu") or amounts.reshape(2, -1)[:, :2].any():
            continue
        total = amounts.reshape(2, -1)[:, 2:] + np.reshape(own, (2, -1))
        if shape and 0 not in shape and (total < operation.attributes["kernel_shape"]).all():
            operation.inputs, operation.attributes = (
                [inputs[0]],
                {**operation.attributes, "pads": total.ravel().tolist()},
            )


def reshape_for_transposes(main: OperationBlock) -> None:
    """A transpose that moves only axes of size 1 becomes a reshape."""
    for operation in [operation for block in main.walk() for operation in block.operations]:
        shape = operation.results[0].shape
        if operation.op == "Transpose" and shape is not None and shape.count(None) <= 1 and 0 not in shape:
            moved = [axis for axis, size in zip(operation.attributes["perm"], shape, strict=True) if size != 1]
            if moved == sorted(moved):
                target = np.array([-1 if size is None else size for size in shape], np.int64)
                operation.op, operation.attributes = "Reshape", {}
                operation.inputs.append(_constant(target, operation.name))


def _constant(array: Array, name: str) -> Result:
    return Result(OnnxOperation("Constant", [], {}, [Slot(DType.of(array.dtype), array.shape)], name, array=array))
