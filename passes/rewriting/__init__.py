"""Rewriting a graph by rules. A rule is a pattern and a function; the engine does the wiring."""

from graphdef.passes.rewriting.driver import rewrite
from graphdef.passes.rewriting.patterns import Const, Each, Op, Var
from graphdef.passes.rewriting.rewriter import Rewriter
from graphdef.passes.rewriting.rules import Rule, rule

__all__ = ["Const", "Each", "Op", "Rewriter", "Rule", "Var", "rewrite", "rule"]
