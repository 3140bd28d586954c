"""Giving the second of two graphs the names that the first has for its inputs and outputs."""

from collections.abc import Mapping

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.names import NameUniquer
from graphdef.ir.refs import Ref, producer, split_ref, to_ref
from graphdef.ir.rewiring import with_node_names
from graphdef.testing.comparing.interface import with_interface_of


def with_names_of(graph: Graph, model: Graph, pairs: Mapping[str, str]) -> Graph:
    """`pairs` maps the name of an input or output of `model` to the name of its counterpart in `graph`."""
    inputs, outputs, counterparts = _counterparts(graph, model, pairs)
    if graph.declared_outputs is None:  # A file holds no interface, so its outputs are whatever the other one's are.
        others = {name: ref for name, ref in model.outputs.items() if producer(ref) in graph.nodes}
    else:
        others = {name: ref for name, ref in graph.outputs.items() if to_ref(ref) not in outputs.values()}
    renames = _renames(graph, counterparts)
    borrowed = with_interface_of(graph, model)
    unpaired = {name: ref for name, ref in borrowed.inputs.items() if to_ref(ref) not in inputs.values()}
    # An input that merely shares a name with a paired one is another input.
    inputs |= {
        renames.get(name, f"{name} of the second") if name in inputs else name: r for name, r in unpaired.items()
    }
    return with_node_names(graph.with_io(inputs, others | outputs, borrowed.init), renames)


def _counterparts(
    graph: Graph, model: Graph, pairs: Mapping[str, str]
) -> tuple[dict[str, Ref], dict[str, Ref], dict[Ref, Ref]]:
    """The tensors of `graph`, by the model's public names of inputs, by those of outputs, and by its tensors."""
    inputs: dict[str, Ref] = {}
    outputs: dict[str, Ref] = {}
    by_tensor = {}
    for name, other in pairs.items():
        fed, fetched = model.feed_ref(name), model.fetch_ref(name)
        input_names = [key for key, ref in model.inputs.items() if to_ref(ref) == fed]
        output_names = [key for key, ref in model.outputs.items() if to_ref(ref) == fetched]
        try:
            if input_names:
                if (counterpart := graph.feed_ref(other)) in inputs.values():
                    raise GraphError(f"{other!r} is paired with two inputs")
                inputs |= dict.fromkeys(input_names, counterpart)
                by_tensor[fed] = counterpart
            if output_names or not input_names:
                outputs |= dict.fromkeys(output_names or [name], graph.fetch_ref(other))
                by_tensor[fetched] = graph.fetch_ref(other)
        except GraphError as error:
            raise GraphError(f"in the second graph, {error}") from None
    return inputs, outputs, by_tensor


def _renames(graph: Graph, counterparts: Mapping[Ref, Ref]) -> dict[str, str]:
    """Nodes take their counterparts' names too, so that no step can take two namesakes for the same tensor."""
    renames: dict[str, str] = {}
    for ours, theirs in counterparts.items():
        (new, port), (old, other_port) = split_ref(ours), split_ref(theirs)
        if port == other_port and new not in renames.values():
            renames.setdefault(old, new)
    taken = set(map(producer, counterparts))
    names = NameUniquer(taken=[*graph.nodes, *taken])
    return renames | {name: names.unique(name) for name in sorted(taken) if name in graph.nodes and name not in renames}
