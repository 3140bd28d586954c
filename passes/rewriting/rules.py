"""Rules, and finding those that may suit a node."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

from attrs import frozen

from graphdef.ir.errors import GraphError
from graphdef.ir.refs import Ref
from graphdef.passes.rewriting.matching import admits, is_swappable
from graphdef.passes.rewriting.pattern_checks import check_pattern
from graphdef.passes.rewriting.patterns import Either, Op, Together, alternatives, name_of, parts

RuleFunction: TypeAlias = Callable[..., Ref | Sequence[Ref] | None]
# A graph can pair its ops in endless ways, and an index outlives the graph.
_MOST_REMEMBERED = 1 << 14


@frozen(eq=False)
class Rule:
    """A pattern, and a function that gives what replaces a match. Make one with `rule`."""

    pattern: Op | Either | Together
    function: RuleFunction
    exact: bool = True
    stateful: bool = False

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "rule")

    @cached_property
    def _absent(self) -> dict[str, None]:
        """What the function gets for the names that a match leaves out."""
        every = list(parts(self.pattern))
        return dict.fromkeys(filter(None, map(name_of, every))) if any(isinstance(p, Either) for p in every) else {}

    def __repr__(self) -> str:
        return f"<Rule {self.name}>"


def rule(
    pattern: Op | Either | Together, *, exact: bool = True, stateful: bool = False
) -> Callable[[RuleFunction], Rule]:
    """A decorator that makes a rule of a function.

    The function takes a `Rewriter`, and what the pattern binds as keywords. It returns the tensor that replaces the
    matched node, one for each output if there are several, or None to decline. Say `exact=False` if the rule may change
    rounding. A stateful node is matched only with `stateful=True`, and then its effects are the rule's to keep.
    A misspelt op or attribute in the pattern is a GraphError.
    """
    check_pattern(pattern)
    if stateful and isinstance(pattern, Together):
        raise GraphError("a rule with several roots cannot be stateful")
    return lambda function: Rule(pattern, function, exact, stateful)


# The root to try, whether its operands are swapped, its rule, and the name of that rule's pass.
Candidate: TypeAlias = tuple[Op, bool, Rule, str]


class RuleIndex:
    """Rules, each with the name of its pass, by the op of a node and the ops of its inputs.

    Those with several roots are kept apart, in `joint`.
    """

    def __init__(self, rules: Iterable[tuple[Rule, str]]) -> None:
        rules = list(rules)
        self.joint = [(rule, blame) for rule, blame in rules if isinstance(rule.pattern, Together)]
        self._roots = [
            (root, rule, blame) for rule, blame in rules for root in alternatives(rule.pattern) if isinstance(root, Op)
        ]
        self._known: dict[tuple[str, ...], list[Candidate]] = {}

    def candidates(self, ops: tuple[str, ...]) -> list[Candidate]:
        found = self._known.get(ops)
        if found is None:
            found = [
                (root, is_swapped, rule, blame)
                for root, rule, blame in self._roots
                if root._accepts(ops[0])
                for is_swapped in ((False, True) if is_swappable(root, ops[0]) else (False,))
                if admits(root, ops[:0:-1] if is_swapped else ops[1:])
            ]
            if len(self._known) >= _MOST_REMEMBERED:
                self._known = {}
            self._known[ops] = found
        return found
