"""Changing a graph's inputs: their shapes, or whether they are inputs at all."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from graphdef.ir.builder import Builder
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS, CASES, IFS, PLACEHOLDERS, WHILES
from graphdef.ir.refs import producer, to_ref
from graphdef.ir.rewiring import redirect
from graphdef.ir.shape import Dims, dims_compatible, format_dims
from graphdef.ir.state.read_only import with_constant_variables
from graphdef.ir.tensor import Tensor
from graphdef.passes.editing.arguments import require_editable, require_mapping
from graphdef.passes.editing.control_flow import is_branch_marker, with_whole_loops
from graphdef.passes.editing.cutting import descendants, without_orphans
from graphdef.passes.editing.placeholders import with_dims
from graphdef.passes.editing.resizing.following import with_following_sizes
from graphdef.passes.editing.untaken import without_untaken_branches
from graphdef.passes.optimizing.pipeline import optimize
from graphdef.passes.shapes import Shapes, infer_shapes
from graphdef.passes.shapes.facts import Fact

_FOLDING_PASSES = ("fold_constants", "fold_branches", "prune")
_WITH_SHAPE_HINTS = IFS | CASES | WHILES


def set_input_shapes(graph: Graph, shapes: Mapping[str, Iterable[int | None] | None]) -> Graph:
    """Give placeholders other shapes, with None for what is unknown.

    Sizes that are written into a Reshape, a resize, a crop or a transposed convolution follow. It is an error if it
    cannot be told how, or if a node then cannot run.
    """
    require_editable(graph)
    require_mapping(shapes, "shapes")
    return _resized(graph, infer_shapes(graph), {name: _to_dims(sizes) for name, sizes in shapes.items()})


def _to_dims(sizes: Iterable[int | None] | None) -> Dims | None:
    if sizes is None:
        return None
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise TypeError(f"a shape is a list of sizes, not {sizes!r:.80}")
    return tuple(map(_to_size, sizes))


def _to_size(size: object) -> int | None:
    if size is None:
        return None
    if not isinstance(size, Integral):
        raise TypeError(f"a size is an int or None, not {size!r:.80}")
    if int(size) < -1:
        raise GraphError(f"a size cannot be {size}")
    return None if int(size) == -1 else int(size)


def set_batch_size(graph: Graph, size: int | None) -> Graph:
    """Change the inputs' first size; None lets it vary. It is an error if a node then cannot run.

    The input of the highest rank tells the old batch size, and one with another first size stays as it is.
    Written sizes follow as in `set_input_shapes`.
    """
    require_editable(graph)
    size, facts = _to_size(size), infer_shapes(graph)
    shapes = {name: dims for name, ref in graph.inputs.items() if (dims := facts[ref].shape)}
    if not shapes:
        raise GraphError("no input has a known rank of 1 or more, so none has a batch size. Set its shape instead.")
    old = max(shapes.values(), key=len)[0]
    batched = {name: dims for name, dims in shapes.items() if dims[0] in (old, None)}
    return _resized(graph, facts, {name: (size, *dims[1:]) for name, dims in batched.items()})


def _resized(graph: Graph, facts: Shapes, shapes: Mapping[str, Dims | None]) -> Graph:
    # An unknown size conflicts with nothing, so only another known one shows what follows it and what is rigid.
    examples = {name: _example(facts[graph.feed_ref(name)].shape, dims) for name, dims in shapes.items()}
    inputs = {}
    for name, dims in examples.items():
        old = facts[ref := graph.feed_ref(name)]
        if dims is not None and old.sizes is not None and len(dims) == len(old.sizes):
            # A size that was unknown is not written anywhere.
            sizes = [size if isinstance(was, int) else was for size, was in zip(dims, old.sizes, strict=True)]
            inputs[ref] = Fact(old.dtype, sizes)
    plain = _with_shapes(graph, shapes)
    followed = with_following_sizes(plain, facts, inputs, is_final=examples == shapes)
    if examples != shapes:
        if followed is plain:  # Then another size of a later axis at worst fails, as a matrix product does.
            examples = {name: dims and (*(examples[name] or ())[:1], *dims[1:]) for name, dims in shapes.items()}
        _checked(facts, _with_shapes(followed, examples))
    return _checked(facts, followed)


def _example(old: Dims | None, new: Dims | None) -> Dims | None:
    """Twice a size divides by all that the size does."""
    if old is None or new is None or len(old) != len(new):
        return new
    return tuple(2 * was if size is None and was else size for was, size in zip(old, new, strict=True))


def _with_shapes(graph: Graph, shapes: Mapping[str, Dims | None]) -> Graph:
    changed = []
    for name, dims in shapes.items():
        node = graph.nodes[producer(graph.feed_ref(name))]
        if node.op not in PLACEHOLDERS:
            raise GraphError(f"{graph.describe(node)} is not a placeholder. Extract the part after it first.")
        changed.append(with_dims(graph, node, dims))
    graph = graph.with_nodes(changed)
    # TensorFlow trusts these hints, and they describe the old shapes.
    graph = graph.with_nodes(_without_hints(node) for node in graph.node_list)
    return graph.with_functions(map(_function_without_hints, graph.library.function_list))


def _without_hints(node: Node) -> Node:
    if node.op in _WITH_SHAPE_HINTS and node.attrs.get("output_shapes"):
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


def _checked(before: Shapes, after: Graph) -> Graph:
    known = {(problem.function, problem.node) for problem in before.conflicts}
    for problem in infer_shapes(after).conflicts:
        if (problem.function, problem.node) not in known:
            raise GraphError(f"the graph cannot take that shape: {problem}")
    return after


def fix_inputs(graph: Graph, values: Mapping[str, Any], *, fold: bool = True) -> Graph:
    """Make constants of these inputs. With `fold`, also fold what follows from them, such as training branches.

    A variable that `init` gives a constant, and that nothing else is left to write, then becomes that constant.
    """
    require_editable(graph)
    require_mapping(values, "values")
    tensors = {graph.feed_ref(name): _fixed_value(graph, name, value) for name, value in values.items()}
    build, moves = Builder(graph), {}
    for ref, tensor in tensors.items():
        node = graph.nodes[producer(ref)]
        if len(graph.output_dtypes(node) or ()) == 1:
            attrs = {"dtype": tensor.dtype, "value": tensor}
            build.add(Node(node.name, "Const", (), node.control_inputs, node.device, attrs))
        else:
            moves[ref] = build.const(tensor, name=ref)
    inputs = {key: ref for key, ref in graph.inputs.items() if to_ref(ref) not in tensors}
    fixed = without_orphans(graph, redirect(build.graph(inputs), moves, interface=True))
    fixed = with_whole_loops(graph, fixed)
    return _folded(fixed, [moves.get(ref, ref) for ref in tensors]) if fold else fixed


def _fixed_value(graph: Graph, name: str, value: Any) -> Tensor:
    ref = graph.feed_ref(name)
    node = graph.nodes[producer(ref)]
    try:
        tensor = Tensor.of(value, graph.dtype_of(ref))
    except GraphError as error:
        raise GraphError(f"cannot fix {name!r}: {error}") from None
    dims = graph.placeholder_dims(node) if node.op in PLACEHOLDERS else None
    if not dims_compatible(dims, tensor.shape):
        raise GraphError(f"{name!r} has shape {format_dims(dims)}, but the value has {format_dims(tensor.shape)}")
    return tensor


def _folded(graph: Graph, constants: list[str]) -> Graph:
    """Fold what follows from the new constants, and drop the inputs that only the untaken branches read."""
    outputs = {
        key: ref for key, ref in graph.outputs.items() if not is_branch_marker(graph, graph.nodes[producer(ref)])
    }
    # Initialisers and savers are no outputs, yet variables are of no use without them.
    unread = (node for node in graph.node_list if not graph.consumers[node.name])
    effects = {f"^{node.name}": node.name for node in unread if node.op == "NoOp" and node.name not in graph.init}
    passes = (*_FOLDING_PASSES, "inline_functions") if _reaches_a_function(graph, constants) else _FOLDING_PASSES
    folded = optimize(without_untaken_branches(graph.with_io(outputs=outputs | effects)), passes=passes, exact=True)
    settled = with_constant_variables(without_untaken_branches(folded))
    if settled is not folded:
        folded = optimize(settled, passes=passes, exact=True)
    return without_orphans(graph, folded).with_io(outputs=outputs)


def _reaches_a_function(graph: Graph, refs: list[str]) -> bool:
    """Whether a call or a branch reads what follows from these tensors. Only inlining folds what it does with them."""
    reached = (graph.nodes[name] for name in descendants(graph, refs) if name in graph.nodes)
    return any(node.op in CALLS | IFS | CASES or node.op in graph.functions for node in reached)
