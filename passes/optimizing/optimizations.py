"""The optimising passes. Each is a plan for the rewriting engine, which lets `optimize` run several in one sweep."""

from graphdef.ir.graph import Graph
from graphdef.passes.optimizing.rewrites import (
    arithmetic,
    branches,
    calls,
    casts,
    constants,
    debugging,
    elementwise_hoisting,
    identities,
    layout,
    no_ops,
    selects,
    shapes,
    weights,
    windows,
)
from graphdef.passes.registry import register
from graphdef.passes.rewriting.driver import apply_plan
from graphdef.passes.rewriting.plans import RewritePlan
from graphdef.passes.rewriting.rules import Rule

PLANS: dict[str, RewritePlan] = {"prune": RewritePlan(dead_nodes="prune", unused_functions="prune")}


def _plan(name: str, *rules: Rule, jobs: tuple[str, ...] = ()) -> RewritePlan:
    PLANS[name] = RewritePlan(tuple((rule, name) for rule in rules), **dict.fromkeys(jobs, name), minds_release=True)
    return PLANS[name]


_IDENTITIES = _plan("remove_identities", *identities.RULES, jobs=("controls", "output_names"))
_DEBUG_OPS = _plan("remove_debug_ops", *debugging.RULES, jobs=("controls",))
_CALLS = _plan("inline_functions", *calls.RULES, jobs=("unused_functions",))
_BRANCHES = _plan("fold_branches", *branches.RULES, jobs=("branches",))
_SELECTS = _plan("flatten_small_branches", *selects.RULES)
_CONSTANTS = _plan("fold_constants", *constants.RULES)
_SHAPES = _plan("fold_shapes", *shapes.RULES)
_ARITHMETIC = _plan("simplify_arithmetic", *arithmetic.RULES, *casts.RULES)
_LAYOUT = _plan("simplify_layout", *no_ops.RULES, *layout.RULES, *elementwise_hoisting.RULES)
_WEIGHTS = _plan("fold_into_weights", *weights.RULES)
_WINDOWS = _plan("fold_into_convolutions", *windows.RULES)
_DUPLICATES = _plan("merge_duplicates", jobs=("duplicates",))
_RUNNING = _plan("adapt_for_running", constants.widen_weights, windows.depthwise_instead_of_groups)


@register
def remove_identities(graph: Graph) -> Graph:
    """Remove Identity and its kin, and the NoOps and control edges that order no effect and pick no branch."""
    return apply_plan(graph, _IDENTITIES)


@register
def remove_debug_ops(graph: Graph) -> Graph:
    """Remove Assert, CheckNumerics and Print. A failed check then goes unseen, so it is no default pass."""
    return apply_plan(graph, _DEBUG_OPS)


@register
def inline_functions(graph: Graph) -> Graph:
    """Replace calls by the bodies of their functions, and remove the functions left unused."""
    return apply_plan(graph, _CALLS)


@register
def fold_branches(graph: Graph) -> Graph:
    """Keep only the branch that a constant picks, for If and Case, and for Switch and Merge."""
    return apply_plan(graph, _BRANCHES)


@register
def flatten_small_branches(graph: Graph) -> Graph:
    """Turn a Switch and Merge into a Select, where computing both sides costs less than the branching does."""
    return apply_plan(graph, _SELECTS)


@register
def fold_constants(graph: Graph) -> Graph:
    """Compute the nodes whose inputs are all constant, unless the result is larger than they are and over 1 MiB."""
    return apply_plan(graph, _CONSTANTS)


@register
def fold_shapes(graph: Graph) -> Graph:
    """Make constants of the shapes and sizes that are proven, and of Reshape targets with at most one unknown size."""
    return apply_plan(graph, _SHAPES)


@register
def simplify_arithmetic(graph: Graph) -> Graph:
    """Apply the algebra that holds for every value: x * 1, negations, casts that lose nothing, and the like."""
    return apply_plan(graph, _ARITHMETIC)


@register
def simplify_layout(graph: Graph) -> Graph:
    """Remove transposes, reshapes, slices, splits and the like that do nothing, and merge those that follow another."""
    return apply_plan(graph, _LAYOUT)


@register
def fold_into_weights(graph: Graph) -> Graph:
    """Fold batch norms and constant scales and shifts into convolution and matmul weights. This changes rounding."""
    return apply_plan(graph, _WEIGHTS)


@register
def fold_into_convolutions(graph: Graph) -> Graph:
    """Fold Pad, and SpaceToBatchND with BatchToSpaceND, into a convolution's attributes. This may change rounding."""
    return apply_plan(graph, _WINDOWS)


@register
def merge_duplicates(graph: Graph) -> Graph:
    """Compute once what several pure nodes compute alike, constants included."""
    return apply_plan(graph, _DUPLICATES)


def adapt_for_running(graph: Graph) -> Graph:
    """Undo what serves only a file for TensorFlow: weights in few bits, and groups in place of a depthwise filter."""
    return apply_plan(graph, _RUNNING)
