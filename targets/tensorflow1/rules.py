"""Rules that build the ops of TensorFlow 2 from those of 1.15."""

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites.windows import depthwise_instead_of_groups
from graphdef.passes.rewriting import Const, Op, Rewriter, Var, rule
from graphdef.targets import convolutions


@rule(Op("BatchMatMulV3", Var("a"), Var("b"), name="node"))
def multiply_in_one_type(build: Rewriter, node: Node, a: Ref, b: Ref) -> Ref:
    values = build.attrs(node)
    wide = [x if build.dtype_of(x) is values["Tout"] else build.op("Cast", x, DstT=values["Tout"]) for x in (a, b)]
    return build.op("BatchMatMulV2", *wide, adj_x=values["adj_x"], adj_y=values["adj_y"])


@rule(Op("Xlog1py", Var("x"), Var("y")))
def spell_out_xlog1py(build: Rewriter, x: Ref, y: Ref) -> Ref:
    return build.op("MulNoNan", build.op("Log1p", y), x)


@rule(Op("ParseExampleV2", ..., name="node"))
def parse_with_separate_keys(build: Rewriter, node: Node) -> list[Ref] | None:
    """The old op takes a vector of examples, a tensor for each key, and no ragged features."""
    values, (serialized, names, sparse, dense, _, *defaults) = build.attrs(node), node.inputs
    dims = build.shape(serialized)
    if values["ragged_value_types"] or dims is None or len(dims) > 1 or (not dims and values["num_sparse"]):
        return None
    sparse_keys, dense_keys = build.value(sparse), build.value(dense)
    if sparse_keys is None or dense_keys is None:
        return None
    keys = [[build.const(key, "string") for key in each.flat] for each in (sparse_keys, dense_keys)]
    if not dims:
        serialized, names = (build.op("Reshape", ref, [-1]) for ref in (serialized, names))
    kept = {key: values[key] for key in ("sparse_types", "Tdense", "dense_shapes")}
    results = build.outputs(build.op("ParseExample", serialized, names, *keys, defaults, **kept))
    return [result if dims else build.op("Squeeze", result, squeeze_dims=[0]) for result in results]


@rule(Op({"MatrixDiagV3", "MatrixDiagPartV3", "MatrixSetDiagV3"}, ..., name="node"))
def drop_alignment(build: Rewriter, node: Node) -> Ref | None:
    """One diagonal has nothing to be aligned with."""
    band = build.value(node.inputs[2 if node.op == "MatrixSetDiagV3" else 1])
    is_alike = build.attrs(node)["align"] == b"LEFT_LEFT" or (band is not None and len(np.unique(band)) == 1)
    return build.op(node.op.replace("V3", "V2"), *node.inputs) if is_alike else None


@rule(Op("Conv2DBackpropInput", Const("sizes"), Var("filters"), Var("x"), name="node", data_format="NHWC"))
def give_all_sizes(build: Rewriter, node: Node, sizes: Array, filters: Ref, x: Ref) -> Ref | None:
    if sizes.shape != (2,):
        return None
    batch, depth = (build.op("Slice", build.op("Shape", ref), [axis], [1]) for ref, axis in ((x, 0), (filters, 2)))
    return build.like(node, build.op("ConcatV2", [batch, sizes, depth], 0), filters, x, name=node.op)


RULES = (
    multiply_in_one_type,
    spell_out_xlog1py,
    parse_with_separate_keys,
    drop_alignment,
    give_all_sizes,
    convolutions.pad_before_window,
    depthwise_instead_of_groups,
    convolutions.convolve_each_group,
    convolutions.dilate_in_batches,
)
