"""What `vectorize` tells of the nodes that it had to leave in a loop."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from attrs import frozen

from graphdef.ir.errors import GraphError


@frozen
class Fallback:
    """A node that runs once for each row. `function` is the function that holds it, if one does.

    With `includes_dependents`, the nodes that depend on it are in that loop too.
    """

    node: str
    op: str
    reason: str
    function: str | None = None
    includes_dependents: bool = False

    def __str__(self) -> str:
        place = "" if self.function is None else f" in function {self.function!r:.200}"
        extent = ", with all that depends on it" if self.includes_dependents else ""
        return f"node {self.node!r:.200} ({self.op:.200}){place} needs a loop over the rows{extent}: {self.reason}"


FallbackHandler: TypeAlias = Callable[[Fallback], object]


def report(fallbacks: Sequence[Fallback], handler: FallbackHandler | None, *, strict: bool) -> None:
    distinct = list(dict.fromkeys(fallbacks))
    if strict and distinct:
        others = f" ({len(distinct) - 1} more nodes need one)" if len(distinct) > 1 else ""
        raise GraphError(f"cannot vectorise strictly: {distinct[0]}{others}")
    if handler is not None:
        for fallback in distinct:
            handler(fallback)
