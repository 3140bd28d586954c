"""The blocks of today's networks, written out op by op as Keras and its like do."""

import math

from graphdef.ir.dtypes import DType
from graphdef.testing.feeds.values import Flavour
from graphdef.testing.generator.draft import FLOATS, Draft, Drawn, Sizes
from graphdef.testing.generator.moves import move


class _FloatOps:
    """Ops on tensors of one float type. A plain number among the operands becomes a constant of that type."""

    def __init__(self, draft: Draft, dtype: DType) -> None:
        self.draft, self.choose, self.dtype = draft, draft.choose, dtype

    def op(self, op: str, *operands: Drawn | float) -> Drawn:
        return self.draft.op(op, *(x if isinstance(x, Drawn) else self.draft.const(x, self.dtype) for x in operands))

    def add(self, *operands: Drawn | float) -> Drawn:
        return self.op("AddV2", *operands[:: -1 if self.choose.chance(0.3) else 1])

    def mul(self, *operands: Drawn | float) -> Drawn:
        return self.op("Mul", *operands[:: -1 if self.choose.chance(0.3) else 1])

    def usually(self, number: float) -> float:
        """Now and then a constant is not the one in the formula, which a fusion must notice."""
        return number * self.choose.pick((2, 0.5, -1, 1.05)) if self.choose.chance(0.08) else number

    def over(self, x: Drawn, divisor: float) -> Drawn:
        divisor = self.usually(divisor)
        return self.op("RealDiv", x, divisor) if self.choose.chance() else self.mul(x, 1 / divisor)

    def weights(self, *shape: int) -> Drawn:
        return self.draft.const(self.draft.array(self.dtype, shape, Flavour.PLAIN), self.dtype)

    def reduced(self, op: str, x: Drawn, axes: int | list[int]) -> Drawn:
        return self.draft.op(op, x, self.draft.ints(axes), keep_dims=True)

    def softmax(self, x: Drawn, axis: int) -> Drawn:
        powers = self.op("Exp", self.op("Sub", x, self.reduced("Max", x, axis)))
        return self.op("RealDiv", powers, self.reduced("Sum", powers, axis))

    def standardized(self, x: Drawn, axes: list[int], scale: Drawn, offset: Drawn) -> Drawn:
        mean = self.reduced("Mean", x, axes)
        is_of_moments = self.choose.chance()
        centred = self.op("Sub", x, mean)
        squares = (
            self.op("SquaredDifference", x, self.op("StopGradient", mean))
            if is_of_moments
            else self.op("Square", centred)
        )
        inverse = self.op("Rsqrt", self.add(self.reduced("Mean", squares, axes), self.choose.pick((1e-3, 1e-5, 0.1))))
        if not is_of_moments:
            return self.add(self.mul(self.mul(centred, inverse), scale), offset)
        factor = self.mul(inverse, scale)
        return self.add(self.mul(x, factor), self.op("Sub", offset, self.mul(mean, factor)))


def _start(draft: Draft, least_rank: int = 0) -> tuple[_FloatOps, Drawn]:
    x = draft.operand(FLOATS, least_rank)
    return _FloatOps(draft, x.dtype), x


def _fresh(draft: Draft, shape: Sizes) -> tuple[_FloatOps, Drawn]:
    x = draft.shaped(draft.choose.pick(FLOATS), shape)
    return _FloatOps(draft, x.dtype), x


def _mostly_last(draft: Draft, x: Drawn) -> int:
    return draft.axis(x.rank) if draft.choose.chance(0.25) else draft.spelt(x.rank - 1, x.rank)


@move(5, "Erf Tanh Pow")
def gelu(draft: Draft) -> Drawn:
    write, x = _start(draft)
    if draft.choose.chance():
        curve = write.op("Erf", write.over(x, math.sqrt(2)))
    else:
        cube = write.op("Pow", x, 3) if draft.choose.chance() else write.mul(write.mul(x, x), x)
        inner = write.add(x, write.mul(write.usually(0.044715), cube))
        curve = write.op("Tanh", write.mul(write.usually(math.sqrt(2 / math.pi)), inner))
    gate, half = write.add(write.usually(1), curve), write.usually(0.5)
    return write.mul(write.mul(half, x), gate) if draft.choose.chance() else write.mul(x, write.mul(half, gate))


@move(6, "Sigmoid Relu6 Softplus Maximum Relu")
def written_activation(draft: Draft) -> Drawn:
    """Swish, hard swish, Mish, leaky and parametric ReLU. Now and then the gate reads another tensor."""
    write, x = _start(draft)
    gated, kind = draft.shaped(x.dtype, x.shape) if draft.choose.chance(0.1) else x, draft.choose.below(6)
    if kind < 2:
        return write.mul(x, write.op("Sigmoid", write.mul(1.702, gated) if kind else gated))
    if kind == 2:
        gate = write.op("Relu6", write.add(gated, write.usually(3)))
        return write.over(write.mul(x, gate), 6) if draft.choose.chance() else write.mul(x, write.over(gate, 6))
    if kind == 3:
        return write.mul(x, write.op("Tanh", write.op("Softplus", gated)))
    if kind == 4:
        return write.op("Maximum", write.mul(draft.choose.pick((0.2, 0.01, 2, -0.5)), gated), x)
    return write.add(
        write.op("Relu", x), write.mul(write.weights(*x.shape[-1:]), write.op("Relu", write.op("Neg", gated)))
    )


@move(3, "Exp")
def written_softmax(draft: Draft) -> Drawn:
    write, x = _start(draft, least_rank=1)
    return write.softmax(x, _mostly_last(draft, x))


@move(5, "Rsqrt SquaredDifference")
def layer_norm(draft: Draft) -> Drawn:
    """Or its cheaper kin, which divides by the root mean square."""
    write, x = _start(draft, least_rank=1)
    axes, scale = [_mostly_last(draft, x)], write.weights(x.shape[-1])
    if draft.choose.chance(0.7):
        return write.standardized(x, axes, scale, write.weights(x.shape[-1]))
    inverse = write.op("Rsqrt", write.add(write.reduced("Mean", write.op("Square", x), axes), 1e-6))
    return write.mul(write.mul(x, inverse), scale)


@move(2, "Rsqrt SquaredDifference")
def group_norm(draft: Draft) -> Drawn:
    """With one channel to a group, it is an instance norm."""
    groups, each = draft.choose.pick(((2, 2), (2, 3), (4, 1)))
    write, x = _fresh(draft, (draft.size(), 4, 4, groups * each))
    grouped = draft.op("Reshape", x, [-1, 4, 4, groups, each])
    result = write.standardized(grouped, [1, 2, 4], write.weights(groups, each), write.weights(groups, each))
    return draft.op("Reshape", result, draft.op("Shape", x))


@move(4, "BatchMatMulV2 Softmax Einsum")
def attention(draft: Draft) -> Drawn:
    choose, length, heads, depth = draft.choose, 5, 2, draft.choose.pick((2, 3))
    write, x = _fresh(draft, (draft.size(), length, 4))

    def projected() -> Drawn:
        flat = write.op("BatchMatMulV2", x, write.weights(4, heads * depth))
        return draft.op("Transpose", draft.op("Reshape", flat, [-1, length, heads, depth]), [0, 2, 1, 3])

    queries, keys, values = projected(), projected(), projected()
    if choose.chance(0.3):
        scores = draft.op("Einsum", [queries, keys], equation="bhqd,bhkd->bhqk")
    elif choose.chance():
        scores = draft.op("BatchMatMulV2", queries, keys, adj_y=True)
    else:
        scores = write.op("BatchMatMulV2", queries, draft.op("Transpose", keys, [0, 1, 3, 2]))
    scores = write.over(scores, math.sqrt(depth))
    if choose.chance():
        causal = [[0 if key <= query else -1e4 for key in range(length)] for query in range(length)]
        scores = write.add(scores, draft.const(causal, x.dtype))
    shares = write.op("Softmax", scores) if choose.chance(0.8) else write.softmax(scores, -1)
    mixed = draft.op("Transpose", write.op("BatchMatMulV2", shares, values), [0, 2, 1, 3])
    return draft.op("Reshape", mixed, [-1, length, heads * depth])


def _with_tail(write: _FloatOps, x: Drawn) -> Drawn:
    for op in write.choose.pick(((), ("BiasAdd",), ("BiasAdd", "Relu"), ("Mul",), ("Mul", "AddV2"))):
        x = write.op(op, x) if op == "Relu" else write.op(op, x, write.weights(x.shape[-1]))
    return x


@move(3, "Conv2D")
def grouped_convolution(draft: Draft) -> Drawn:
    choose = draft.choose
    groups, each, window, stride = (
        choose.pick((2, 3)),
        choose.pick((2, 1, 3)),
        choose.pick((1, 2, 3)),
        choose.pick((1, 1, 2)),
    )
    write, x = _fresh(draft, (choose.pick((1, 2)), 5, 4, groups * each))
    filters = write.weights(window, window, each, groups * choose.pick((1, 2)))
    return _with_tail(
        write, draft.op("Conv2D", x, filters, strides=[1, stride, stride, 1], padding=choose.pick(("SAME", "VALID")))
    )


@move(3, "Conv3D")
def convolution_3d(draft: Draft) -> Drawn:
    choose, channels = draft.choose, draft.fixed_size()
    write, x = _fresh(draft, (choose.pick((1, 2)), 4, 5, 4, channels))
    filters = write.weights(*(choose.pick((1, 2, 3)) for _ in range(3)), channels, draft.size())
    strides = [1, *(choose.pick((1, 1, 2)) for _ in range(3)), 1]
    return _with_tail(write, draft.op("Conv3D", x, filters, strides=strides, padding=choose.pick(("SAME", "VALID"))))


@move(3, "GatherV2 OneHot")
def embedding(draft: Draft) -> Drawn:
    """Rows of a table, by lookup or through a one-hot product. They are then scaled, given places or averaged."""
    choose, rows, width = draft.choose, draft.choose.pick((5, 7)), draft.fixed_size()
    write, ids = _FloatOps(draft, choose.pick(FLOATS)), draft.fresh(DType.int32, (draft.size(), 4), rows)
    table = write.weights(rows, width)
    if choose.chance(0.7):
        x = draft.op("GatherV2", table, ids, 0)
    else:
        x = write.op(
            "BatchMatMulV2", draft.op("OneHot", ids, rows, *(draft.const(n, table.dtype) for n in (1, 0))), table
        )
    x = write.mul(x, math.sqrt(width)) if choose.chance(0.3) else x
    x = write.add(x, write.weights(4, width)) if choose.chance() else x
    return draft.op("Mean", x, 1) if choose.chance(0.3) else x
