"""Writing nodes as TensorFlow 1.15 knows them."""

import attrs

from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import FUSED_BATCH_NORMS
from graphdef.passes.editing.channels.converting import convert_to_nhwc
from graphdef.passes.editing.tidying import map_nodes
from graphdef.passes.onednn.renaming import restore_from_onednn
from graphdef.passes.optimizing.optimizations import inline_functions
from graphdef.passes.optimizing.releasing import with_producer
from graphdef.targets.tensorflow1.old_ops import OLD_OPS, VERSION

# These differ in nothing that a result shows. A function's body names their outputs alike.
_FORERUNNERS = {
    "CheckNumericsV2": "CheckNumerics",
    "StatelessCase": "Case",
    "DebugIdentityV2": "Identity",
    "DisableCopyOnRead": "NoOp",
}
# Attributes that change no result.
_REMARKS = ("grad_a", "grad_b", "grad_x", "grad_y", "debug_name", "allowed_devices", "metadata", "validate_shape")


def prepare(graph: Graph) -> Graph:
    """Inside a function, the rules would not know the shapes of its arguments."""
    graph = graph.replace(library=attrs.evolve(graph.library, registered_gradients=()))
    return convert_to_nhwc(restore_from_onednn(inline_functions(graph)))


def finish(graph: Graph) -> Graph:
    graph = map_nodes(graph, _written)
    if graph.versions is not None and graph.versions.producer > VERSION:
        graph = with_producer(graph, VERSION)  # So that `optimize` adds nothing newer.
    return graph.with_functions(map(_without_newer_fields, graph.functions.values())).replace(extras=None)


def _without_newer_fields(function: Function) -> Function:
    """Text that has one does not parse."""
    old = function.signature
    inputs, outputs = (tuple(attrs.evolve(arg, extras=None) for arg in args) for args in (old.inputs, old.outputs))
    return function.replace(signature=attrs.evolve(old, inputs=inputs, outputs=outputs, extras=None), extras=None)


def _written(node: Node) -> Node:
    signature, op = op_signature(node.op), _FORERUNNERS.get(node.op, node.op)
    if signature is None or op not in OLD_OPS:
        return node.replace(extras=None)
    old, values = OLD_OPS[op], signature.with_defaults(node.attrs)
    changed = signature.without_defaults(node.attrs) if op == node.op else {}
    idle = (*_REMARKS, "exponential_avg_factor") if op in FUSED_BATCH_NORMS and not values["is_training"] else _REMARKS
    given = {name for name in node.attrs if name in old.choices or name.startswith("_")}
    wanted = {*old.required, *given, *(name for name in changed if name not in idle)}
    kept = {name: value for name, value in values.items() if name in wanted}
    if op == "NoOp":
        node = node.replace(
            inputs=(), control_inputs=(*node.control_inputs, *(ref.partition(":")[0] for ref in node.inputs))
        )
    return node.replace(op=op, attrs=FrozenDict(kept), extras=None)
