"""Plans: what the engine is to do. Those of several passes can be joined, and carried out in the same sweeps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from attrs import frozen

from graphdef.passes.rewriting.rules import Rule, RuleIndex


@frozen(eq=False)
class RewritePlan:
    """Each rule comes with the name of its pass. Each other field is the name of the pass that wants it, or empty."""

    rules: tuple[tuple[Rule, str], ...] = ()
    duplicates: str = ""  # Merge nodes that compute the same.
    controls: str = ""  # Drop control edges that say nothing.
    branches: str = ""  # Resolve Switch and Merge on constants.
    output_names: str = ""  # Let a node take the name of the output Identity after it.
    dead_nodes: str = ""
    unused_functions: str = ""
    minds_release: bool = False  # Leave out a rewrite that needs a newer TensorFlow than the graph does.

    @cached_property
    def index(self) -> RuleIndex:
        return RuleIndex(self.rules)

    @classmethod
    def joined(cls, plans: Sequence[RewritePlan], *, exact: bool) -> RewritePlan:
        rules = {rule: name for plan in plans for rule, name in plan.rules if rule.exact or not exact}
        jobs = ("duplicates", "controls", "branches", "output_names", "dead_nodes", "unused_functions")
        wanted = {job: next(filter(None, (getattr(plan, job) for plan in plans)), "") for job in jobs}
        return cls(tuple(rules.items()), **wanted, minds_release=any(plan.minds_release for plan in plans))
