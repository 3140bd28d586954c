"""Rewriting a graph by rules. A rule is a pattern and a function; the engine does the wiring."""

from graphdef.passes.rewriting.driver import rewrite
from graphdef.passes.rewriting.explaining import why_not
from graphdef.passes.rewriting.patterns import Const, Each, Either, Maybe, Near, Op, Together, Var
from graphdef.passes.rewriting.rewriter import Rewriter
from graphdef.passes.rewriting.rules import Rule, rule

__all__ = [
    "Const",
    "Each",
    "Either",
    "Maybe",
    "Near",
    "Op",
    "Rewriter",
    "Rule",
    "Together",
    "Var",
    "rewrite",
    "rule",
    "why_not",
]
