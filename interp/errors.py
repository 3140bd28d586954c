"""The errors of planning and running."""

from collections.abc import Iterable

from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node

_SHOWN_CALLS = 6
_SHOWN_OPS = 100


class RunError(GraphError):
    """A node that failed. `calls` describes the nodes whose calls led to it, innermost first."""

    def __init__(self, message: str, node: Node | None = None) -> None:
        super().__init__(message)
        self.node = node
        self.calls: list[str] = []

    def __str__(self) -> str:
        lines = [f"  called from {call}" for call in self.calls]
        if len(lines) > _SHOWN_CALLS:
            half = _SHOWN_CALLS // 2
            lines[half:-half] = [f"  ... {len(lines) - 2 * half:,} more calls"]
        return "\n".join([self.args[0], *lines])


class CheckFailedError(RunError):
    """An Assert or a CheckNumerics fired."""


class RunLimitError(RunError):
    """A loop passed `max_iterations`, calls passed `max_call_depth`, or the run passed one of the `limits`."""


class MissingKernelError(GraphError):
    """Ops that nothing can run. `ops` holds them all, sorted."""

    def __init__(self, ops: Iterable[str], example: str = "") -> None:
        self.ops = tuple(sorted(ops))
        self.example = example
        super().__init__(self.ops, example)

    def __str__(self) -> str:
        shown = ", ".join(repr(op)[1:-1][:80] for op in self.ops[:_SHOWN_OPS])
        more = f" and {len(self.ops) - _SHOWN_OPS} more" if len(self.ops) > _SHOWN_OPS else ""
        where = f" (first needed by {self.example})" if self.example else ""
        return (
            f"there is no kernel for {shown}{more}{where}. "
            "Choose outputs that do not need those nodes, feed their results, "
            "or add kernels with graphdef.interp.register_kernel."
        )
