"""Edge values, and what the encodings for Z3 say that an op gives on them."""

import itertools

import numpy as np
import z3

import graphdef as gd
from graphdef.ir.dtypes import DType
from graphdef.testing.proving.budget import Budget
from graphdef.testing.proving.encodings import Encoder, same
from graphdef.testing.proving.extents import SCALAR
from graphdef.testing.proving.operations import Operations
from graphdef.testing.proving.terms import CONSTANT, LEAF, Leaf

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
_SHARED = "Neg Abs Sign Square Round Relu Relu6 AddV2 Sub Mul Div Maximum Minimum FloorDiv TruncateDiv"
_SHARED += " SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual"
OPS = {
    "float": f"{_SHARED} Floor Ceil Rint IsNan IsInf IsFinite RealDiv LeakyRelu DivNoNan MulNoNan",
    "int": f"{_SHARED} Invert BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift Mod TruncateMod FloorMod",
    "bool": "LogicalNot LogicalAnd LogicalOr Equal NotEqual",
}


def edge_values(name):
    dtype = DType.of(name).numpy
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        info = np.iinfo(dtype)
        values = [0, 1, 2, 7, info.bits, info.max, info.min, -1, -7, 2049, 2**24 + 2**16 + 1, 2**53 + 1]
        return np.array(list(dict.fromkeys(v for v in values if info.min <= v <= info.max)), dtype)
    import ml_dtypes

    info = ml_dtypes.finfo(dtype)
    tiny, eps = float(info.tiny), float(info.eps)
    values = [0.0, -0.0, 1, -2, 0.5, -0.3, 2.5, 49, np.inf, -np.inf, np.nan, float(info.max)]
    return np.array([*values, tiny, -tiny * (2 - eps), float(info.smallest_subnormal)], dtype)


def cast_values(name):
    """Those at which a cast rounds twice, overflows or underflows."""
    more = [1 + 2**-11 + 2**-30, 1 + 2**-8 + 2**-30, 65520, 127.9, -128.9, 255.5, 2**31, -(2**31), 2**63, 1e-40]
    with np.errstate(over="ignore"):
        return np.concatenate([edge_values(name), np.array(more if name in FLOATS else [], DType.of(name).numpy)])


def one_node(op, dtype, **attrs):
    """A graph of one node named y with operands that cover the edge values, or None if the op refuses the dtype."""
    build = gd.Builder()
    count = len(gd.ir.op_signature(op).inputs)
    values = cast_values(dtype) if op in ("Cast", "Bitcast") else edge_values(dtype)
    places = np.array(list(itertools.product(range(len(values)), repeat=count)))
    if dtype in INTEGERS and op.endswith(("Div", "Mod")):
        places = places[values[places[:, 1]] != 0]
    feeds = {build.placeholder("x", dtype, [None]): values[column] for column in places.T}
    build.op(op, *feeds, name="y", **attrs)
    return None if gd.validate(build.graph()) else (build.graph(), feeds)


def disagreements(graph, feeds, results, context, flushes=False):
    """The operands on which the encoding rules out the given result, and how many results it pins down."""
    operations, node = Operations(Budget()), graph.nodes["y"]
    terms = operations.terms
    args = [terms.leaf(name, Leaf(graph.dtype_of(name), SCALAR, feed=name)) for name in node.inputs]
    (symbolic,) = operations.apply(graph, node, args)
    order = sorted(terms.reachable([symbolic.term]))
    wrong, pinned = [], 0
    for index, result in enumerate(results):
        encoder, formulas = Encoder(context, flushes), {}
        for number in order:
            term = terms[number]
            if term.op in (LEAF, CONSTANT):
                bits = feeds[term.detail][index].tobytes() if term.op == LEAF else term.detail
                formulas[number] = encoder.constant(bits, term.dtype)
            else:
                formulas[number] = encoder.apply(term, terms[term.args[-1]].dtype, [formulas[a] for a in term.args])
        agrees = z3.simplify(same(formulas[symbolic.term], encoder.constant(result.tobytes(), symbolic.dtype)))
        pinned += z3.is_true(agrees)
        if z3.is_false(agrees):
            wrong.append(([values[index] for values in feeds.values()], result, z3.simplify(formulas[symbolic.term])))
    return wrong, pinned


def cases(floats=FLOATS, integers=INTEGERS):
    """Each op that has an encoding, with a dtype and attributes."""
    for kind, dtypes in ("float", floats), ("int", integers), ("bool", ["bool"]):
        yield from ((op, dtype, {}) for op in OPS[kind].split() for dtype in dtypes)
    yield from ((op, "float64", {}) for op in ("Reciprocal", "Inv"))
    for source, target in itertools.permutations([*floats, *integers, "bool"], 2):
        yield "Cast", source, {"DstT": target}
        if "bool" not in (source, target) and DType.of(source).numpy.itemsize == DType.of(target).numpy.itemsize:
            yield "Bitcast", source, {"type": target}
