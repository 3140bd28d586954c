"""What an op and its attributes say about a node. Many nodes share one answer, so it is worked out once."""

from graphdef.ir.analysis.lowering import count_strict_inputs, has_effect, may_be_lowered
from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.library import Library
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import PLACEHOLDERS
from graphdef.ir.tensor import Tensor

# Attributes that say something about a node, and nothing about what it computes.
NOTES = frozenset({"_class", "_output_shapes"})

# The first runs even where its inputs are dead. The second runs a function that it does not name.
_OPAQUE = frozenset({"ControlTrigger", "SymbolicGradient"})


class NodeKind:
    """`inputs` and `outputs` are None for an unknown op and for attributes that the op does not take.

    `attrs` has the defaults filled in. Two kinds compute the same function if they have the same `meaning`.
    `strict_inputs` counts the leading inputs that every result and effect waits for. It is None where all are so, as
    they are unless TensorFlow may take the node apart.
    """

    __slots__ = (
        "attrs",
        "gives_refs",
        "has_effect",
        "inputs",
        "is_placeholder",
        "is_stateful",
        "meaning",
        "outputs",
        "strict_inputs",
    )

    def __init__(self, node: Node, library: Library) -> None:
        signature = library.signature(node.op)
        self.attrs: Attrs = node.attrs if signature is None else signature.with_defaults(node.attrs)
        self.inputs: tuple[DType, ...] | None = None
        self.outputs: tuple[DType, ...] | None = None
        if signature is not None and not signature.objections(self.attrs):
            try:
                self.inputs, self.outputs = signature.input_dtypes(self.attrs), signature.output_dtypes(self.attrs)
            except GraphError:
                self.inputs = self.outputs = None
        self.gives_refs = signature is not None and any(arg.is_ref for arg in signature.outputs)
        self.is_placeholder = node.op in PLACEHOLDERS
        self.is_stateful = self.outputs is None or node.op in _OPAQUE or library.is_stateful(node)
        self.has_effect = self.is_stateful and has_effect(node, library)
        self.strict_inputs: int | None = None
        self.meaning = 0


class Kinds:
    def __init__(self, library: Library, lowering_may_show: bool) -> None:
        self._library, self._lowering_may_show = library, lowering_may_show
        self._known: dict[tuple[str, Attrs], NodeKind] = {}
        self._constants: dict[DType, NodeKind] = {}
        self._meanings: dict[tuple[str, Attrs], int] = {}

    def of(self, node: Node) -> NodeKind:
        if node.op == "Const":
            return self._of_constant(node)
        key = (node.op, node.attrs)
        kind = self._known.get(key)
        if kind is None:
            kind = self._known[key] = NodeKind(node, self._library)
            if self._lowering_may_show and may_be_lowered(node, self._library):
                kind.strict_inputs = count_strict_inputs(node)
            telling = kind.attrs
            if not NOTES.isdisjoint(telling):
                telling = FrozenDict({name: value for name, value in telling.items() if name not in NOTES})
            kind.meaning = self._meanings.setdefault((node.op, telling), len(self._meanings))
        return kind

    def _of_constant(self, node: Node) -> NodeKind:
        """Constants of one type share a kind, which spares hashing their values."""
        value = node.attrs.get("value")
        if type(value) is not Tensor or value.dtype is not node.attrs.get("dtype"):
            return NodeKind(node.replace(attrs={}), self._library)
        if value.dtype not in self._constants:
            self._constants[value.dtype] = NodeKind(node, self._library)
        return self._constants[value.dtype]
