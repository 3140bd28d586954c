"""Changing a graph's inputs: their shapes, or whether they are inputs at all."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphdef.ir.bodies import function_body, make_function
from graphdef.ir.builder import Builder
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import PLACEHOLDER_OPS, Node
from graphdef.ir.refs import producer, to_ref
from graphdef.ir.rewiring import redirect
from graphdef.ir.shape import Shape, dims_compatible, format_dims
from graphdef.ir.tensor import Tensor
from graphdef.passes.editing.cutting import descendants, without_orphans
from graphdef.passes.pipeline import optimize
from graphdef.passes.shapes import Shapes, infer_shapes

_FOLDING_PASSES = ("fold_constants", "fold_branches", "prune")


def set_input_shapes(graph: Graph, shapes: Mapping[str, Iterable[int | None] | None]) -> Graph:
    """Give placeholders other shapes, with None for what is unknown. It is an error if a node then cannot run."""
    return _checked(graph, _with_shapes(graph, {name: Shape(dims) for name, dims in shapes.items()}))


def set_batch_size(graph: Graph, size: int | None) -> Graph:
    """Change the first size of every input that has one; None lets it vary.

    A Reshape whose constant target starts with the old batch size follows.
    """
    facts = infer_shapes(graph)
    old = {name: dims for name, ref in graph.inputs.items() if (dims := facts[ref].shape)}
    if not old:
        raise GraphError("no input has a known rank of 1 or more, so none has a batch size. Set its shape instead.")
    resized = _with_shapes(graph, {name: Shape((size, *dims[1:])) for name, dims in old.items()})
    sizes = {dims[0] for dims in old.values()}
    if len(sizes) == 1 and (batch := sizes.pop()) is not None and batch != size:
        resized = _with_free_reshapes(resized, facts, batch)
    return _checked(graph, resized)


def _with_shapes(graph: Graph, shapes: Mapping[str, Shape]) -> Graph:
    changed = []
    for name, shape in shapes.items():
        node = graph.nodes[producer(graph.feed_ref(name))]
        if node.op not in PLACEHOLDER_OPS:
            raise GraphError(f"{graph.describe(node)} is not a placeholder. Extract the part after it first.")
        if any(size is not None and size < 0 for size in shape.dims or ()):
            raise GraphError(f"{name!r} cannot have the shape {shape}")
        changed.append(node.with_attrs(shape=shape))
    graph = graph.with_nodes(changed)
    # TensorFlow trusts these hints, and they describe the old shapes.
    graph = graph.with_nodes(_without_hints(node) for node in graph.node_list)
    return graph.with_functions(map(_function_without_hints, graph.library.function_list))


def _without_hints(node: Node) -> Node:
    if node.op in ("While", "StatelessWhile", "If", "StatelessIf", "Case", "StatelessCase") and node.attrs.get(
        "output_shapes"
    ):
        node = node.with_attrs(output_shapes=None)
    return node.with_attrs(_output_shapes=None) if "_output_shapes" in node.attrs else node


def _function_without_hints(function: Function) -> Function:
    def without(values: Mapping[str, Any]) -> FrozenDict[str, Any]:
        return FrozenDict({key: v for key, v in values.items() if key not in ("_input_shapes", "_output_shapes")})

    return function.replace(
        node_list=tuple(map(_without_hints, function.node_list)),
        attrs=without(function.attrs),
        arg_attrs={index: without(values) for index, values in function.arg_attrs.items()},
    )


def _with_free_reshapes(graph: Graph, facts: Shapes, batch: int) -> Graph:
    """Let each Reshape that keeps the batch as its first axis take any size there. `facts` has the old shapes."""
    functions = []
    for name, function in graph.functions.items():
        if not function.is_polymorphic and any(node.op == "Reshape" for node in function.node_list):
            body = function_body(graph, name)
            after = _free_reshapes(body, facts.in_function(name), batch)
            functions += [] if after is body else [make_function(name, after, like=function)]
    return _free_reshapes(graph, facts, batch).with_functions(functions)


def _free_reshapes(graph: Graph, facts: Shapes, batch: int) -> Graph:
    build, computed = Builder(graph), descendants(graph, graph.inputs.values())
    for node in graph.node_list:
        if node.op != "Reshape" or len(node.inputs) != 2 or producer(node.inputs[0]) not in computed:
            continue
        given, target, result = facts[node.inputs[0]].shape, facts[node.inputs[1]].value, facts[node.name].shape
        if target is None or producer(node.inputs[1]) in computed or not (given and result and target.ndim == 1):
            continue
        # With the batch at -1, each other size must be known. It is, wherever the old shapes were.
        if target[0] == given[0] == batch and all(result):
            free = build.const(
                [-1, *result[1:]],
                target.dtype,
                name=f"{node.name}/shape",
                control_inputs=graph.nodes[producer(node.inputs[1])].control_inputs,
            )
            build.add(node.replace(inputs=[node.inputs[0], free]))
    after = build.graph()
    return graph if after is graph else without_orphans(graph, after)


def _checked(before: Graph, after: Graph) -> Graph:
    known = {(problem.function, problem.node) for problem in infer_shapes(before).conflicts}
    for problem in infer_shapes(after).conflicts:
        if (problem.function, problem.node) not in known:
            raise GraphError(f"the graph cannot take that shape: {problem}")
    return after


def fix_inputs(graph: Graph, values: Mapping[str, Any], *, fold: bool = True) -> Graph:
    """Make constants of these inputs. With `fold`, also fold what follows from them, such as training branches."""
    build, moves, fixed = Builder(graph), {}, set()
    for name, value in values.items():
        ref = graph.feed_ref(name)
        node = graph.nodes[producer(ref)]
        try:
            tensor = Tensor.of(value, graph.dtype_of(ref))
        except GraphError as error:
            raise GraphError(f"cannot fix {name!r}: {error}") from None
        dims = graph.placeholder_dims(node) if node.op in PLACEHOLDER_OPS else None
        if not dims_compatible(dims, tensor.shape):
            raise GraphError(f"{name!r} has shape {format_dims(dims)}, but the value has {format_dims(tensor.shape)}")
        fixed.add(ref)
        if len(graph.output_dtypes(node) or ()) == 1:
            build.add(
                Node(node.name, "Const", (), node.control_inputs, node.device, {"dtype": tensor.dtype, "value": tensor})
            )
        else:
            moves[ref] = build.const(tensor, name=ref)
    inputs = {key: ref for key, ref in graph.inputs.items() if to_ref(ref) not in fixed}
    result = redirect(build.graph(inputs), moves, interface=True)
    return optimize(result, passes=_FOLDING_PASSES, exact=True) if fold else result
