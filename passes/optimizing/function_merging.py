"""Keeping one of several functions that differ only in name."""

from collections.abc import Hashable

import attrs

from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.passes.editing.function_renaming import Renamer
from graphdef.passes.optimizing.rewrites.calls import owns_state
from graphdef.passes.registry import register

# Callers become equal only once their callees are merged, so each round reaches one level further up.
_MOST_ROUNDS = 16


@register
def merge_functions(graph: Graph) -> Graph:
    """Keep one of each set of functions that differ only in their own names and those of their nodes and arguments."""
    for _ in range(_MOST_ROUNDS):
        renames = _duplicates(graph)
        if not renames:
            break
        rename, library = Renamer(renames), graph.library
        kept = tuple(rename.function(function) for function in library.function_list if function.name not in renames)
        graph = graph.replace(
            node_list=map(rename.node, graph.node_list), library=attrs.evolve(library, function_list=kept)
        )
    return graph


def _duplicates(graph: Graph) -> dict[str, str]:
    """For each function that repeats an earlier one, the name of that one."""
    library = graph.library
    if len(library.function_list) < 2 or len(library.functions) != len(library.function_list):
        return {}
    rows = (*library.gradients, *library.registered_gradients)
    in_tables = {name for row in rows for name in (row.target, row.gradient)}
    first: dict[Hashable, str] = {}
    renames = {}
    for name, function in library.functions.items():
        if name not in in_tables and not _owns_state(graph, function):
            renames[name] = first.setdefault(_structure(function), name)
    return {name: earlier for name, earlier in renames.items() if earlier != name}


def _owns_state(graph: Graph, function: Function) -> bool:
    """Whether it has a random stream or a resource to itself, or an op of which we cannot tell."""
    return any(graph.signature(node) is None or owns_state(graph, node) for node in function.node_list)


def _structure(function: Function) -> Hashable:
    signature = function.signature
    names = [*(arg.name for arg in signature.inputs), *(node.name for node in function.node_list)]
    numbers = {name: number for number, name in enumerate(names)}

    def numbered(ref: str) -> Hashable:
        head, _, rest = ref.partition(":")
        return numbers.get(head, head), rest

    nodes = tuple(
        (node.op, node.device, node.attrs, tuple(map(numbered, node.inputs)), tuple(map(numbered, node.control_inputs)))
        for node in function.node_list
    )
    types = tuple(tuple(attrs.evolve(arg, name="") for arg in args) for args in (signature.inputs, signature.outputs))
    results = tuple(numbered(function.ret.get(arg.name, "")) for arg in signature.outputs)
    effects = frozenset(map(numbered, function.control_ret.values()))
    return nodes, types, results, effects, signature.attrs, signature.is_stateful, function.attrs, function.arg_attrs
