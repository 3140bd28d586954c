"""Wrong passes beyond the usual traps of optimisers: other ops, integers and state."""

import numpy as np

from graphdef.ir import DType, Node
from graphdef.passes import infer_shapes
from support.wrong_passes import Site, rule, wrong


@wrong
@rule("Mean")
def means_of_means_merge(outer):
    inner = outer.source(0, "Mean")
    if inner and inner.attrs["keep_dims"] and inner.const(1) is not None and outer.const(1) is not None:
        rank = infer_shapes(outer.graph)[inner[0]].rank
        axes = np.append(inner.const(1), outer.const(1))
        return rank and outer.build.like(outer.node, inner[0], np.unique(axes % rank).astype(np.int32))


@wrong
@rule("Abs")
def a_square_is_never_negative(absolute):
    square = absolute.source(0, "Square")
    return square and absolute[0]


@wrong
@rule("Div")
def integer_division_by_two_is_a_shift(div):
    return div.dtype.is_integer and div.is_scalar(1, 2) and div.build.op("RightShift", div[0], 1)


@wrong
@rule("MaxPool")
def zero_padding_folds_into_max_pool(pool):
    pad = pool.source(0, "Pad")
    widths = pad.const(1) if pad and pool.attrs["padding"] == b"VALID" else None
    if widths is not None and not widths[[0, 3]].any() and (widths.max(1) < pool.attrs["ksize"]).all():
        return pool.build.like(pool.node, pad[0], padding="EXPLICIT", explicit_paddings=widths.ravel().tolist())


@wrong
@rule("Round")
def halves_round_up(rounding):
    return rounding.build.op("Floor", rounding.build.op("AddV2", rounding[0], 0.5))


@wrong
@rule("Softmax")
def softmax_needs_no_shift(softmax):
    powers = softmax.build.op("Exp", softmax[0])
    return softmax.build.op("RealDiv", powers, softmax.build.op("Sum", powers, -1, keep_dims=True))


@wrong
@rule("Tile")
def tiling_is_broadcasting(tile):
    shape, times = infer_shapes(tile.graph)[tile.node.name].shape, tile.const(1)
    return shape and times is not None and None not in shape and tile.build.op("BroadcastTo", tile[0], list(shape))


@wrong
@rule("ConcatV2")
def empty_parts_of_a_concat_include_unknown_ones(concat):
    shapes, axis = infer_shapes(concat.graph), concat.const(-1)
    parts = [ref for ref in concat.node.inputs[:-1] if axis is None or not shapes[ref].shape or shapes[ref].shape[axis]]
    return len(parts) == 1 and parts[0]


@wrong
@rule("SelectV2")
def select_is_arithmetic(select):
    if select.dtype is DType.float32:
        build, mask = select.build, select.build.op("Cast", select[0], DstT=select.dtype)
        return build.op("AddV2", build.op("Mul", mask, select[1]), build.op("Mul", build.op("Sub", 1, mask), select[2]))


@wrong
@rule("Squeeze")
def squeeze_of_all_axes_undoes_expand_dims(squeeze):
    expand = squeeze.source(0, "ExpandDims")
    return expand and not squeeze.attrs["squeeze_dims"] and expand[0]


@wrong
def a_variable_keeps_its_first_value(graph):
    starts = (graph.nodes[name] for name in graph.init)
    values = {node.inputs[0]: node.inputs[1] for node in starts if node.op == "AssignVariableOp"}
    reads = (node for node in graph.node_list if node.op == "ReadVariableOp" and not node.control_inputs)
    return graph.with_nodes(
        Node(n.name, "Identity", [values[n.inputs[0]]], attrs={"T": n.attrs["dtype"]}) for n in reads
    )


@wrong
def top_one_has_the_type_of_argmax(graph):
    tops = (node for node in graph.node_list if node.op == "TopKV2" and Site(graph, None, node).is_scalar(1, 1))
    return graph.with_nodes(node.with_attrs(index_type=DType.int64) for node in tops)
