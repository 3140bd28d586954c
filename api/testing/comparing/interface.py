"""Whether two graphs can be fed and fetched alike."""

from collections.abc import Collection, Iterator, Sequence

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.errors import GraphError, listed
from graphdef.ir.graph import Graph
from graphdef.ir.refs import producer, to_ref
from graphdef.ir.shape import dims_compatible, format_dims
from graphdef.testing.comparing.sides import can_feed


def with_interface_of(graph: Graph, model: Graph) -> Graph:
    """A file holds no interface, so a graph that declares none borrows what it can of the other one's."""

    def has(name: str) -> bool:
        return producer(name) in graph.nodes and can_feed(graph, name)

    inputs = outputs = init = None
    if graph.declared_outputs is None and all(map(has, model.outputs.values())):
        outputs = model.outputs
    if graph.declared_inputs is None and model.declared_inputs is not None:
        borrowed = {name: ref for name, ref in model.inputs.items() if has(ref)}
        taken = set(map(to_ref, borrowed.values()))
        inputs = {name: ref for name, ref in graph.inputs.items() if ref not in taken} | borrowed
    if graph.declared_init is None and not graph.init and model.init:
        init = [name for name in model.init if name in graph.nodes]
    return graph if (inputs, outputs, init) == (None, None, None) else graph.with_io(inputs, outputs, init)


def needed_inputs(graph: Graph, fetches: Sequence[str], pinned: Collection[str]) -> list[str]:
    """The inputs that the fetches depend on, and that `pinned` neither feeds nor cuts off."""
    given = {graph.feed_ref(name) for name in pinned if can_feed(graph, name)}
    fed = given | set(map(to_ref, graph.inputs.values()))
    roots = [graph.fetch_ref(name) for name in fetches]
    nodes = ancestors(graph.nodes, [ref for ref in roots if ref not in fed], fed)
    read = {*roots, *(ref for name in nodes for ref in graph.nodes[name].inputs), *nodes}
    first: dict[str, str] = {}
    for name, ref in graph.inputs.items():
        first.setdefault(to_ref(ref), name)  # A signature may list one tensor under several keys.
    return [name for ref, name in first.items() if ref in read and ref not in given]


def interface_difference(
    before: Graph, after: Graph, fetches: Sequence[str] | None, pinned: Collection[str] = ()
) -> str | None:
    """The first thing that a caller of `before` could not do with `after`."""
    try:
        return next(_differences(before, after, fetches, pinned), None)
    except GraphError as error:
        return f"in the second graph, {error}"


def _differences(before: Graph, after: Graph, fetches: Sequence[str] | None, pinned: Collection[str]) -> Iterator[str]:
    if fetches is None and after.declared_outputs is not None and before.outputs.keys() != after.outputs.keys():
        old, new = ({graph.fetch_ref(name): name for name in graph.outputs} for graph in (before, after))
        if lost := [name for ref, name in old.items() if name not in after.outputs and ref not in new]:
            yield f"the second graph lacks the output {listed(lost)}"
        if gained := [name for ref, name in new.items() if name not in before.outputs and ref not in old]:
            yield f"only the second graph has the output {listed(gained)}"
    names = list(before.outputs) if fetches is None else fetches
    for name in names:
        old_type, new_type = before.dtype_of(before.fetch_ref(name)), after.dtype_of(after.fetch_ref(name))
        if old_type != new_type and None not in (old_type, new_type):
            yield f"output {name!r} was {old_type} and is {new_type}"
    for name in before.inputs if fetches is None else needed_inputs(before, names, pinned):
        if not _is_pinned(before, name, pinned):
            yield from _input_differences(before, after, name)
    known = {after.feed_ref(name) for name in before.inputs if can_feed(after, name)}
    for name in needed_inputs(after, names, pinned):
        if after.feed_ref(name) not in known and after.nodes[producer(after.feed_ref(name))].op == "Placeholder":
            yield f"only the second graph needs the input {name!r}. Feed it to pin its value"


def _is_pinned(graph: Graph, name: str, pinned: Collection[str]) -> bool:
    return any(can_feed(graph, other) and graph.feed_ref(other) == graph.feed_ref(name) for other in pinned)


def _input_differences(before: Graph, after: Graph, name: str) -> Iterator[str]:
    if not can_feed(after, name):
        yield f"the second graph lacks the input {name!r}. Feed it to pin its value"
        return
    old_ref, new_ref = before.feed_ref(name), after.feed_ref(name)
    if before.dtype_of(old_ref) != after.dtype_of(new_ref):
        yield f"input {name!r} was {before.dtype_of(old_ref)} and is {after.dtype_of(new_ref)}"
    old, new = (
        graph.placeholder_dims(graph.nodes[producer(ref)]) for graph, ref in ((before, old_ref), (after, new_ref))
    )
    if not dims_compatible(old, new):
        yield f"input {name!r} had the shape {format_dims(old)} and has {format_dims(new)}"
