"""Carrying out a plan on a graph and its functions."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from graphdef.interp.budgets import shared_allowance
from graphdef.ir.analysis.lowering import lowering_may_show, may_be_lowered
from graphdef.ir.analysis.reachability import without_dead_nodes, without_unused_functions
from graphdef.ir.bodies import function_body, make_function
from graphdef.ir.collector import collector_paused
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.releases import Release
from graphdef.ir.ops.traits import LOOP_PARTS
from graphdef.passes.rewriting.output_names import hand_names_to_producers
from graphdef.passes.rewriting.pattern_checks import warn_of_unknown_ops
from graphdef.passes.rewriting.plans import RewritePlan
from graphdef.passes.rewriting.rewriter import Rewriter
from graphdef.passes.rewriting.rules import Rule
from graphdef.passes.rewriting.sweep import Sweep
from graphdef.passes.rewriting.workspace import BrokenGraphError, Workspace

# Each sweep leaves a correct graph, so stopping here costs only what later ones would have found.
_MOST_SWEEPS = 20


def rewrite(graph: Graph, rules: Iterable[Rule], *, exact: bool = False) -> Graph:
    """Apply rules, in function bodies too, until none applies. With `exact`, only the exact ones.

    The interface, control dependencies and devices are kept, and so is each node's place in a branch or loop. Nodes
    that a rewrite leaves without readers are removed.
    """
    rules = [rules] if isinstance(rules, Rule) else list(rules)
    for item in rules:
        if not isinstance(item, Rule):
            raise GraphError(f"{item!r:.80} is not a rule. Make one with the decorator @rule(pattern)")
        warn_of_unknown_ops(item.pattern, graph)
    return apply_plan(graph, RewritePlan.joined([RewritePlan(tuple((item, item.name) for item in rules))], exact=exact))


@shared_allowance()
def apply_plan(graph: Graph, plan: RewritePlan, removed: Counter[str] | None = None) -> Graph:
    """`removed` is told how many nodes each pass took away, less those that it added."""
    tally = Counter[str]() if removed is None else removed

    def on_body(name: str, body: Graph) -> Graph:
        try:
            return _apply_to_nodes(body, plan, tally, partial(workspace, is_inlined=name in inlined))
        except BrokenGraphError:
            return body

    with collector_paused():
        workspace = partial(
            Workspace, removed=tally, lowering_may_show=lowering_may_show(graph), release=Release(graph)
        )
        graph = _apply_to_nodes(graph, plan, tally, workspace)
        if not graph.functions:
            return graph
        inlined = _functions_that_may_be_inlined(graph)
        graph = _map_bodies(graph, on_body, only_used=bool(plan.unused_functions))
        if not plan.unused_functions:
            return graph
        pruned = without_unused_functions(graph)
        tally[plan.unused_functions] += count_nodes(graph) - count_nodes(pruned)
        return pruned


def count_nodes(graph: Graph) -> int:
    """The nodes of the graph and of its functions."""
    return len(graph.node_list) + sum(len(function.node_list) for function in graph.library.function_list)


def _apply_to_nodes(
    graph: Graph, plan: RewritePlan, removed: Counter[str], workspace: Callable[[Graph], Workspace]
) -> Graph:
    graph = _pruned(graph, plan, removed)
    kept_whole: set[str] = set()
    while True:
        work = workspace(graph)
        work.kept_whole, tally = kept_whole, removed.copy()
        after = _swept(work, plan)
        # Most stand-ins go with their last reader, so only the result shows which would stay.
        too_new = {n.name for n in after.node_list if n.op == "IdentityN" and not work.release.runs(n)} - kept_whole
        if not too_new or not plan.minds_release:
            break
        kept_whole |= too_new
        removed.subtract(removed.copy())
        removed.update(tally)
    if after is graph or not plan.dead_nodes or not any(node.op in LOOP_PARTS for node in after.node_list):
        return after
    # A loop that nothing needs still holds on to itself.
    pruned = _pruned(after, plan, removed)
    return after if pruned is after else _apply_to_nodes(pruned, plan, removed, workspace)


def _swept(work: Workspace, plan: RewritePlan) -> Graph:
    build = Rewriter(work)
    for _ in range(_MOST_SWEEPS):
        before = work.edits
        Sweep(work, plan, build).run()
        if work.edits == before and not (plan.output_names and hand_names_to_producers(work, plan.output_names)):
            break
    return work.freeze()


def _pruned(graph: Graph, plan: RewritePlan, removed: Counter[str]) -> Graph:
    if not plan.dead_nodes or len(graph.nodes) != len(graph.node_list):
        return graph
    pruned = without_dead_nodes(graph)
    removed[plan.dead_nodes] += len(graph.node_list) - len(pruned.node_list)
    return pruned


def _map_bodies(graph: Graph, change: Callable[[str, Graph], Graph], *, only_used: bool) -> Graph:
    """Callers come first, so that no time need go on a function whose last call was inlined."""
    library, changed = graph.library, []
    called = (name for node in graph.node_list for name in library.callees(node))
    used = list(dict.fromkeys(called if only_used else library.functions))
    seen, untouchable = set(used), _differentiated_functions(graph)
    for name in used:
        function = library.functions[name]
        try:
            body = None if function.is_polymorphic or name in untouchable else function_body(graph, name)
        except GraphError:
            body = None
        if body is not None and (after := change(name, body)) is not body:
            function = make_function(name, after, like=function)
            changed.append(function)
        fresh = dict.fromkeys(c for node in function.node_list for c in library.callees(node) if c not in seen)
        seen.update(fresh)
        used += fresh
    return graph.with_functions(changed)


def _functions_that_may_be_inlined(graph: Graph) -> set[str]:
    library = graph.library
    return {name for node in _all_nodes(graph) if may_be_lowered(node, library) for name in library.callees(node)}


def _all_nodes(graph: Graph) -> list[Node]:
    return [*graph.node_list, *(node for function in graph.library.function_list for node in function.node_list)]


def _differentiated_functions(graph: Graph) -> set[str]:
    """TensorFlow derives a SymbolicGradient from a body's ops, so another body of the same values will not do."""
    library = graph.library
    pending = [node for node in _all_nodes(graph) if node.op == "SymbolicGradient"]
    found: set[str] = set()
    while pending:
        for name in set(library.callees(pending.pop())) - found:
            found.add(name)
            pending += library.functions[name].node_list
    return found
