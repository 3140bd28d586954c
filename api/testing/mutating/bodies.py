"""Mutations inside the functions that an example calls."""

from graphdef.ir.attributes import function_refs
from graphdef.ir.bodies import body_results, function_body, make_function
from graphdef.ir.ops.traits import CASES, IFS
from graphdef.testing.generator.draft import require
from graphdef.testing.mutating.offspring import mutated
from graphdef.testing.mutating.specimens import Specimen
from graphdef.testing.mutating.table import mutation, weighted_mutations
from graphdef.testing.mutating.workbench import Workbench


@mutation(14)
def inside_a_function(bench: Workbench) -> None:
    """Any mutation of a body that leaves its arguments and the types of its results as they are."""
    graph = bench.source
    node, name = bench.pick((node, name) for node in bench.inner_nodes() for name in graph.library.callees(node))
    function, body = graph.functions[name], function_body(graph, name)
    arguments = node.inputs[node.op in IFS | CASES :]
    require(
        not function.is_polymorphic and len(arguments) == len(body.inputs) and len(body.outputs) == len(function.ret)
    )
    copies = [body.nodes[ref].replace(op="Identity") for ref in body_results(body)]
    hoisted = body.with_nodes(copies).with_io(outputs={copy.name: copy.name for copy in copies})
    parent = Specimen.of(hoisted, dict(zip(body.inputs, map(bench.known, arguments), strict=True)))
    child, _ = bench.pick(filter(None, [mutated(parent, weighted_mutations(settings=False), bench.choose)]))
    require(list(child.graph.outputs) == list(parent.graph.outputs))
    require(all(value is parent.feeds.get(ref) for ref, value in child.feeds.items()))
    require(all(child.graph.nodes[copy.name].attrs == copy.attrs for copy in copies))
    unread = [body.nodes[ref] for ref in body.inputs if ref not in child.graph.nodes]
    bench.set_functions(child.graph.library.function_list)
    bench.set_functions([make_function(name, child.graph.with_nodes(unread).with_io(body.inputs), like=function)])


@mutation(3)
def swapped_branches(bench: Workbench) -> None:
    node = bench.pick(node for node in bench.inner_nodes() if node.op in IFS | CASES)
    if node.op in IFS:
        bench.add(node.with_attrs(then_branch=node.attrs["else_branch"], else_branch=node.attrs["then_branch"]))
    else:
        bench.add(node.with_attrs(branches=tuple(bench.choose.shuffled(function_refs(node.attrs)))))
