"""Making a finished graph of a conversion: every output batched, and the old names back in place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import keeping_only, without_unused_functions
from graphdef.ir.attributes import function_refs
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.refs import Ref, make_ref, producer, split_ref, to_ref
from graphdef.ir.rewiring import renamed_node, renamed_ref
from graphdef.passes.batching.builder import BatchBuilder
from graphdef.passes.batching.engine import BatchConversion


def assemble(original: Graph, done: BatchConversion, batched: Sequence[Ref]) -> Graph:
    build = done.build
    checks = _check_sizes(build, batched)
    ports: dict[str, set[int]] = {}
    for name, port in map(split_ref, original.outputs.values()):
        ports.setdefault(name, set()).add(port)
    exits = {name: _exit(done, name, ports[name], checks) for name in ports if name not in batched}
    for name in ancestors(original.nodes, original.init):
        if name not in build.nodes:
            build.copy(original.nodes[name])
    names = _final_names(done, exits)
    called = [ref for node in build.nodes.values() for ref in function_refs(node.attrs)]

    def output(ref: str) -> str:
        name, port = split_ref(ref)
        new = exits.get(name, name)
        return ref if names.get(new, new) == name else make_ref(new, port)

    result = original.replace(
        node_list=[renamed_node(node, names) for node in build.nodes.values()],
        library=original.library.with_functions(build.functions.needed(called)),
        extras=None,
        declared_outputs=FrozenDict({key: output(ref) for key, ref in original.outputs.items()}),
        declared_init=tuple(renamed_ref(name, names) for name in original.init),
    )
    return without_unused_functions(keeping_only(result, ancestors(result.nodes, result.interface_nodes)))


def _check_sizes(build: BatchBuilder, batched: Sequence[Ref]) -> list[str]:
    """Broadcasting would let an input with one row pass beside one with many."""
    checks = []
    for ref in batched[1:]:
        build.begin(f"{ref}/check")
        size = build.item(build.op("Shape", ref), 0)
        message = build.const(f"the inputs {batched[0]!r} and {ref!r} must have the same number of rows:".encode())
        checks.append(build.op("Assert", build.op("Equal", build.size, size), [message, build.size, size]))
    return checks


def _exit(done: BatchConversion, name: str, ports: set[int], checks: Sequence[str]) -> str:
    """A new node that has the batched outputs of an old one, on the same ports."""
    build = done.build
    build.begin(name)
    if done.graph.output_dtypes(done.graph.nodes[name]) == ():
        return build.op("NoOp", control_inputs=[*done.waits_for([name]), *checks])
    results = {}
    for port in sorted(ports):
        x = done.operand(make_ref(name, port))
        if x.dtype in (DType.resource, DType.variant):
            raise GraphError(f"the output {make_ref(name, port)!r} cannot have a batch axis: its type is {x.dtype}")
        results[port] = build.batched(x)
    last = producer(results[min(ports)])
    is_own = last.startswith(f"{name}/") and last not in done.graph.nodes
    if is_own and not checks and all(ref == make_ref(last, port) for port, ref in results.items()):
        return last
    if ports == {0}:
        return build.op("Identity", results[0], control_inputs=checks)
    # A port that is no output still needs a tensor, so that the later ports keep their numbers.
    tensors = [results.get(port, build.size) for port in range(max(ports) + 1)]
    return build.op("IdentityN", tensors, control_inputs=checks)


def _final_names(done: BatchConversion, exits: Mapping[str, str]) -> dict[str, str]:
    """New names for nodes. An output gets its old name unless an input has that; so does any result that can."""
    build, names = done.build, {}
    inputs = {producer(to_ref(ref)) for ref in done.graph.inputs.values()}
    for name, new in exits.items():
        if name not in inputs:
            names[new] = name
            if name in build.nodes:
                build.begin(name)
                names[name] = build.unique_name("shared")
    for ref, x in done.results.items():
        is_free = ref in done.graph.nodes and ref not in build.nodes and ref not in exits
        if is_free and x.ref in build.nodes and x.ref not in names:
            names[x.ref] = ref
    return names
