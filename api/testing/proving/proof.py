"""Proving two graphs equal, or finding an input on which they differ."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import attrs

from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra
from graphdef.ir.graph import Graph, require_graph
from graphdef.testing.comparing.comparison import compare_until, describe_feeds
from graphdef.testing.comparing.interface import with_interface_of
from graphdef.testing.proving.budget import Budget
from graphdef.testing.proving.equivalence import decide

_SAMPLES = 6
_SHARE_FOR_RUNS, _MOST_SECONDS_FOR_RUNS = 0.2, 30


@attrs.frozen(eq=False)
class Proof:
    """What `prove` found. Print it for the whole story.

    For "different", running the graphs on `feeds` shows it, unless their interfaces differ. For "unknown", `reason`
    says what stood in the way.
    """

    status: Literal["proved", "different", "unknown"]
    reason: str
    feeds: Mapping[str, Any] | None = attrs.field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return self.status == "proved"

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.reason


def prove(before: Graph, after: Graph, *, fetches: str | Iterable[str] | None = None, timeout: float = 10) -> Proof:
    """Prove that two graphs give the same bits on every input, or find an input on which they do not.

    One NaN counts as equal to another. The second graph may fail only where the first does, and must keep its checks.
    The search gives up after `timeout` seconds. It needs the extra `prove`.
    """
    for graph in before, after:
        require_graph(graph)
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise GraphError(f"the timeout must be a positive number of seconds, not {timeout!r:.80}")
    import_extra("z3", extra="prove", purpose="Proving graphs equal")
    budget = Budget(deadline=time.monotonic() + timeout)
    names = None if fetches is None else [fetches] if isinstance(fetches, str) else list(fetches)
    # A few runs find most differences sooner than the solver would.
    end = time.monotonic() + min(timeout * _SHARE_FOR_RUNS, _MOST_SECONDS_FOR_RUNS)
    tried = compare_until(end, before, after, {}, names, exact=True, backend="reference", samples=_SAMPLES, seed=0)
    if tried.status == "different":
        return Proof("different", tried.message, tried.feeds)
    names = list(before.outputs) if names is None else names
    if not names:
        return Proof("unknown", "There is no proof: the first graph has no outputs.")
    outcome = decide(before, with_interface_of(after, before), names, budget)
    if outcome.feeds is not None:
        lines = [f"The graphs differ: {outcome.doubt.removesuffix('.')}.", *describe_feeds(outcome.feeds)]
        return Proof("different", "\n".join(lines), outcome.feeds)
    if outcome.doubt:
        return Proof("unknown", f"There is no proof, and no difference was found: {outcome.doubt}.")
    return Proof("proved", "The graphs are proved to agree on every input.")
