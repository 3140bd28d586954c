"""Deriving the gradient of a function from the ops in its body, as `SymbolicGradient` asks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.interp.kernels._common import require
from graphdef.interp.kernels._state import zeros_like
from graphdef.interp.program import Context
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import body_results
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.signatures import RESULT_OP
from graphdef.ir.refs import Ref, make_ref

# A gradient for each input of a node. None stands for zeros.
Slopes: TypeAlias = Sequence[Array | None]

# The derivative of the result `y` by each operand.
_DERIVATIVES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "Abs": lambda y, x: (np.sign(x),),
    "Acos": lambda y, x: (-1 / np.sqrt(1 - x * x),),
    "Asin": lambda y, x: (1 / np.sqrt(1 - x * x),),
    "Atan": lambda y, x: (1 / (1 + x * x),),
    "Atanh": lambda y, x: (1 / (1 - x * x),),
    "Cos": lambda y, x: (-np.sin(x),),
    "Cosh": lambda y, x: (np.sinh(x),),
    "Exp": lambda y, x: (y,),
    "Expm1": lambda y, x: (np.exp(x),),
    "Log": lambda y, x: (1 / x,),
    "Log1p": lambda y, x: (1 / (1 + x),),
    "Neg": lambda y, x: (-1,),
    "Reciprocal": lambda y, x: (-y * y,),
    "Relu": lambda y, x: (x > 0,),
    "Relu6": lambda y, x: ((x > 0) & (x < 6),),
    "Rsqrt": lambda y, x: (-0.5 * y / x,),
    "Sigmoid": lambda y, x: (y * (1 - y),),
    "Sin": lambda y, x: (np.cos(x),),
    "Sinh": lambda y, x: (np.cosh(x),),
    "Sqrt": lambda y, x: (0.5 / y,),
    "Square": lambda y, x: (2 * x,),
    "Tan": lambda y, x: (1 + y * y,),
    "Tanh": lambda y, x: (1 - y * y,),
    **dict.fromkeys(traits.ADDITIONS, lambda y, a, b: (1, 1)),
    **dict.fromkeys(traits.DIVISIONS, lambda y, a, b: (1 / b, -a / (b * b))),
    "DivNoNan": lambda y, a, b: (np.where(b, 1 / b, 0), np.where(b, -a / (b * b), 0)),
    "Maximum": lambda y, a, b: (a >= b, a < b),
    "Minimum": lambda y, a, b: (a <= b, a > b),
    "Mul": lambda y, a, b: (b, a),
    "Pow": lambda y, a, b: (b * a ** (b - 1), y * np.where(a > 0, np.log(a), 0)),
    "SquaredDifference": lambda y, a, b: (2 * (a - b), 2 * (b - a)),
    "Sub": lambda y, a, b: (1, -1),
}


def derived_gradient(ref: FunctionRef, arguments: Sequence[Array], context: Context) -> list[Array]:
    """`arguments` are the function's inputs, and then the gradient of each of its results."""
    if (stated := context.gradient(ref)) is not None:
        return stated(arguments)
    if ref.name not in context.graph.functions:  # A single op.
        node = Node(ref.name, ref.name, attrs=ref.attrs)
        count = len(arguments) - len(context.graph.output_dtypes(node) or ())
        inputs = list(arguments[:count])
        found = _backward(node, inputs, evaluate(node, inputs), list(arguments[count:]), context)
        return [zeros_like(x) if slope is None else slope for x, slope in zip(inputs, found, strict=True)]
    callee = context.function(ref)
    body, names = callee.scope.graph, list(callee.scope.graph.inputs.values())
    require(
        len(arguments) == len(names) + len(body_results(body)), "it needs each input, and a gradient for each result"
    )
    values: dict[Ref, Array] = dict(zip(names, arguments, strict=False))
    results: dict[str, list[Array]] = {}

    def note(scope: object, node: Node, outputs: list[Array]) -> None:
        if scope is callee.scope:
            results[node.name] = outputs
            values.update((make_ref(node.name, port), x) for port, x in enumerate(outputs))

    callee.plan().execute(arguments[: len(names)], note)
    slopes = dict(zip(body_results(body), arguments[len(names) :], strict=True))
    for node in reversed(callee.nodes):
        given = [slopes.get(make_ref(node.name, port)) for port in range(len(results[node.name]))]
        if node.inputs and any(slope is not None for slope in given):
            whole = [
                zeros_like(y) if slope is None else slope for y, slope in zip(results[node.name], given, strict=True)
            ]
            found = _backward(node, [values[name] for name in node.inputs], results[node.name], whole, context)
            for name, slope in zip(node.inputs, found, strict=True):
                if slope is not None:
                    slopes[name] = np.asarray(slopes[name] + slope) if name in slopes else slope
    return [slopes[name] if name in slopes else zeros_like(values[name]) for name in names]


def _backward(node: Node, inputs: list[Array], outputs: list[Array], slopes: list[Array], context: Context) -> Slopes:
    if node.op in context.graph.functions:
        return derived_gradient(FunctionRef(node.op, node.attrs), [*inputs, *slopes], context)
    moving = [x.dtype != object and (DType.of(x.dtype).is_floating or x.dtype.kind == "c") for x in inputs]
    if node.op in traits.WITHOUT_GRADIENT or not any(moving):
        return [None] * len(inputs)
    require(all(x.dtype.kind != "c" for x in (*inputs, *outputs)), "gradients of complex numbers are not derived")
    found = [*_by_op(node, context.graph.attrs_of(node), inputs, outputs, slopes), *[None] * len(inputs)]
    return [
        np.asarray(_summed_to(slope, x.shape), x.dtype) if moves and slope is not None else None
        for x, moves, slope in zip(inputs, moving, found, strict=False)
    ]


def _summed_to(slope: Array, shape: tuple[int, ...]) -> Array:
    """Undoes broadcasting."""
    slope = np.sum(slope, tuple(range(np.ndim(slope) - len(shape))))
    return np.broadcast_to(slope.sum(tuple(np.flatnonzero(np.equal(shape, 1))), keepdims=True), shape)


def _by_op(node: Node, attrs: Any, inputs: list[Array], outputs: list[Array], slopes: list[Array]) -> Slopes:
    op, x, y, slope = node.op, inputs[0], outputs[0], slopes[0]

    def run(other: str, *operands: Any) -> Array:
        return evaluate(node.replace(op=other), list(map(np.asarray, operands)))[0]

    if op in _DERIVATIVES:
        return [slope * derivative for derivative in _DERIVATIVES[op](y, *inputs)]
    if op in traits.IDENTITIES or op in (RESULT_OP, "Cast", "AddN", "BroadcastTo"):
        return [slope] * len(inputs)
    if op in traits.MOVES or op in traits.SELECTS or op in ("GatherNd", "Fill", "_ListToArray", "_ArrayToList"):
        return _moved_back(node, inputs, slopes)
    if op in ("Sum", "Mean", "Max", "Min"):
        kept = x.sum(tuple(inputs[1].flat), keepdims=True).shape
        shares = x == y.reshape(kept) if op in ("Max", "Min") else np.ones(x.shape, bool)
        return [slope.reshape(kept) * shares / (1 if op == "Sum" else shares.sum(tuple(inputs[1].flat), keepdims=True))]
    if op == "MatMul" or op in traits.BATCH_MATMULS:
        flips = [
            attrs.get(name) or attrs.get(other) for name, other in (("transpose_a", "adj_x"), ("transpose_b", "adj_y"))
        ]
        a, b = (each.mT if flip else each for each, flip in zip(inputs, flips, strict=True))
        return [each.mT if flip else each for each, flip in zip((slope @ b.mT, a.mT @ slope), flips, strict=True)]
    match op:
        case "BiasAdd":
            return [slope, run("BiasAddGrad", slope)]
        case "Softmax":
            return [y * (slope - (slope * y).sum(-1, keepdims=True))]
        case "LogSoftmax":
            return [slope - np.exp(y) * slope.sum(-1, keepdims=True)]
        case "Conv2D":
            sizes = [np.array(each.shape, np.int32) for each in inputs]
            return [
                run("Conv2DBackpropInput", sizes[0], inputs[1], slope),
                run("Conv2DBackpropFilter", x, sizes[1], slope),
            ]
        case "MaxPool":
            return [run("MaxPoolGrad", x, y, slope)]
        case "AvgPool":
            return [run("AvgPoolGrad", np.array(x.shape, np.int32), slope)]
    raise GraphError(f"no gradient is known for {op:.200}, which the node {node.name!r:.200} has")


def _moved_back(node: Node, inputs: list[Array], slopes: list[Array]) -> Slopes:
    """For an op that only moves elements: run on their numbers, it shows where each has gone."""
    moving = [x.dtype == slopes[0].dtype for x in inputs]
    ends = np.cumsum([1, *(x.size * moves for x, moves in zip(inputs, moving, strict=True))])
    numbered = [
        np.arange(start, start + x.size, dtype=np.float64).reshape(x.shape) if moves else x
        for x, moves, start in zip(inputs, moving, ends, strict=False)
    ]
    dtype = DType.of(slopes[0].dtype)

    def widened(value: Any) -> Any:
        return tuple(map(widened, value)) if type(value) is tuple else DType.float64 if value is dtype else value

    totals = np.zeros(ends[-1])  # Padding has the number 0.
    wide = node.replace(attrs={name: widened(value) for name, value in node.attrs.items()})
    for numbers, slope in zip(evaluate(wide, numbered), slopes, strict=True):
        np.add.at(totals, numbers.astype(np.int64), slope)
    parts = np.split(totals, ends)[1:]
    return [part.reshape(x.shape) if moves else None for x, moves, part in zip(inputs, moving, parts, strict=False)]
