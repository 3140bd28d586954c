"""Bringing a graph into the form from which it is exported: cut at its inputs, optimised, and without frames."""

import contextlib
from collections.abc import Iterable
from typing import Any

from graphdef.interp.interpreter import PlainInterpreter
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.ops.effects import Effect
from graphdef.ir.refs import producer, to_ref
from graphdef.ir.rewiring import redirect
from graphdef.passes.editing.placeholders import with_dims
from graphdef.passes.functionalizing.functionalizing import functionalize_control_flow
from graphdef.passes.functionalizing.regions import UnstructuredError
from graphdef.passes.optimizing.function_merging import merge_functions
from graphdef.passes.optimizing.optimizations import flatten_small_branches
from graphdef.passes.optimizing.pipeline import RUNNING_PASSES, optimize
from graphdef.passes.optimizing.preparing import free_to_inline
from graphdef.passes.optimizing.releasing import with_producer
from graphdef.passes.shapes import Fact, infer_shapes

# One function for several loops would get only the facts that hold for them all, and ONNX cannot select among lists.
_PASSES = tuple(each for each in RUNNING_PASSES if each not in (merge_functions, flatten_small_branches))
_HIGHEST_RANK_TRIED = 6


def constant_defaults(graph: Graph, names: Iterable[str]) -> dict[str, Array]:
    """The value of each of these inputs that need not be fed, unless that depends on another input or on state."""
    fed, defaults = set(map(producer, graph.inputs.values())), {}
    for name in names:
        node = graph.nodes.get(producer(ref := graph.inputs[name]))
        if node is None or node.op != "PlaceholderWithDefault":
            continue
        sources = [graph.nodes[each] for each in ancestors(graph.nodes, node.predecessors)]
        if not any(each.name in fed or graph.library.is_stateful(each) for each in sources):
            with contextlib.suppress(GraphError):
                defaults[name] = PlainInterpreter(graph.with_io(init=()), backend="reference").run({}, [ref])[ref]
    return defaults


def with_placeholders(graph: Graph) -> Graph:
    """A graph whose inputs are plain placeholders, with the shapes that it implies."""
    facts, names = infer_shapes(graph), NameUniquer(taken=graph.nodes)
    moves: dict[str, str] = {}
    placeholders = []
    for ref in dict.fromkeys(map(to_ref, graph.inputs.values())):
        node, fact = graph.nodes[producer(ref)], facts[ref]
        if fact.dtype is None:
            raise GraphError(f"the type of the input {ref!r} is unknown")
        name = node.name if node.op == "Placeholder" else moves.setdefault(ref, names.unique(ref))
        placeholders.append(Node(name, "Placeholder", attrs={"dtype": fact.dtype.base}))
        placeholders[-1] = with_dims(graph, placeholders[-1], fact.shape)
    cut = redirect(graph.replace(), moves, control_edges=True, interface=True).with_nodes(placeholders)
    return without_unused_functions(without_dead_nodes(cut))


def initial_state(graph: Graph) -> tuple[Graph, dict[str, Any]]:
    """Run `init`. Gives the graph without it, and the value of each variable and the entries of each table.

    Where nothing writes to a variable, its readers get a constant.
    """
    if not graph.init:
        return graph, {}
    needed = [graph.nodes[name] for name in sorted(ancestors(graph.nodes, graph.outputs.values()))]
    build, fetches = Builder(graph), {}
    for node in needed:
        if node.op in traits.VARIABLES:
            dtype = node.attrs.get("dtype")
            is_handle = node.op not in traits.REF_VARIABLES
            fetches[node.name] = [build.op("ReadVariableOp", node.name, dtype=dtype) if is_handle else node.name]
        elif "HashTable" in node.op and "Dense" not in node.op and "Anonymous" not in node.op:
            op = "LookupTableExportV2" if graph.dtype_of(node.name) is DType.resource else "LookupTableExport"
            entries = build.op(op, node.name, Tkeys=node.attrs.get("key_dtype"), Tvalues=node.attrs.get("value_dtype"))
            fetches[node.name] = list(build.outputs(entries))
    found = PlainInterpreter(build.graph(), backend="reference").run(
        {}, [ref for refs in fetches.values() for ref in refs]
    )
    state = {name: [found[ref] for ref in refs] for name, refs in fetches.items()}
    if not any(graph.library.effects(node) & Effect.WRITES for node in needed):
        build = Builder(graph)
        for node in needed:
            variable = graph.nodes.get(producer(node.inputs[0])) if node.op == "ReadVariableOp" else node
            if variable and variable.name in state and (variable is not node or node.op in traits.REF_VARIABLES):
                build.remove(node.name)
                name = build.const(state[variable.name][0], control_inputs=node.control_inputs)
                build.add(build.nodes[name].replace(name=node.name))
        graph = build.graph()
    return without_unused_functions(without_dead_nodes(graph.with_io(init=()))), state


def simplified(graph: Graph) -> tuple[Graph, str | None]:
    """The graph, and why it still has Switch or Merge nodes if it does."""
    if any(node.op.startswith("_Mkl") for node in graph.node_list):
        from graphdef.passes.onednn.renaming import restore_from_onednn

        graph = restore_from_onednn(graph)
    graph = optimize(with_implied_ranks(free_to_inline(with_producer(graph))), passes=_PASSES)
    try:
        functional = functionalize_control_flow(graph)
    except UnstructuredError as error:
        return graph, str(error)
    return graph if functional is graph else optimize(functional, passes=_PASSES), None


def with_implied_ranks(graph: Graph) -> Graph:
    """An input of unknown rank gets the only one, if there is one, with which no node is sure to fail."""
    for name in dict.fromkeys(graph.inputs.values()):
        node = graph.nodes[producer(name)]
        if graph.placeholder_dims(node) is not None:
            continue
        fitting: list[int] = []
        for rank in range(_HIGHEST_RANK_TRIED + 1):
            fact = Fact(graph.dtype_of(name), (None,) * rank)
            if len(fitting) < 2 and not infer_shapes(graph, inputs={name: fact}).conflicts:
                fitting.append(rank)
        if len(fitting) == 1 and fitting[0] < _HIGHEST_RANK_TRIED:
            graph = graph.with_nodes([with_dims(graph, node, (None,) * fitting[0])])
    return graph
