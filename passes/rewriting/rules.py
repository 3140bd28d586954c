"""Rules, and finding those that may suit a node."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

from attrs import frozen

from graphdef.ir.errors import GraphError
from graphdef.ir.refs import Ref
from graphdef.passes.rewriting.patterns import Op, admits, has_root, orderings

RuleFunction: TypeAlias = Callable[..., Ref | Sequence[Ref] | None]
# A graph can pair its ops in endless ways, and an index outlives the graph.
_MOST_REMEMBERED = 1 << 14


@frozen(eq=False)
class Rule:
    """A pattern, and a function that gives what replaces a match. Make one with `rule`."""

    pattern: Op
    function: RuleFunction
    exact: bool = True
    stateful: bool = False

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "rule")

    @cached_property
    def _orderings(self) -> list[Op]:
        return orderings(self.pattern)

    def __repr__(self) -> str:
        return f"<Rule {self.name}>"


def rule(pattern: Op, *, exact: bool = True, stateful: bool = False) -> Callable[[RuleFunction], Rule]:
    """A decorator that makes a rule of a function.

    The function takes a `Rewriter`, and what the pattern binds as keywords. It returns the tensor that replaces the
    matched node, one for each output if there are several, or None to decline. Say `exact=False` if the rule may change
    rounding. A stateful node is matched only with `stateful=True`, and then its effects are the rule's to keep.
    """
    if not isinstance(pattern, Op):
        raise GraphError(f"a rule's pattern must be an Op, not {pattern!r:.80}")
    return lambda function: Rule(pattern, function, exact, stateful)


Candidate: TypeAlias = tuple[Op, Rule, str]


class RuleIndex:
    """Rules, each with the name of its pass, by the op of a node and the ops of its inputs."""

    def __init__(self, rules: Iterable[tuple[Rule, str]]) -> None:
        self._rules = list(rules)
        self._known: dict[tuple[str, ...], list[Candidate]] = {}

    def candidates(self, ops: tuple[str, ...]) -> list[Candidate]:
        found = self._known.get(ops)
        if found is None:
            found = [
                (pattern, rule, blame)
                for rule, blame in self._rules
                if has_root(rule.pattern, ops[0])
                for pattern in rule._orderings
                if admits(pattern, ops[0], ops[1:])
            ]
            if len(self._known) >= _MOST_REMEMBERED:
                self._known = {}
            self._known[ops] = found
        return found
