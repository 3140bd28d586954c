"""Giving the chosen part of a model the values of the state that it uses."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import attrs

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.refs import producer
from graphdef.ir.rewiring import with_node_names
from graphdef.ir.state.read_only import freeze_assigned
from graphdef.ir.state.resources import Resource, every_node, resource_of
from graphdef.parser.models.assets import with_assets_read
from graphdef.parser.models.checkpoint import Checkpoint
from graphdef.parser.models.handles import with_dense_tables_inserted
from graphdef.parser.models.initializers import Initializers, InitStep, resources_in, with_init_node
from graphdef.parser.models.restoring import with_restored_tensors


@attrs.frozen
class Sources:
    """Where state comes from. Of `whole`, the restore ops run first, then its own init ops, then each named one."""

    whole: Graph
    restore_ops: Sequence[str]
    init_ops: Sequence[str]
    named_ops: Sequence[str]
    checkpoint: Callable[[], Checkpoint]
    folder: str
    vocabulary_folders: Sequence[str]


def pruned(graph: Graph, roots: Iterable[str]) -> Graph:
    kept = without_dead_nodes(graph.replace(declared_init=(*graph.init, *roots)))
    return kept.replace(declared_init=graph.init)


def stand_alone(graph: Graph, roots: Sequence[str], sources: Sources) -> Graph:
    """The graph with the initialisers of the state that it uses, and constants for the variables that it only reads."""
    graph = pruned(graph, roots)
    copies = Initializers(sources.whole, taken=graph.nodes)
    stages = _needed_stages(graph, copies, sources)
    steps = [step for stage in stages for step in stage]
    needed = [*roots, *(step.name for step in steps)]
    graph = pruned(graph.with_nodes(copies.nodes.values()), needed)
    graph = with_dense_tables_inserted(with_restored_tensors(graph, sources.checkpoint))
    graph = pruned(with_assets_read(graph, sources.folder, sources.vocabulary_folders), needed)

    writes = Counter(resource for step in steps for resource in step.targets)
    only = [graph.nodes[step.name] for step in steps if all(writes[resource] == 1 for resource in step.targets)]
    graph, frozen = freeze_assigned(without_unused_functions(graph), only)
    stages = [[step for step in stage if not (step.targets and step.targets <= frozen)] for stage in stages]
    graph = pruned(with_init_node(graph, stages, NameUniquer(taken=graph.nodes)), roots)
    asked = {copies.copy_names.get(name, name): name for name in sources.named_ops if name not in graph.nodes}
    return without_unused_functions(with_node_names(graph, asked)).replace(extras=None)


def _needed_stages(graph: Graph, copies: Initializers, sources: Sources) -> list[list[InitStep]]:
    """Every step of a node that was named, and those of the model's own that affect state which is used."""
    in_named = ancestors(sources.whole.nodes, sources.named_ops)
    own = [copies.add(sources.restore_ops), copies.add(n for n in sources.init_ops if producer(n) not in in_named)]
    named = []
    for name in sources.named_ops:
        steps, root = copies.add([name]), copies.copy_names.get(name, name)
        named.append(steps if any(step.name == root for step in steps) else [*steps, InitStep(root, frozenset())])
    used = _resources_of(graph) | resources_in(copies.nodes, [step.name for stage in named for step in stage])
    needed = set(copies.needed_steps([*own[0], *own[1]], used))
    return [*([step for step in stage if step in needed] for stage in own), *named]


def _resources_of(graph: Graph) -> set[Resource]:
    """A function may make its own handle of a table or a variable."""
    return set(filter(None, map(resource_of, every_node(without_unused_functions(graph)))))
