"""Where OpenCV keeps the axes of a tensor.

It holds a tensor of rank 4, an image, with its channels first, and any other as it is. To move an op's axes to match,
it guesses each node's layout from the `data_format` attributes around it. A wrong guess gives wrong results.
"""

from collections.abc import Iterator

from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import JOINS, REDUCTIONS, SLICES
from graphdef.ir.ops.windows import channels_to_back, channels_to_front
from graphdef.ir.refs import Ref, producer
from graphdef.ir.validation import Problem, problem_at
from graphdef.passes.shapes import Shapes, infer_shapes
from graphdef.targets.opencv.merging import multiplies_tensors

IMAGE, AS_IS, MATRIX = "NHWC", "NCHW", "matrix"


def order_of(graph: Graph, node: Node) -> list[int] | None:
    """The constant permutation of a Transpose."""
    source = graph.nodes.get(node.inputs[1]) if node.op == "Transpose" else None
    return source.attrs["value"].array.tolist() if source is not None and source.op == "Const" else None


def is_transposed(graph: Graph, ref: Ref, rank: int | None) -> bool:
    """Whether OpenCV holds the tensor with its last axis second. It does not where that is the first of the graph's."""
    node, readers = graph.nodes[producer(ref)], graph.consumers[producer(ref)]
    if node.op == "Placeholder" and readers and all(order_of(graph, each) == channels_to_back(4) for each in readers):
        return False
    return rank == 4 and order_of(graph, node) != channels_to_front(4)


def layout_problems(graph: Graph) -> Iterator[Problem]:
    facts = infer_shapes(graph)
    guesses = _sure_guesses(graph, facts)
    if any(multiplies_tensors(graph, node) for node in graph.node_list):
        yield from _problems_of_inputs(graph, guesses)
    for node in graph.node_list:
        if node.op == "Const" or not node.inputs or node.name not in facts:
            continue
        data = [ref for ref in node.inputs if graph.nodes[producer(ref)].op != "Const"]
        is_plain = [facts[ref].rank == 4 and not is_transposed(graph, ref, 4) for ref in data]
        if any(is_plain) and not (order_of(graph, node) == channels_to_back(4) or _flattens(node, facts)):
            yield problem_at(graph, node, "opencv can only flatten an image whose channels were moved to the front")
        elif order_of(graph, node) == channels_to_back(4) and not any(is_plain):
            yield problem_at(graph, node, "opencv can move channels to the back only where they came first")
        elif data and not _is_guessed_rightly(graph, node, data[0], guesses, facts):
            yield problem_at(graph, node, "opencv may mistake the layout of its input")


def _problems_of_inputs(graph: Graph, guesses: dict[str, str | None]) -> Iterator[Problem]:
    """For a product, OpenCV works out shapes from those inputs of known sizes that it has happened to read so far."""
    inputs = [node for node in graph.node_list if node.op == "Placeholder"]
    for node in inputs:
        dims = graph.placeholder_dims(node)
        is_image = is_transposed(graph, node.name, len(dims or ()))
        if is_image and guesses[node.name] != IMAGE:
            yield problem_at(graph, node, "opencv may mistake its layout")
        elif len(inputs) > 1 and dims is not None and None not in dims[is_image:]:
            yield problem_at(
                graph, node, "opencv cannot multiply two tensors in a graph with several inputs of fixed sizes"
            )


def _flattens(node: Node, facts: Shapes) -> bool:
    return node.op == "Reshape" and facts[node.name].rank != 4


def _is_guessed_rightly(graph: Graph, node: Node, x: Ref, guesses: dict[str, str | None], facts: Shapes) -> bool:
    rank = facts[x].rank
    if node.op in JOINS or node.op in SLICES:
        guess = guesses[node.name]
    elif node.op in ("Reshape", "Squeeze") or (node.op == "Transpose" and rank == 4):
        guess = guesses[producer(x)]
    else:
        return True
    if node.op == "Reshape" and facts[node.name].rank == 4 and not is_transposed(graph, x, rank):
        return guess in (MATRIX, AS_IS) and (facts[node.name].shape or ())[1:3] == (1, 1)
    return guess == IMAGE if is_transposed(graph, x, rank) else guess == AS_IS or (guess == MATRIX and rank != 4)


def _sure_guesses(graph: Graph, facts: Shapes) -> dict[str, str | None]:
    """What OpenCV takes each node's layout to be, or None where that hangs on the order in which it visits them."""
    marks = {n.name: n.attrs["data_format"].decode("latin-1") for n in graph.node_list if "data_format" in n.attrs}
    before_marks, is_uniform = ancestors(graph.nodes, marks), set(marks.values()) <= {IMAGE}
    guesses: dict[str, str | None] = {}
    for node in execution_order(graph.nodes):
        rank = facts[node.name].rank if node.name in facts else None
        given = {guesses.get(producer(ref)) for ref in node.inputs if graph.nodes[producer(ref)].op != "Const"}
        guess = marks.get(node.name)
        if rank == 2 and (node.op in ("MatMul", "Reshape", "Squeeze") or node.op in REDUCTIONS):
            guess = MATRIX
        elif node.op == "Reshape" or (node.op == "Transpose" and rank != 4):
            guess = AS_IS if node.op == "Reshape" and given == {AS_IS} and rank == 3 else None
        elif node.op == "Transpose":
            guess = IMAGE if order_of(graph, node) == channels_to_back(4) else AS_IS
        elif node.op == "BiasAdd":  # It may be merged into the node before it.
            guess = guess if given == {guess} else None
        elif guess is None and node.name not in before_marks:
            guess = MATRIX if not given else given.pop() if len(given) == 1 else None
        elif guess is None and is_uniform and given <= {IMAGE}:
            guess = IMAGE
        guesses[node.name] = guess
    return guesses
