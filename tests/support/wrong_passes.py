"""Passes that are wrong on purpose, each in another way. `check_pass` must find every one."""

import functools

import numpy as np

from graphdef.interp.binding import evaluate
from graphdef.ir import Builder, DType, Node, Tensor, function_body, map_bodies
from graphdef.ir.analysis.order import execution_order
from graphdef.ir.bodies import body_effects, body_results
from graphdef.ir.errors import GraphError
from graphdef.ir.refs import make_ref, producer, split_ref
from graphdef.passes import infer_shapes

WRONG_PASSES = {}


def wrong(function):
    WRONG_PASSES[function.__name__] = function
    return function


class Site:
    """A node under a rule. It refuses to look through fed nodes and control edges, so that a pass has one fault."""

    def __init__(self, graph, build, node):
        self.graph, self.build, self.node = graph, build, node
        self.attrs = graph.attrs_of(node)
        self.dtype = (graph.output_dtypes(node) or [None])[0]

    def source(self, index, *ops):
        ref = self.node.inputs[index]
        node = self.graph.nodes[producer(ref)]
        fed = node.name in map(producer, self.graph.inputs.values())
        return Site(self.graph, self.build, node) if node.op in ops and not node.control_inputs and not fed else None

    def const(self, index):
        source = self.source(index, "Const")
        return None if source is None else source.attrs["value"].array

    def is_scalar(self, index, number):
        value = self.const(index)
        return value is not None and value.shape == () and value == number

    @property
    def is_private(self):
        return len(self.graph.consumers[self.node.name]) == 1 and self.node.name not in self.graph.interface_nodes

    def __getitem__(self, index):
        return self.node.inputs[index]


def rule(*ops):
    """A pass from a function that gives the tensor which stands for a node, or None."""

    def make(function):
        @functools.wraps(function)
        def apply(graph):
            build = Builder(graph)
            for node in graph.node_list:
                if node.op in ops and not node.control_inputs and node.name not in graph.interface_nodes:
                    site = Site(graph, build, node)
                    if ref := function(site):
                        build.add(Node(node.name, "Identity", [ref], attrs={"T": site.dtype}))
            return build.graph()

        return apply

    return make


def reroute(graph, moves):
    def moved(ref):
        name, port = split_ref(ref)
        return make_ref(moves.get(name, name), port)

    return graph.with_nodes(
        node.replace(inputs=map(moved, node.inputs), control_inputs=map(moved, node.control_inputs))
        for node in graph.node_list
        if not moves.keys().isdisjoint(node.predecessors)
    )


# Algebra that holds for real numbers


@wrong
@rule("Mul")
def product_with_zero_is_zero(mul):
    return mul.is_scalar(1, 0) and mul.build.op("ZerosLike", mul[0])


@wrong
@rule("Sub")
def difference_with_itself_is_zero(sub):
    return sub[0] == sub[1] and sub.build.op("ZerosLike", sub[0])


@wrong
@rule("AddV2")
def adding_zero_keeps_the_sign_of_zero(add):
    return add.is_scalar(1, 0) and add[0]


@wrong
@rule("Mul")
def product_with_ones_never_broadcasts(mul):
    ones = mul.const(1)
    return ones is not None and (ones == 1).all() and mul[0]


@wrong
@rule("Mul")
def unknown_size_is_never_one(mul):
    ones = mul.const(1)
    dims = ones is not None and (ones == 1).all() and infer_shapes(mul.graph)[mul[0]].shape
    if dims and ones.ndim <= len(dims):
        return (
            all(size in (1, dim) or dim is None for size, dim in zip(ones.shape[::-1], dims[::-1], strict=False))
            and mul[0]
        )


@wrong
@rule("Cast")
def casts_through_integers_cancel(outer):
    inner = outer.source(0, "Cast")
    return (
        inner and inner.attrs["SrcT"] is outer.dtype and inner.dtype.is_integer and outer.dtype.is_floating and inner[0]
    )


@wrong
@rule("Cast")
def casts_through_half_cancel(outer):
    inner = outer.source(0, "Cast")
    return inner and inner.attrs["SrcT"] is outer.dtype is DType.float32 and inner.dtype is DType.float16 and inner[0]


@wrong
@rule("ArgMax")
def argmax_looks_through_saturation(argmax):
    inner = argmax.source(0, "Tanh", "Exp", "Sigmoid")
    return inner and argmax.build.like(argmax.node, inner[0], argmax[1])


@wrong
@rule("RealDiv")
def division_is_product_with_reciprocal(div):
    divisor = div.const(1)
    if divisor is not None and div.dtype is DType.float32 and ((abs(divisor) > 1e-3) & (abs(divisor) < 1e3)).all():
        return div.build.op("Mul", div[0], np.float32(1) / divisor)


@wrong
@rule("FloorDiv")
def floor_division_by_one_does_nothing(div):
    return div.is_scalar(1, 1) and div[0]


@wrong
@rule("AddV2")
def constants_of_sums_regroup(outer):
    inner, second = outer.source(0, "AddV2"), outer.const(1)
    if inner and second is not None and inner.const(1) is not None:
        with np.errstate(all="ignore"):
            return outer.build.op("AddV2", inner[0], np.asarray(inner.const(1) + second))


@wrong
@rule("LogicalNot")
def not_less_is_greater_equal(negation):
    less = negation.source(0, "Less")
    return less and negation.build.op("GreaterEqual", less[0], less[1])


@wrong
@rule("AddV2")
def common_factor_is_hoisted(add):
    left, right = add.source(0, "Mul"), add.source(1, "Mul")
    if left and right and left[0] == right[0]:
        return add.build.op("Mul", left[0], add.build.op("AddV2", left[1], right[1]))


@wrong
@rule("Neg")
def negated_difference_swaps(neg):
    sub = neg.source(0, "Sub")
    return sub and neg.build.op("Sub", sub[1], sub[0])


@wrong
@rule("Maximum")
def maximum_with_a_multiple_is_leaky_relu(maximum):
    mul = maximum.source(1, "Mul")
    alpha = mul.const(1) if mul and mul[0] == maximum[0] and maximum.dtype is DType.float32 else None
    return alpha is not None and alpha.shape == () and alpha > 0 and maximum.build.op("LeakyRelu", mul[0], alpha=alpha)


# Layout


@wrong
@rule("Transpose")
def transposes_compose_backwards(outer):
    inner = outer.source(0, "Transpose")
    if inner and inner.const(1) is not None and outer.const(1) is not None:
        return outer.build.op("Transpose", inner[0], outer.const(1)[inner.const(1)])


@wrong
@rule("StridedSlice")
def slice_of_pack_counts_from_the_input_rank(piece):
    pack, begin = piece.source(0, "Pack"), piece.const(1)
    rank = pack and infer_shapes(piece.graph)[pack[0]].rank
    if rank and begin is not None:
        axis = pack.attrs["axis"] + (rank if pack.attrs["axis"] < 0 else 0)
        whole = (1 << max(axis, 0)) - 1
        masks = [piece.attrs[f"{key}_mask"] for key in ("begin", "end", "shrink_axis", "new_axis", "ellipsis")]
        if len(begin) == axis + 1 and masks == [whole, whole, whole + 1, 0, 0] and begin[axis] < pack.attrs["N"]:
            return pack[begin[axis]]


@wrong
@rule("Reshape")
def unknown_sizes_are_equal(reshape):
    if shape := reshape.source(1, "Shape"):
        shapes = infer_shapes(reshape.graph)
        return shapes[reshape[0]].shape and shapes[reshape[0]].shape == shapes[shape[0]].shape and reshape[0]


@wrong
@rule("ConcatV2")
def concat_undoes_split_in_any_order(concat):
    split = concat.source(0, "Split")
    if split and sorted(concat.node.inputs[:-1]) == list(concat.build.outputs(split.node.name)):
        return concat.const(-1) is not None and concat.const(-1) == split.const(0) and split[1]


@wrong
@rule("Mul")
def two_outputs_of_one_node_are_one_tensor(mul):
    sigmoid = mul.source(1, "Sigmoid")
    return sigmoid and producer(sigmoid[0]) == producer(mul[0]) and mul.build.op("Mul", sigmoid[0], mul[1])


# Attributes that get lost


def losing(op, attribute):
    def lose(graph):
        return graph.with_nodes(node.with_attrs(**{attribute: None}) for node in graph.node_list if node.op == op)

    lose.__name__ = lose.__qualname__ = f"{op.lower()}_loses_{attribute}"
    return wrong(lose)


matmul_loses_transpose_a = losing("MatMul", "transpose_a")
mean_loses_keep_dims = losing("Mean", "keep_dims")
conv2d_loses_dilations = losing("Conv2D", "dilations")
biasadd_loses_data_format = losing("BiasAdd", "data_format")
cumsum_loses_exclusive = losing("Cumsum", "exclusive")


@wrong
@rule("LeakyRelu")
def fused_activation_loses_alpha(leaky):
    bias = leaky.source(0, "BiasAdd")
    return bias and bias.source(0, "Conv2D") and leaky.build.op("LeakyRelu", leaky[0])


# Folding


def folding(change=lambda node, inputs, results: results, constants=("Const",), spares_inputs=True):
    def fold(graph):
        known, folded = {}, []
        fed = set(map(producer, graph.inputs.values())) if spares_inputs else set()
        for node in execution_order(graph.nodes):
            if (
                node.control_inputs
                or node.op in ("Enter", "Switch")
                or (node.name in fed and node.op not in constants[1:])
            ):
                continue
            if node.op == "Const":
                known[node.name] = node.attrs["value"].array
            elif node.inputs and all(ref in known for ref in node.inputs) and not graph.library.is_stateful(node):
                inputs = [known[ref] for ref in node.inputs]
                try:
                    results = inputs if node.op in constants else evaluate(node, inputs)
                except GraphError:
                    continue
                if len(results) == 1 and graph.output_dtypes(node)[0] is not DType.variant:
                    (known[node.name],) = change(node, inputs, results)
                    value = Tensor.of(known[node.name], graph.output_dtypes(node)[0])
                    folded.append(Node(node.name, "Const", attrs={"dtype": value.dtype, "value": value}))
        return graph.with_nodes(folded)

    return fold


@wrong
def default_of_a_placeholder_is_constant(graph):
    return folding(constants=("Const", "PlaceholderWithDefault"))(graph)


@wrong
def fed_constant_is_constant(graph):
    return (
        folding(spares_inputs=False)(graph)
        if "PlaceholderWithDefault" not in {n.op for n in graph.node_list}
        else graph
    )


@wrong
def integer_division_folds_like_python(graph):
    def floor(node, inputs, results):
        if node.op in ("Div", "Mod") and results[0].dtype.kind == "i":
            return [np.asarray((np.floor_divide if node.op == "Div" else np.mod)(*inputs))]
        return results

    return folding(floor)(graph)


@wrong
@rule("AddV2", "Sub", "Mul")
def constants_fold_in_double_precision(outer):
    inner = outer.source(0, "AddV2", "Sub", "Mul", "RealDiv")
    values = [inner.const(0), inner.const(1), outer.const(1)] if inner and outer.dtype is DType.float32 else [None]
    if all(value is not None for value in values):
        a, b, c = (value.astype(np.float64) for value in values)
        (first,) = evaluate(inner.node.with_attrs(T=DType.float64), [a, b])
        with np.errstate(over="ignore"):
            return outer.build.const(evaluate(outer.node.with_attrs(T=DType.float64), [first, c])[0], outer.dtype)


def fold_batch_norm(graph, *, training=False, shared=False, epsilon=True):
    build = Builder(graph)
    for node in graph.node_list:
        norm = Site(graph, build, node)
        conv = node.op == "FusedBatchNormV3" and not node.control_inputs and norm.source(0, "Conv2D")
        if not conv or (norm.attrs["is_training"] and not training) or not (conv.is_private or shared):
            continue
        values = [conv.const(1), *map(norm.const, range(1, 5))]
        ports = {ref for other in graph.node_list for ref in other.inputs} | {*graph.interface_nodes, *graph.outputs}
        if any(value is None for value in values) or any(ref.startswith(f"{node.name}:") for ref in ports):
            continue
        if node.name not in map(producer, graph.inputs) and conv.attrs["data_format"] == norm.attrs["data_format"]:
            weights, scale, offset, mean, variance = values
            with np.errstate(all="ignore"):
                gain = scale / np.sqrt(variance + epsilon * norm.attrs["epsilon"])
                build.add(conv.node.replace(inputs=[conv[0], build.const(weights * gain, conv.dtype)]))
                bias = build.const(offset - mean * gain, conv.dtype)
            attrs = {"T": conv.dtype, "data_format": norm.attrs["data_format"]}
            build.add(Node(node.name, "BiasAdd", [conv.node.name, bias], attrs=attrs))
    return build.graph()


@wrong
def batch_norm_folds_in_training(graph):
    return fold_batch_norm(graph, training=True)


@wrong
def batch_norm_folds_into_a_shared_convolution(graph):
    return fold_batch_norm(graph, shared=True)


@wrong
def batch_norm_folds_without_epsilon(graph):
    return fold_batch_norm(graph, epsilon=False)


@wrong
def square_root_becomes_its_reciprocal_in_place(graph):
    for node in graph.node_list:
        root = node.op == "RealDiv" and Site(graph, None, node).source(1, "Sqrt")
        if root and root.node.name in graph.interface_nodes:
            return graph.with_nodes([root.node.replace(op="Rsqrt"), node.replace(op="Mul")])
    return graph


# Merging


def merging(key, *, stateful=(), spares_inputs=True):
    def merge(graph):
        fed = set(map(producer, graph.inputs.values())) if spares_inputs else set()
        seen, moves = {}, {}
        for node in execution_order(graph.nodes):
            is_pure = not graph.library.is_stateful(node) and not node.op.startswith("Placeholder")
            if (is_pure or node.op in stateful) and node.name not in fed:
                moves[node.name] = seen.setdefault(key(node), node.name)
        return reroute(graph, {old: new for old, new in moves.items() if old != new})

    return merge


def whole(node):
    return node.op, node.inputs, node.control_inputs, node.attrs


def by_value(view):
    return lambda node: (view(node.attrs["value"].array), node.control_inputs) if node.op == "Const" else whole(node)


@wrong
def increments_merge(graph):
    return merging(whole, stateful=["AssignAddVariableOp"])(graph)


@wrong
def random_ops_merge(graph):
    return merging(whole, stateful=["RandomUniform"])(graph)


@wrong
def fed_node_merges_with_its_twin(graph):
    return merging(whole, spares_inputs=False)(graph)


@wrong
def constants_merge_across_shapes(graph):
    return merging(by_value(lambda array: (array.dtype, array.tobytes())))(graph)


@wrong
def constants_merge_across_types(graph):
    return merging(by_value(lambda array: (array.shape, array.tobytes())))(graph)


@wrong
def zeros_of_either_sign_merge(graph):
    return merging(by_value(lambda array: (array.dtype, array.shape, tuple(array.ravel().tolist()))))(graph)


@wrong
def constants_merge_across_branches(graph):
    if any(node.op == "Enter" for node in graph.node_list):
        return graph  # A fault across two loops cannot be shown in a few nodes.

    def key(node):
        is_tied = node.op == "Const" and any(graph.nodes[name].op == "Identity" for name in node.control_inputs)
        return node.attrs if is_tied else node.name

    return merging(key)(graph)


@wrong
def nodes_merge_whatever_their_attributes(graph):
    return merging(lambda node: (*whole(node)[:3], graph.output_dtypes(node)) if node.inputs else node.name)(graph)


@wrong
def every_op_commutes(graph):
    return merging(lambda node: (node.op, frozenset(node.inputs), *whole(node)[2:]))(graph)


# Control edges and functions


@wrong
def control_edge_moves_from_identity_to_switch(graph):
    def anchor(name):
        node = graph.nodes[name]
        is_pivot = node.op == "Identity" and graph.nodes[producer(node.inputs[0])].op == "Switch"
        return producer(node.inputs[0]) if is_pivot else name

    return graph.with_nodes(n.replace(control_inputs=map(anchor, n.control_inputs)) for n in graph.node_list)


@wrong
def writes_lose_their_order(graph):
    """The last read still waits for every write, so each of them runs."""
    for read in graph.node_list:
        for write in (graph.nodes[name] for name in read.control_inputs if read.op == "ReadVariableOp"):
            if write.op.startswith("Assign") and write.control_inputs:
                waiting = read.replace(control_inputs=(*write.control_inputs, *read.control_inputs))
                return graph.with_nodes([waiting, write.replace(control_inputs=())])
    return graph


@wrong
def assertions_are_dead_code(graph):
    return graph.with_nodes(Node(n.name, "NoOp") for n in graph.node_list if n.op == "Assert")


def inline(graph, *, effects=True, fresh_names=True):
    build = Builder(graph)
    for call in graph.node_list:
        if call.op.endswith("PartitionedCall"):
            body = function_body(graph, call.attrs["f"].name)
            names = {name: f"{call.name}/{name}" for name in body.nodes}
            names = {old: build.unique_name(new) for old, new in names.items()} if fresh_names else names
            arguments = dict(zip(body.inputs, call.inputs, strict=True))
            for node in reroute(body, names).node_list:
                if node.name in arguments:
                    node = Node(node.name, "Identity", [arguments[node.name]], attrs={"T": node.attrs["dtype"]})
                op = {"_Result": "Identity", "_Effects": "NoOp"}.get(node.op, node.op)
                waits = (*node.control_inputs, *call.control_inputs)
                build.add(node.replace(name=names[node.name], op=op, control_inputs=waits))
            waits = [names[name] for name in body_effects(body) if effects]
            results = [names[ref] for ref in body_results(body)]
            build.add(Node(call.name, "IdentityN", results, waits, attrs={"T": call.attrs["Tout"]}))
    return build.graph()


@wrong
def inlining_drops_control_outputs(graph):
    return inline(graph, effects=False)


@wrong
def inlining_reuses_names(graph):
    return inline(graph, fresh_names=False)


@wrong
def operands_swap_only_inside_functions(graph):
    def swap(body):
        return body.with_nodes(
            node.replace(inputs=node.inputs[::-1]) for node in body.node_list if node.op == "RealDiv"
        )

    return map_bodies(graph, swap)


@wrong
def case_index_out_of_range_takes_the_first_branch(graph):
    for node in graph.node_list:
        index = Site(graph, None, node).const(0) if node.op.endswith("Case") else None
        if index is not None:
            branches = node.attrs["branches"]
            chosen = branches[index if 0 <= index < len(branches) else 0]
            return graph.with_nodes([Node(node.name, chosen.name, node.inputs[1:], node.control_inputs)])
    return graph


@wrong
def loop_runs_once(graph):
    loops = (node for node in graph.node_list if node.op.endswith("While"))
    return graph.with_nodes(Node(n.name, n.attrs["body"].name, n.inputs, n.control_inputs) for n in loops)


# Plain slips


@wrong
def identity_forgets_the_port(graph):
    copies = (node for node in graph.node_list if node.op == "Identity")
    return graph.with_nodes(
        node.replace(inputs=map(producer, node.inputs))
        for node in copies
        if graph.nodes[producer(node.inputs[0])].op == "Unpack"
    )


@wrong
def crashes_on_a_scalar_axis(graph):
    for node in graph.node_list:
        axes = Site(graph, None, node).const(1) if node.op == "Sum" else None
        if axes is not None:
            len(axes)
    return graph


@wrong
def leaves_a_dangling_input(graph):
    return graph.without_nodes(node.name for node in graph.node_list if node.op == "StopGradient")
