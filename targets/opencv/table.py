"""What OpenCV's reader of GraphDefs takes and gets right. Where it is silently wrong, a condition says no."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import ARG_REDUCTIONS, CONVOLUTIONS
from graphdef.ir.ops.windows import channels_to_back, channels_to_front
from graphdef.ir.refs import producer, split_ref
from graphdef.ir.validation import Problem, problem_at
from graphdef.targets.opencv import merging, rules, writing
from graphdef.targets.opencv.layouts import layout_problems
from graphdef.targets.target import Condition, Site, Target

# Each is something that must hold, and the words for it.
_Needs: TypeAlias = Iterator[tuple[object, str]]
_Test: TypeAlias = Callable[[Site], _Needs]
_SIZES = ". Where sizes are unknown, fix them with `edit --input-shape`"
_OPS: dict[str, Condition | None] = {}


def _takes(ops: str, *, constants: tuple[int, ...] | None = ()) -> Callable[[_Test], _Test]:
    """Enter ops in the table. Their function is stopped at the first need that is not met.

    `constants` are the inputs that must be constants, where no other may. None leaves that to the function.
    """

    def decorate(needs: _Test) -> _Test:
        def condition(site: Site) -> str | None:
            for each in (_common_needs(site, constants), needs(site)):
                if unmet := next((words for holds, words in each if not holds), None):
                    return f"opencv needs {unmet}"
            return None

        _OPS.update(dict.fromkeys(ops.split(), condition))
        return needs

    return decorate


def _common_needs(site: Site, constants: tuple[int, ...] | None) -> _Needs:
    node = site.node
    yield not node.control_inputs, "it to have no control inputs"
    yield 0 not in (site.shape(node.name) or ()), "a result that is not empty"
    for index, ref in enumerate(node.inputs):
        is_constant = site.value(ref) is not None
        if constants is not None:
            wanted = index in constants or index - len(node.inputs) in constants
            yield (
                is_constant == wanted,
                f"input {index} to be {'a constant' if wanted else 'computed'}{_SIZES * wanted}",
            )
        if is_constant:
            yield site.graph.dtype_of(ref) in (DType.float32, DType.int32), f"input {index} to be float32 or int32"
        else:
            yield site.graph.dtype_of(ref) is DType.float32 or _reshapes_indices(site), f"input {index} to be float32"
            yield len(site.shape(ref) or ()) in (2, 3, 4), f"input {index} to have a known rank of 2, 3 or 4"
    yield writing.without_marks(node).attrs.get("data_format", b"NHWC") == b"NHWC", "the format NHWC"
    yield (
        node.spelling is None
        or not any(merging.loses_its_name(site.graph, site.graph.nodes[producer(ref)]) for ref in node.inputs),
        "its inputs to be named without :0",
    )


def _reshapes_indices(site: Site) -> bool:
    return site.node.op == "Reshape" and site.graph.nodes[producer(site.node.inputs[0])].op in ARG_REDUCTIONS


def _dims(site: Site, index: int = 0) -> tuple[int | None, ...]:
    return site.shape(site.node.inputs[index]) or ()


def _operand(site: Site, index: int) -> Array:
    return np.asarray(site.value(site.node.inputs[index]))


def _written(site: Site, *names: str) -> tuple[bool, str]:
    return all(name in site.node.attrs for name in names), f"the attributes {', '.join(names)} written out"


@_takes("Const")
def _constant(site: Site) -> _Needs:
    value = site.node.attrs["value"]
    yield writing.spelt_out(value) is value, "all the elements in `tensor_content`, and a lone integer in `int_val`"
    yield len(readers := site.graph.consumers[site.node.name]) == 1 or _are_weights(site), "a copy for each reader"
    yield readers, "an output to be computed"


def _are_weights(site: Site) -> bool:
    ops = {reader.op for reader in site.graph.consumers[site.node.name]}
    return len(ops) <= 1 and ops <= {"Conv2D", "MatMul"}


@_takes("Placeholder")
def _placeholder(site: Site) -> _Needs:
    yield site.attrs["dtype"] is DType.float32, "inputs to be float32. Make it a constant with `edit --fix`"
    yield (
        len(site.shape(site.node.name) or ()) > 1,
        "inputs of rank 2 or more. Use `edit --input-shape` or `edit --fix`",
    )
    yield site.graph.consumers[site.node.name], "each input to be read"


@_takes("Abs Acos Asin Atan Ceil Cos Erf Exp Floor Log Reciprocal Sign Sin Sqrt Tan")
@_takes("Elu Relu Relu6 Sigmoid Softplus Softsign Tanh")
@_takes("ConcatV2", constants=(-1,))
@_takes("Slice", constants=(1, 2))
@_takes("ResizeBilinear ResizeNearestNeighbor", constants=(1,))
def _nothing_more(site: Site) -> _Needs:
    yield from ()


_OPS["Identity"] = lambda site: "opencv drops this op as it reads, and may then merge the nodes around it wrongly"
_OPS |= dict.fromkeys(
    ("Concat", "ExpandDims", "Split", "Squeeze", "StridedSlice"),
    lambda site: f"opencv often misreads this op, so it needs a ConcatV2, a Reshape or a Slice in its place{_SIZES}",
)


@_takes("LeakyRelu")
def _leaky(site: Site) -> _Needs:
    yield _written(site, "alpha")


@_takes("ClipByValue", constants=(1, 2))
def _clip(site: Site) -> _Needs:
    low, high = _operand(site, 1), _operand(site, 2)
    yield low.ndim == high.ndim == 0 and float(low) <= float(high), "two scalar bounds in rising order"


@_takes("Add AddV2 AddN BiasAdd Sub Mul RealDiv", constants=None)
def _arithmetic(site: Site) -> _Needs:
    node, graph = site.node, site.graph
    yield len(node.inputs) == 2, "two operands"
    (first, second), sources = map(site.value, node.inputs), [graph.nodes[producer(ref)] for ref in node.inputs]
    is_bias = any(merging.takes_as_bias(graph, source, node.op) for source in sources)
    if first is None and second is None:
        a, b = _dims(site, 0), _dims(site, 1)
        yield node.op not in ("RealDiv", "BiasAdd"), "input 1 to be a constant"
        yield not is_bias, "AddN here, for it would take this node for a bias"
        is_gate = len(a) == len(b) == 4 and b[1:3] == (1, 1) and (a[0], a[3]) == (b[0], b[3]) and node.op == "Mul"
        yield a == b or is_gate, "operands of one shape, or an image times a number for each channel"
        if node.op == "Mul":
            yield all(source.op != "Placeholder" for source in sources), "a node between the input and this one"
        return
    yield first is None or (second is None and node.op in ("Add", "AddV2", "Mul")), "input 0 to be computed"
    value, dims = np.asarray(second if first is None else first), _dims(site, first is not None)
    is_vector = value.ndim == 1 and len(dims) != 3 and dims[-1] in (None, len(value))
    yield (value.size == 1 and value.ndim <= len(dims)) or is_vector, "a scalar, or one number for each channel"
    if is_bias:
        source = sources[first is not None]
        is_alone = len(graph.consumers[source.name]) == 1 and source.name not in graph.interface_nodes
        yield is_vector and is_alone, "a node before this one, which it would take for the bias of its input"
    elif node.op not in ("Mul", "RealDiv"):
        yield value.size == 1, "a vector to be added as the bias of a convolution or a product"


@_takes("MatMul", constants=(1,))
def _matmul(site: Site) -> _Needs:
    yield not site.attrs["transpose_a"] and not site.attrs["transpose_b"], "operands that are not transposed"


@_takes("Conv2D DepthwiseConv2dNative", constants=(1,))
def _convolution(site: Site) -> _Needs:
    yield set(site.attrs["dilations"]) == {1}, "a filter that is not dilated"


@_takes("Conv2DBackpropInput", constants=(0, 1))
def _transposed_convolution(site: Site) -> _Needs:
    sizes, weights = _operand(site, 0), _operand(site, 1)
    yield set(site.attrs["dilations"]) == {1}, "a filter that is not dilated"
    yield sizes.shape == (4,) and sizes[3] == weights.shape[2], "all four sizes of the result, and no groups"
    yield site.attrs["padding"] == b"VALID", "the padding VALID"


@_takes("SpaceToBatchND", constants=(1, 2))
def _to_batches(site: Site) -> _Needs:
    """OpenCV reads the three nodes as one dilated convolution, with the first padding on both sides."""
    words, (conv, *others) = (
        "a VALID convolution and a BatchToSpaceND after it",
        site.graph.consumers[site.node.name] or [site.node],
    )
    yield (
        conv.op in CONVOLUTIONS
        and not others
        and conv.attrs["padding"] == b"VALID"
        and set(conv.attrs["strides"]) == {1},
        words,
    )
    back, *others = site.graph.consumers[conv.name] or [conv]
    yield (
        back.op == "BatchToSpaceND"
        and not others
        and site.graph.interface_nodes.isdisjoint([site.node.name, conv.name]),
        words,
    )
    block, paddings, crops = _operand(site, 1), _operand(site, 2), site.value(back.inputs[2])
    yield (
        block.shape == (2,) and np.array_equal(block, np.asarray(site.value(back.inputs[1]))),
        "the same two block sizes in both",
    )
    yield crops is not None and (paddings - crops == paddings[:, :1]).all(), "the same padding on both sides"


@_takes("BatchToSpaceND", constants=(1, 2))
def _from_batches(site: Site) -> _Needs:
    conv = site.graph.nodes[producer(site.node.inputs[0])]
    is_dilated = conv.op in CONVOLUTIONS and site.graph.nodes[producer(conv.inputs[0])].op == "SpaceToBatchND"
    yield is_dilated, "a SpaceToBatchND and a convolution before it"


@_takes("MaxPool AvgPool")
def _pool(site: Site) -> _Needs:
    yield all(site.attrs[key][0] == site.attrs[key][3] == 1 for key in ("ksize", "strides")), "a spatial window"


@_takes("FusedBatchNorm FusedBatchNormV3", constants=(1, 2, 3, 4))
def _batch_norm(site: Site) -> _Needs:
    yield not site.attrs["is_training"], "the statistics of inference"
    yield _written(site, "epsilon")


@_takes("LRN")
def _local_norm(site: Site) -> _Needs:
    yield _written(site, "alpha", "beta", "bias", "depth_radius")


@_takes("Softmax")
def _softmax(site: Site) -> _Needs:
    rank = len(_dims(site))
    yield rank == 2 or site.node.attrs.get("axis") == writing.last_axis(rank), "to be told the axis"


@_takes("Mean Sum Max", constants=(1,))
def _reduction(site: Site) -> _Needs:
    yield len(_dims(site)) == 4 and _operand(site, 1).tolist() == [1, 2], "the axes 1 and 2 of an image"


@_takes("ArgMax ArgMin", constants=(1,))
def _index(site: Site) -> _Needs:
    yield len(_dims(site)) == 3 and _operand(site, 1).tolist() == 2, "the axis 2 of an input of rank 3"


@_takes("Reshape", constants=(1,))
def _reshape(site: Site) -> _Needs:
    sizes = _operand(site, 1).tolist()
    ranks = (1,) if _reshapes_indices(site) else (2, 3, 4)
    yield np.ndim(sizes) == 1 and len(sizes) in ranks and 0 not in sizes, "a result of rank 2, 3 or 4"
    is_misread = len(sizes) == 4 and set(sizes[:2]) <= {1, -1} and sizes[1:3] != [1, 1]
    yield not is_misread, "an image that is more than one row, or a single pixel"


@_takes("Transpose", constants=(1,))
def _transpose(site: Site) -> _Needs:
    order = _operand(site, 1).tolist()
    is_known = len(order) < 4 and min(order) >= 0
    yield is_known or order in (channels_to_back(4), channels_to_front(4)), "a change between NHWC and NCHW"


@_takes("Pad MirrorPad", constants=(1,))
def _pad(site: Site) -> _Needs:
    paddings = _operand(site, 1)
    yield not merging.is_padded_wrongly(site.graph, site.node), "a node between this one and the convolution after it"
    if site.node.op == "MirrorPad":
        is_spatial = len(paddings) == 4 and not paddings[[0, 3]].any()
        yield site.attrs["mode"] == b"REFLECT" and is_spatial, "the mode REFLECT, on the rows and columns of an image"


@_takes("DepthToSpace SpaceToDepth")
def _shuffle(site: Site) -> _Needs:
    yield site.node.attrs.get("blocksize") == site.attrs["block_size"], "the attribute blocksize"


def _inspect(graph: Graph) -> Iterator[Problem]:
    yield from layout_problems(graph)
    for ref in graph.outputs.values():
        node = graph.nodes[producer(ref)]
        if split_ref(ref)[1] or node.op == "Placeholder" or merging.loses_its_name(graph, node):
            yield problem_at(graph, node, f"opencv cannot fetch {ref!r}, for it has no layer of that name")
        elif graph.consumers[node.name]:
            yield problem_at(graph, node, "opencv may overwrite an output that another node reads")
    for node in graph.node_list:
        if any(split_ref(ref)[1] and graph.nodes[producer(ref)].op.startswith("FusedBatchNorm") for ref in node.inputs):
            yield problem_at(graph, node, "opencv does not give the statistics of a batch norm")


OPENCV = Target("opencv", _OPS, rules.RULES, prepare=writing.prepare, finish=writing.finish, inspect=_inspect)
