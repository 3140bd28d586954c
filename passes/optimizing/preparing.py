"""Running the passes that a backend asks for."""

from collections.abc import Iterable, Sequence

from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.attributes import Attrs
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.ops.effects import STATELESS, effect_of
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing import optimizations
from graphdef.passes.optimizing.caution import with_kept_roundings, with_open_shapes
from graphdef.passes.optimizing.function_merging import merge_functions
from graphdef.passes.optimizing.pipeline import RUNNING_PASSES, optimize
from graphdef.passes.optimizing.releasing import with_producer
from graphdef.passes.optimizing.rewrites.calls import KEEP_CALL_ATTRS
from graphdef.passes.optimizing.subsampling import subsample_early
from graphdef.passes.registry import Pass

# These give the nodes of a function other names, or another function.
_MOVING_PASSES = (
    optimizations.inline_functions,
    optimizations.fold_branches,
    optimizations.flatten_small_branches,
    merge_functions,
)


def prepare_to_run(graph: Graph, feeds: Sequence[Ref], fetches: Sequence[Ref], passes: Iterable[str | Pass]) -> Graph:
    """A graph for these feeds and fetches alone, whose variables, tables and random streams are those of `graph`."""
    chosen = [each for item in passes for each in (RUNNING_PASSES if item == "default" else (item,))]
    if any(_owns_state(graph, node) for function in graph.functions.values() for node in function.node_list):
        moving = (*_MOVING_PASSES, *[each.__name__ for each in _MOVING_PASSES])
        chosen = [each for each in chosen if each not in moving]
    elif graph.functions:
        graph = free_to_inline(graph)
    if RUNNING_PASSES[0] in chosen and any(node.op.startswith("_Mkl") for node in graph.node_list):
        from graphdef.passes import restore_from_onednn

        graph = restore_from_onednn(graph)  # The rules and the backends know the plain ops.
    narrowed = graph.with_io({ref: ref for ref in feeds}, {ref: ref for ref in fetches}, init=())
    narrowed = with_producer(without_dead_nodes(narrowed)) if RUNNING_PASSES[0] in chosen else narrowed
    optimized = optimize(with_open_shapes(with_kept_roundings(narrowed)), passes=chosen)
    return subsample_early(optimized) if RUNNING_PASSES[0] in chosen else optimized


def free_to_inline(graph: Graph) -> Graph:
    """Without the marks that keep a call for TensorFlow's sake. In its caller, a body's weights are constants."""

    def unmarked(values: Attrs) -> Attrs:
        return FrozenDict({key: value for key, value in values.items() if key not in KEEP_CALL_ATTRS})

    def is_marked(holder: Node | Function) -> bool:
        return any(key in holder.attrs for key in KEEP_CALL_ATTRS)

    def freed(nodes: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(node.replace(attrs=unmarked(node.attrs)) if is_marked(node) else node for node in nodes)

    marked = [each for each in graph.functions.values() if is_marked(each) or any(map(is_marked, each.node_list))]
    functions = [each.replace(attrs=unmarked(each.attrs), node_list=freed(each.node_list)) for each in marked]
    return graph.with_nodes(freed(filter(is_marked, graph.node_list))).with_functions(functions)


def _owns_state(graph: Graph, node: Node) -> bool:
    """Whether an Interpreter may keep something under the node's name, rather than behind a handle that it reads."""
    signature = op_signature(node.op)
    if signature is None:
        return node.op not in graph.functions
    if not signature.is_stateful or effect_of(node.op) in STATELESS or node.attrs.get("shared_name"):
        return False
    return not signature.inputs or signature.inputs[0].type.name != "resource"
