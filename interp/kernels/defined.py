"""Users' ops that are defined by a graph of other ops."""

from graphdef.interp.binding import evaluate
from graphdef.interp.registry import kernel
from graphdef.ir.analysis.order import execution_order
from graphdef.ir.bodies import body_results, definitions
from graphdef.ir.dtypes import Array
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.ir.refs import make_ref


@kernel(traits.DEFINED)
def by_definition(*arguments: Array | list[Array], node: Node) -> list[Array]:
    body = definitions[node.op](node.attrs)
    inputs = [x for given in arguments for x in (given if isinstance(given, list) else [given])]
    values = dict(zip(body.inputs.values(), inputs, strict=True))
    for step in execution_order(body.nodes):
        if step.name not in values:
            outputs = evaluate(step, [values[ref] for ref in step.inputs])
            values.update((make_ref(step.name, port), output) for port, output in enumerate(outputs))
    return [values[ref] for ref in body_results(body)]
