"""Saying why a rule does not apply at a node."""

from collections import Counter

from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.ops.traits import ROUTING
from graphdef.ir.refs import producer
from graphdef.passes.rewriting.joint_rules import JointRules
from graphdef.passes.rewriting.matching import OPAQUE, Matcher, Miss
from graphdef.passes.rewriting.patterns import Either, Op, Together, alternatives
from graphdef.passes.rewriting.plans import RewritePlan
from graphdef.passes.rewriting.rewriter import Rewriter
from graphdef.passes.rewriting.rules import Rule, rule
from graphdef.passes.rewriting.splicing import checked_results
from graphdef.passes.rewriting.sweep import Sweep
from graphdef.passes.rewriting.workspace import Cell, Workspace


def why_not(graph: Graph, pattern: Rule | Op | Either | Together, node: str) -> str | None:
    """Why a pattern does not match at a node, or why a rule does not replace it, in one sentence. None if it does.

    Of all the ways to match that were tried, the sentence is about the one that came furthest.
    """
    require_graph(graph)
    asked = pattern if isinstance(pattern, Rule) else rule(pattern)(lambda build, **found: None)
    work = Workspace(graph, Counter())
    if producer(node) not in work.cells:
        raise GraphError(f"no node is named {node!r}.{did_you_mean(node, graph.nodes)}")
    build, matcher, cell = Rewriter(work), Matcher(work), work.cell(node)
    Sweep(work, RewritePlan(), build).run()
    misses = matcher.misses = []
    refusal = None
    if isinstance(asked.pattern, Together):
        joint = JointRules(work, build, matcher)
        for roots, found in joint.matches(asked.pattern, cell):
            if asked is not pattern or joint.answers(asked, roots, found) is not None:
                return None
            refusal = f"the pattern matches, but {asked.name} returns None or an answer that needs one of the roots"
        misses += [] if misses else [(0, miss) for miss in [matcher.node(asked.pattern._roots[0], cell)] if miss]
    for root in alternatives(asked.pattern):
        if not isinstance(root, Op):
            continue
        if root._accepts(cell.node.op) and not _can_replace(build, cell, asked):
            return _worded(work, (2, OPAQUE, cell.node.name))
        for found in matcher.matches(asked.pattern, matcher.node, root, cell):
            if asked is not pattern:
                return None
            build._begin(cell.node)
            answer = asked.function(build, **{**asked._absent, **found})
            if answer is not None and checked_results(build, cell, asked, answer) is not None:
                return None
            what = "None" if answer is None else "one tensor, and another output of the node is read too"
            refusal = f"the pattern matches, but {asked.name} returns {what}"
    return refusal or _worded(work, max(misses, key=lambda pair: (pair[0], pair[1][0]))[1])


def _can_replace(build: Rewriter, cell: Cell, asked: Rule) -> bool:
    if cell.node.op in ROUTING and build.choice(cell.node) is None:
        return False
    return cell.is_plain or (asked.stateful and _obstacle(build._work, cell) == _STATEFUL)


def _worded(work: Workspace, miss: Miss) -> str:
    _, sentence, *values = miss
    if sentence is OPAQUE:
        return f"no pattern matches {values[0]!r}, since {_obstacle(work, work.cell(values[0]))}"
    return str(sentence.format(*values))


_STATEFUL = "it is stateful. Only the root of a rule with stateful=True may be"


def _obstacle(work: Workspace, cell: Cell) -> str:
    node, kind = cell.node, cell.kind
    if cell.is_fed or kind.is_placeholder:
        return "it is an input of the graph, and may be fed"
    if work.graph.signature(node) is None:
        return f"nothing declares the inputs and outputs of its op {node.op}"
    given = list(map(work.dtype_of, node.inputs))
    wanted = kind.inputs
    if (
        wanted is None
        or len(given) != len(wanted)
        or any(a not in (None, b) for a, b in zip(given, wanted, strict=True))
    ):
        return "its inputs or attributes do not suit its op"
    if cell.is_overwritten or any(work.cell(ref).is_volatile for ref in node.inputs):
        return "it reads or gives a buffer that another node may write to"
    return _STATEFUL if kind.is_stateful else "it is part of a branch or a loop"
