"""The variables of a graph that nothing writes once it has started."""

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import keeping_only, without_unused_functions
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, listed
from graphdef.ir.graph import INIT_NODE, Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ASSIGNMENTS, VARIABLES
from graphdef.ir.refs import to_ref
from graphdef.ir.shape import Shape, dims_compatible
from graphdef.ir.state.freezing import freeze
from graphdef.ir.state.resources import Resource, constant_behind, resource_of, source_node
from graphdef.ir.tensor import Tensor


def constant_assignment(graph: Graph, assign: Node) -> tuple[Node, Tensor] | None:
    """The variable and the value, if the node gives a variable a constant."""
    if assign.op not in ASSIGNMENTS or len(assign.inputs) != 2:
        return None
    variable, value = source_node(graph.nodes, assign.inputs[0]), constant_behind(graph.nodes, assign.inputs[1])
    if variable is None or variable.op not in VARIABLES or value is None or value.dtype is DType.variant:
        return None
    return variable, value


def freeze_assigned(graph: Graph, assigns: list[Node]) -> tuple[Graph, set[Resource]]:
    """Make a constant of each variable to which just one of these nodes gives one, and which is otherwise only read.

    Such a node becomes an Identity of its value. The second result has those variables.
    """
    found: dict[Resource, list[tuple[Node, Tensor]]] = {}
    for assign in assigns:
        if (assigned := constant_assignment(graph, assign)) and (resource := resource_of(assigned[0])):
            _check_fits(graph, *assigned)
            found.setdefault(resource, []).append((assign, assigned[1]))
    only = {resource: pairs[0] for resource, pairs in found.items() if len(pairs) == 1}
    stand_ins = (n.replace(op="Identity", inputs=n.inputs[1:], attrs={"T": value.dtype}) for n, value in only.values())
    after, frozen = freeze(graph.with_nodes(stand_ins), {resource: value for resource, (_, value) in only.items()})
    if not frozen:
        return graph, frozen
    return after.with_nodes(node for resource, (node, _) in only.items() if resource not in frozen), frozen


def _check_fits(graph: Graph, variable: Node, value: Tensor) -> None:
    shape = variable.attrs.get("shape")
    # An old variable spells an unknown shape like a scalar's.
    if isinstance(shape, Shape) and shape.dims and not dims_compatible(shape.dims, value.shape):
        raise GraphError(f"{graph.describe(variable)} has shape {shape}, but its saved value has {list(value.shape)}")


def with_constant_variables(graph: Graph) -> Graph:
    """Make constants of the variables that `init` gives a constant and that nothing else writes."""
    gatherers, steps, pending = dict[str, Node](), dict[str, Node](), list(graph.init)
    for name in pending:
        node = graph.nodes.get(name)
        if node is not None and node.op != "NoOp":
            steps[name] = node
        elif node is not None and name not in gatherers:
            gatherers[name] = node
            pending += node.control_inputs
    served = ancestors(graph.nodes, graph.outputs.values())
    after, frozen = freeze_assigned(graph, [node for name, node in steps.items() if name not in served])
    if not frozen:
        return graph
    done = {name for name, node in steps.items() if after.nodes[name].op != node.op and node.op in ASSIGNMENTS}
    after = after.with_nodes(
        node.replace(control_inputs=[name for name in node.control_inputs if name not in done])
        for node in gatherers.values()
    )
    is_idle = done == steps.keys()
    init = [name for name in graph.init if name not in done and not (is_idle and name == INIT_NODE)]
    others = graph.nodes.keys() - ancestors(graph.nodes, graph.init)
    after = after.with_io(init=init)
    return without_unused_functions(keeping_only(after, ancestors(after.nodes, [*others, *after.interface_nodes])))


def require_values(graph: Graph, advice: str, *, even_if_written: bool = False) -> None:
    """Refuse a graph whose outputs read a variable that nothing gives a value."""
    fed = set(map(to_ref, graph.inputs.values()))
    started = {resource_of(graph.nodes[name]) for name in ancestors(graph.nodes, graph.init)}
    served = ancestors(graph.nodes, set(map(to_ref, graph.outputs.values())) - fed, fed)
    variables = {resource_of(n): n for n in graph.node_list if n.op in VARIABLES and n.name in served}
    unset = {resource: node for resource, node in variables.items() if resource and resource not in started}
    if unset and not even_if_written:
        # Only what is never written can be frozen, whatever its value.
        samples = {resource: Tensor(node.attrs.get("dtype", DType.invalid)) for resource, node in unset.items()}
        never_written = freeze(keeping_only(graph, served), samples)[1]
        unset = {resource: node for resource, node in unset.items() if resource in never_written}
    if unset:
        names = listed([node.name for node in unset.values()])
        raise GraphError(f"the outputs read variables that get no value: {names}. {advice}")
