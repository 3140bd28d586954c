"""Rules in the place of a pass."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Iterable
from itertools import groupby
from typing import Any, TypeAlias

import attrs

from graphdef.ir.graph import Graph
from graphdef.passes.registry import Pass, find_pass
from graphdef.passes.rewriting import Rule, rewrite

Passes: TypeAlias = Pass | Rule | str | Iterable[Pass | Rule | str]


@attrs.frozen
class RulePass:
    rules: tuple[Rule, ...]

    def __call__(self, graph: Graph) -> Graph:
        return rewrite(graph, self.rules)

    def __str__(self) -> str:
        return ", ".join(rule.name for rule in self.rules)

    def addresses(self) -> list[str] | None:
        """Where another process finds each rule, as "module:name", if it can."""
        places = [(getattr(rule.function, "__module__", ""), rule.name) for rule in self.rules]
        found = (getattr(sys.modules.get(module), name, None) for module, name in places)
        is_all_there = all(first is second for first, second in zip(found, self.rules, strict=True))
        return [f"{module}:{name}" for module, name in places] if is_all_there else None

    @classmethod
    def imported(cls, addresses: Iterable[str]) -> RulePass:
        return cls(tuple(map(pkgutil.resolve_name, addresses)))

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle looks for a function under its name, and the decorator has put the rule there.
        addresses = self.addresses()
        return (RulePass.imported, (addresses,)) if addresses else (RulePass, (self.rules,))


def as_passes(given: Passes) -> tuple[Pass, ...]:
    """Rules that stand side by side are applied together, as `rewrite` does."""
    items = [given] if isinstance(given, str | Rule) or callable(given) else given
    passes: list[Any] = []
    for are_rules, group in groupby(items, key=lambda item: isinstance(item, Rule)):
        listed: list[Any] = list(group)
        passes += (
            [RulePass(tuple(listed))] if are_rules else [find_pass(x) if isinstance(x, str) else x for x in listed]
        )
    if not passes or not all(map(callable, passes)):
        raise TypeError("a pass is a function from Graph to Graph, a rule, or the name of a registered pass")
    return tuple(passes)
