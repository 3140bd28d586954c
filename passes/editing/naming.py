"""Renaming nodes and scopes."""

from collections import Counter
from collections.abc import Callable, Mapping

from graphdef.ir.analysis.frames import frame_of
from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import INIT_NODE, Graph, hint_if_in_function
from graphdef.ir.names import NameUniquer
from graphdef.ir.refs import split_ref
from graphdef.ir.rewiring import with_node_names
from graphdef.passes.editing.arguments import require_editable, require_mapping


def rename_nodes(graph: Graph, names: Mapping[str, str] | Callable[[str], str]) -> Graph:
    """Rename nodes, by a mapping or a function. Edges, colocations and the interface follow.

    A function also gets the name of each loop frame, and does not get "graphdef/init".
    """
    require_editable(graph)
    if callable(names):
        renamed = rename_nodes(graph, {old: names(old) for old in graph.nodes if old != INIT_NODE})
        return _with_frame_names(renamed, names)
    require_mapping(names, "names")
    renames = {old: new for old, new in names.items() if old != new}
    if INIT_NODE in renames and INIT_NODE in graph.init:
        raise GraphError(f"{INIT_NODE!r} cannot be renamed: only that name makes it run first in a saved file")
    _check_names(graph, renames)
    return with_public_names(graph, renames)


def _check_names(graph: Graph, renames: Mapping[str, str]) -> None:
    for old, new in renames.items():
        if old not in graph.nodes:
            raise GraphError(f"no node is named {old!r}.{_hint(graph, old)}")
        if not isinstance(new, str) or NameUniquer().unique(new) != new:
            raise GraphError(f"node {old!r} cannot be named {new!r}: TensorFlow does not allow that name")
    for new, count in Counter(renames.get(old, old) for old in graph.nodes).items():
        if count > 1:
            clashing = [old for old in graph.nodes if renames.get(old, old) == new]
            raise GraphError(f"nodes {listed(clashing)} would all be named {new!r}")


def _hint(graph: Graph, name: str) -> str:
    return hint_if_in_function(graph, lambda node: node.name == name) or did_you_mean(str(name), graph.nodes)


def with_public_names(graph: Graph, renames: Mapping[str, str]) -> Graph:
    """Rename nodes unchecked, and with them the public names that are just theirs."""
    if not renames:
        return graph
    renamed = with_node_names(graph, renames)
    # A public name that lost its prefix would leave its signature.
    prefixes = {endpoint.prefix for endpoint in graph.serving.endpoints} if graph.serving else ()
    public = {old: new for old, new in renames.items() if all(old.startswith(p) == new.startswith(p) for p in prefixes)}
    return renamed.replace(
        declared_inputs=_public_names(graph.inputs, renamed.inputs, public),
        declared_outputs=_public_names(graph.outputs, renamed.outputs, public),
    )


def _public_names(old: Mapping[str, str], new: Mapping[str, str], renames: Mapping[str, str]) -> FrozenDict[str, str]:
    """A public name that is just the name of its tensor changes with it."""
    interface = {}
    for key, ref in new.items():
        node = split_ref(key)[0]
        is_own = split_ref(key) == split_ref(old[key]) and node in renames
        interface[renames[node] + key[len(node) :] if is_own else key] = ref
    if len(interface) != len(new):
        raise GraphError("two of the graph's public names would be the same")
    return FrozenDict(interface)


def rename_scope(graph: Graph, old: str, new: str) -> Graph:
    """Move a scope's nodes and loop frames to another. "" is the root, so it adds or removes a prefix."""
    require_editable(graph)
    old_prefix, new_prefix = _prefix(old), _prefix(new)

    def rename(name: str) -> str:
        if name.startswith(old_prefix):
            return new_prefix + name.removeprefix(old_prefix)
        is_the_scope_itself = f"{name}/" == old_prefix
        return new.rstrip("/") if is_the_scope_itself and new_prefix else name

    if old_prefix and not any(f"{name}/".startswith(old_prefix) for name in graph.nodes):
        scopes = {name.rpartition("/")[0] for name in graph.nodes}
        raise GraphError(f"no node is in the scope {old!r}.{did_you_mean(old, scopes)}")
    return rename_nodes(graph, rename)


def _prefix(scope: str) -> str:
    scope = scope.rstrip("/")
    return f"{scope}/" if scope else ""


def _with_frame_names(graph: Graph, rename: Callable[[str], str]) -> Graph:
    frames = {old: rename(old) for old in set(map(frame_of, graph.node_list)) if old is not None}
    if len(set(frames.values())) != len(frames):
        raise GraphError("two loops would have the same frame name")
    changed = {old: new for old, new in frames.items() if old != new}
    return graph.with_nodes(
        node.with_attrs(frame_name=changed[frame]) for node in graph.node_list if (frame := frame_of(node)) in changed
    )
