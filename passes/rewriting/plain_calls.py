"""When a node that runs a function may give way to a call, which runs all of the function and needs every input."""

from graphdef.ir.analysis.lowering import count_strict_inputs, has_effect, is_lowered
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.bodies import CONTROL_RET, body_results
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS
from graphdef.passes.rewriting.rewriter import Rewriter


def runs_like_a_plain_call(build: Rewriter, body: Graph) -> bool:
    """Whether the matched node has the effects of a PartitionedCall of `body`, both lowered and as it is written."""
    node, cell = build.root, build._work.cell(build.root.name)
    if not build._work.lowering_may_show or (node.op in CALLS and not is_lowered(node)):
        return True
    run = ancestors(body.nodes, [*body_results(body), body.outputs.get(CONTROL_RET, "")])
    effects = {name for name in run if has_effect(body.nodes[name], body.library)}
    if not is_lowered(node):
        # TensorFlow lowers nothing in the functions of such a node, but would once they are moved.
        return not (effects and any(map(is_lowered, body.node_list)))
    if any(is_lowered(body.nodes[name]) for name in effects):
        return False
    lazy = build._scopes.lazy_inputs(cell)
    for argument, ref in zip(body.inputs.values(), node.inputs[count_strict_inputs(node) :], strict=False):
        if ref in lazy and (build._work.cell(ref).follows_effect or build._scopes.may_be_dead(lazy[ref])):
            effects.add(argument)
    # Whichever way the node is reached, every one of those must be needed.
    ends = body_results(body)[: None if cell.later_port_holds else 1]
    if cell.is_awaited:
        ends.append(body.outputs.get(CONTROL_RET, ""))
    strict = {each.name: _with_strict_inputs(each) for each in body.node_list}
    return not effects or all(effects <= ancestors(strict, [end]) for end in ends)


def _with_strict_inputs(node: Node) -> Node:
    return node.replace(inputs=node.inputs[: count_strict_inputs(node)]) if is_lowered(node) else node
