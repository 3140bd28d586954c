"""Passes with an example on which they fire. Each is right when it is `careful`, and has one fault when it is not."""

from functools import partial
from typing import NamedTuple

import numpy as np

import graphdef as gd
from graphdef.ir import Tensor, split_ref
from graphdef.ir.bodies import function_body, make_function
from graphdef.passes.rewriting import Const, Each, Op, Var, rule

X, Y = Var("x"), Var("y")


class Twins(NamedTuple):
    wrong: object
    right: object
    example: gd.Graph
    may_change: tuple


TWINS = {}


def twins(fill, pattern=None, may_change=()):
    """The function is that of a rule if there is a pattern, and else a pass. `fill` builds the example."""

    def add(function):
        def version(careful):
            made = partial(function, careful=careful)
            made.__name__ = function.__name__
            return rule(pattern)(made) if pattern else made

        build = gd.Builder()
        outputs = fill(build)
        TWINS[function.__name__] = Twins(version(False), version(True), build.graph(outputs=[outputs]), may_change)

    return add


def floats(b, *shape, name="x"):
    return b.placeholder(name, "float32", shape)


def weights(*shape):
    return np.random.default_rng(0).uniform(0.2, 1, shape).astype(np.float32)


def is_plain_float(build, ref):
    return build.dtype_of(ref).name in ("float32", "float64")


def known_shape(build, ref):
    shape = build.shape(ref)
    return None if shape is None or None in shape else shape


def image_conv(b, *filter_shape):
    return b.op("Conv2D", floats(b, 1, 5, 5, 4), weights(*filter_shape), strides=[1, 1, 1, 1], padding="VALID")


@twins(lambda b: image_conv(b, 2, 2, 4, 6), Op("Conv2D", X, Const("w"), data_format="NHWC"), ("rounding",))
def split_filters_whatever_the_groups(build, x, w, careful):
    shape = build.shape(x)
    if w.shape[3] == 6 and shape and shape[3] and (shape[3] == w.shape[2] or not careful):
        halves = (w[..., :2], w[..., 2:])
        return build.op("ConcatV2", [build.like(build.root, x, half) for half in halves], 3)


@twins(lambda b: image_conv(b, 2, 2, 4, 1), Op("Conv2D", X, Const("w"), data_format="NHWC"), ("rounding",))
def depthwise_forgets_dilations(build, x, w, careful):
    attrs, shape = build.attrs(build.root), build.shape(x)
    if is_plain_float(build, x) and shape and w.shape[2:] == (shape[3], 1) and w.size and set(attrs["strides"]) == {1}:
        kept = ("strides", "padding", "explicit_paddings", *(["dilations"] if careful else []))
        each = build.op("DepthwiseConv2dNative", x, w, **{name: attrs[name] for name in kept})
        return build.op("Sum", each, [3], keep_dims=True)


@twins(
    lambda b: b.op("StridedSlice", floats(b, 4, 5), [1, 1], [3, 4], [1, 1]),
    Op("StridedSlice", X, Const("begin"), Const("end"), Const("steps")),
)
def slice_forgets_the_end_mask(build, x, begin, end, steps, careful):
    attrs, shape = build.attrs(build.root), known_shape(build, x)
    masks = [value for name, value in attrs.items() if name.endswith("_mask") and (careful or name != "end_mask")]
    if shape and len(shape) == begin.size and not any(masks) and all((steps == 1) & (begin >= 0) & (begin <= end)):
        return build.op("Slice", x, begin, end - begin) if all(end <= shape) else None


@twins(lambda b: b.op("Mul", b.placeholder("x", "int32", [2, 3]), 1), Op("Mul", X, Const("c")))
def forgets_that_a_one_broadcasts(build, x, c, careful):
    if build.dtype_of(x).is_integer and (c == 1).all() and (c.ndim == 0 if careful else c.size == 1):
        return x


@twins(lambda b: b.op("Reshape", b.op("Neg", floats(b, 2, 3)), [2, 3]), Op("Reshape", X, Const("sizes")))
def reshape_takes_unknown_sizes_to_fit(build, x, sizes, careful):
    shape = build.shape(x)
    if shape is not None and sizes.shape == (len(shape),):
        fits = (old == new or (old is None and not careful) for old, new in zip(shape, sizes, strict=True))
        return x if all(fits) else None


@twins(
    lambda b: b.op("Neg", b.op("Max", b.op("Neg", floats(b, 2, 3)), 1)),
    Op("Neg", Op({"Max", "Min", "Prod"}, Op("Neg", X), Var("axes"), name="inner")),
    ("signed_zeros", "non_finite"),
)
def flips_a_product_like_a_maximum(build, x, axes, inner, careful):
    flipped = {"Max": "Min", "Min": "Max"} | ({} if careful else {"Prod": "Prod"})
    if inner.op in flipped and is_plain_float(build, x):
        return build.op(flipped[inner.op], x, axes, keep_dims=build.attrs(inner)["keep_dims"])


@twins(lambda b: b.op("Relu", b.op("Relu6", floats(b, 4))), Op("Relu", Op({"Relu6", "Relu", "Elu"}, X, name="inner")))
def takes_elu_for_a_relu(build, x, inner, careful):
    return None if careful and inner.op == "Elu" else inner.name


@twins(
    lambda b: b.op("ConcatV2", list(b.outputs(b.op("Split", 1, floats(b, 2, 6), num_split=3))), 1),
    Op("ConcatV2", Each(Var("parts")), Const("axis")),
)
def joins_pieces_in_any_order(build, parts, axis, careful):
    split = build.producer(parts[0])
    if split and split.op == "Split" and np.array_equal(build.value(split.inputs[0]), axis):
        wanted, given = [(split.name, port) for port in range(split.attrs["num_split"])], list(map(split_ref, parts))
        return split.inputs[1] if wanted == (given if careful else sorted(given)) else None


@twins(
    lambda b: b.op("Sum", b.op("Sum", b.placeholder("x", "int32", [2, 3, 4]), 2), 1),
    Op("Sum", Op("Sum", X, Const("first"), keep_dims=False), Const("second"), keep_dims=False),
)
def merges_sums_without_moving_the_axis(build, x, first, second, careful):
    rank = len(build.shape(x) or ())
    if build.dtype_of(x).is_integer and rank > 1 and first.ndim == second.ndim == 0:
        first, second = int(first) % rank, int(second) % (rank - 1)
        if first != second:
            return build.op("Sum", x, [first, second + (careful and second > first)])


@twins(
    lambda b: b.op("GatherV2", weights(5, 3), b.placeholder("ids", "int32", [4]), 0),
    Op("GatherV2", Const("table"), Var("ids"), 0, batch_dims=0),
)
def narrows_the_ids_of_a_long_table(build, table, ids, careful):
    source = build.producer(ids)
    if (source is None or source.op != "Cast") and (len(table) <= 128 or not careful):
        narrow = build.op("Cast", build.op("Cast", ids, DstT="int8"), DstT="int32")
        return build.op("GatherV2", table, narrow, 0)


@twins(
    lambda b: b.op("Greater", b.op("Cast", b.placeholder("x", "int16", [4]), DstT="float32"), 0.0),
    Op("Greater", Op("Cast", X), 0.0),
)
def compares_before_a_narrowing_cast(build, x, careful):
    old, new = build.dtype_of(x), build.dtype_of(build.root.inputs[0])
    if new.is_floating and (old.is_integer or (old.is_floating and not careful)):
        return build.op("Greater", x, build.const(0, old))


@twins(
    lambda b: b.op("MatMul", b.op("Transpose", floats(b, 3, 2), [1, 0]), weights(3, 4)),
    Op("MatMul", Op("Transpose", X, [1, 0]), Y),
    ("rounding",),
)
def sets_the_transpose_flag(build, x, y, careful):
    return build.like(build.root, x, y, transpose_a=not (careful and build.attrs(build.root)["transpose_a"]))


@twins(
    lambda b: b.op("BatchMatMulV2", floats(b, 2, 2, 3), b.op("Transpose", floats(b, 2, 4, 3, name="k"), [0, 2, 1])),
    Op("BatchMatMulV2", X, Op("Transpose", Y, [0, 2, 1]), adj_y=False),
    ("rounding",),
)
def takes_an_adjoint_for_a_transpose(build, x, y, careful):
    return None if careful and build.dtype_of(x).is_complex else build.like(build.root, x, y, adj_y=True)


def variance(b):
    x = floats(b, 2, 6)
    return b.op("Mean", b.op("SquaredDifference", x, b.op("Mean", x, -1, keep_dims=True)), -1, keep_dims=True)


MEAN = Op("Mean", X, -1, keep_dims=True, name="mean")


@twins(variance, Op("Mean", Op("SquaredDifference", X, MEAN), -1, keep_dims=True), ("rounding", "non_finite"))
def variance_in_one_sweep(build, x, mean, careful):
    if is_plain_float(build, x):
        squares = build.op("Square", build.op("Sub", x, mean.name) if careful else x)
        average = build.op("Mean", squares, -1, keep_dims=True)
        return average if careful else build.op("Sub", average, build.op("Square", mean.name))


@twins(lambda b: b.op("Softmax", floats(b, 2, 4)), Op("Softmax", X), ("rounding", "non_finite"))
def softmax_without_its_shift(build, x, careful):
    powers = build.op("Exp", build.op("Sub", x, build.op("Max", x, -1, keep_dims=True)) if careful else x)
    if is_plain_float(build, x):
        return build.op("RealDiv", powers, build.op("Sum", powers, -1, keep_dims=True))


@twins(lambda b: b.op("Floor", b.op("RealDiv", floats(b, 4), 49.0)), Op("RealDiv", X, Const("c")), ("rounding",))
def multiplies_by_a_coarse_reciprocal(build, x, c, careful):
    if is_plain_float(build, x) and c.size and np.all((abs(c) > 1e-3) & (abs(c) < 1e3)):
        return build.op("Mul", x, (1 / c).astype(c.dtype if careful else np.float16).astype(c.dtype))


def quantized(b):
    return b.op("Dequantize", b.placeholder("x", "quint8", [4]), -1.0, 3.0)


@twins(
    quantized,
    Op("Dequantize", X, Const("low"), Const("high"), mode="MIN_COMBINED", axis=-1, dtype="float32"),
    ("reassociation", "non_finite", "signed_zeros"),
)
def dequantizes_signed_codes_as_unsigned(build, x, low, high, careful):
    if build.dtype_of(x).name in (("quint8",) if careful else ("quint8", "qint8")) and low.ndim == high.ndim == 0:
        codes = build.op("Cast", build.op("Bitcast", x, type="uint8"), DstT="float32")
        return build.op("AddV2", build.op("Mul", codes, build.op("RealDiv", build.op("Sub", high, low), 255.0)), low)


def two_negations(b):
    return b.op("Abs", b.op("Neg", b.op("Neg", floats(b, 3))))


def without_negations(graph, minds_feeds, minds_controls):
    fed, changed = {split_ref(ref)[0] for ref in graph.inputs.values()}, []
    for node in (node for node in graph.node_list if node.op == "Abs"):
        inner = graph.nodes[split_ref(node.inputs[0])[0]]
        if inner.op == "Neg" and not (minds_feeds and inner.name in fed) and graph.dtype_of(inner.name).is_floating:
            waits = dict.fromkeys((*node.control_inputs, *(inner.control_inputs if minds_controls else ())))
            changed.append(node.replace(inputs=inner.inputs, control_inputs=waits))
    return graph.with_io(graph.inputs, graph.outputs, graph.init).with_nodes(changed)


@twins(two_negations)
def skips_a_fed_node(graph, careful):
    return without_negations(graph, careful, True)


@twins(two_negations)
def loses_a_control_edge(graph, careful):
    return without_negations(graph, True, careful)


@twins(lambda b: b.op("Sub", b.op("Tanh", x := floats(b, 3)), b.op("Tanh", x)))
def merges_random_ops(graph, careful):
    kept, moves, fed = {}, {}, {split_ref(ref)[0] for ref in graph.inputs.values()}
    for node in graph.node_list:
        is_pure = node.op == "Tanh" or (not careful and node.op.startswith("Random"))
        if is_pure and node.name not in fed:
            moves[node.name] = kept.setdefault((node.op, node.inputs, node.control_inputs, node.attrs), node.name)
    nodes = (node.replace(inputs=[moves.get(ref, ref) for ref in node.inputs]) for node in graph.node_list)
    return graph.with_io(graph.inputs, graph.outputs, graph.init).with_nodes(nodes)


def scaled_in_a_call(b):
    body = gd.Builder()
    body.op("Mul", body.placeholder("x", "float32"), body.placeholder("scale", "float32"), name="y")
    return b.op("PartitionedCall", [floats(b, 3), b.const(np.float32(2))], f=b.function("scaled", body.graph()))


@twins(scaled_in_a_call)
def specialises_a_shared_function(graph, careful):
    every = [*graph.node_list, *(node for function in graph.functions.values() for node in function.node_list)]
    for call in (node for node in graph.node_list if node.op == "PartitionedCall" and node.inputs):
        name, given = call.attrs["f"].name, graph.nodes[split_ref(call.inputs[-1])[0]]
        is_shared = sum(name in graph.library.callees(node) for node in every) > 1
        if given.op == "Const" and given.name not in graph.inputs.values() and not (careful and is_shared):
            body = function_body(graph, name)
            build, last = gd.Builder(body), list(body.inputs)[-1]
            value = build.const(Tensor.of(given.attrs["value"].array, given.attrs["dtype"]))
            for node in body.consumers[last]:
                build.add(node.replace(inputs=[value if ref == last else ref for ref in node.inputs]))
            return graph.with_functions([make_function(name, build.graph(), like=graph.functions[name])])
    return graph


@rule(Op("Neg", Op("Neg", X)))
def negate_twice(build, x):
    return x


@rule(Op("Sub", X, X))
def subtract_self(build, x):
    return build.op("ZerosLike", x)


RULES = [negate_twice, subtract_self]
