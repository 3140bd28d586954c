"""Equality and selection."""

from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, common_shape, require, shape_like
from graphdef.passes.shapes.shape_rules.binary import broadcasting
from graphdef.passes.shapes.sizes import broadcast, conflicting, merge, merge_size, proven_equal


@shape_rule("Equal", "NotEqual")
def equal(x: Fact, y: Fact, *, incompatible_shape_error: bool) -> Result:
    if incompatible_shape_error or x.same_shape(y) or () in (x.sizes, y.sizes):
        return broadcasting(x, y)
    # Shapes that do not broadcast give a scalar, so even the rank depends on the unknown sizes.
    if x.sizes is None or y.sizes is None:
        return None
    pairs = [(a, b) for a, b in zip(x.sizes[::-1], y.sizes[::-1], strict=False) if 1 not in (a, b)]
    if any(conflicting(a, b) for a, b in pairs):
        return ()
    return broadcast(x.sizes, y.sizes) if all(proven_equal(a, b) for a, b in pairs) else None


@shape_rule("Select")
def select(condition: Fact, then: Fact, otherwise: Fact) -> Result:
    sizes = merge(then.sizes, otherwise.sizes, "the shapes of the branches")
    if not condition.sizes:
        return common_shape([then, otherwise])
    if len(condition.sizes) > 1:
        return merge(sizes, condition.sizes, "the shapes of the branches and of the condition")
    require(sizes != (), "the condition must be a scalar, as the branches are")
    return sizes and (merge_size(sizes[0], condition.sizes[0], "the sizes of the first axes"), *sizes[1:])


@shape_rule("SelectV2")
def select_broadcasting(condition: Fact, then: Fact, otherwise: Fact) -> Result:
    shaped = [fact for fact in (then, otherwise, condition) if fact.sizes != ()]
    if shaped and all(fact.same_shape(shaped[0]) for fact in shaped):
        return shape_like(shaped[0])
    return broadcast(broadcast(then.sizes, otherwise.sizes), condition.sizes)
