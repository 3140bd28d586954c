"""Saying what cannot be exported."""

from collections.abc import Mapping

from graphdef.ir.errors import GraphError


class ExportError(GraphError):
    """A graph that ONNX cannot express. `ops` maps each op at fault to a node that has it, and the reason."""

    def __init__(self, ops: Mapping[str, str]) -> None:
        super().__init__(ops)
        self.ops = dict(ops)

    def __str__(self) -> str:
        return "\n  ".join(["the graph cannot be exported to ONNX:", *self.ops.values()])


def require(condition: object, reason: str) -> None:
    """Refuse the node that is being converted, unless the condition holds."""
    if not condition:
        raise GraphError(reason)
