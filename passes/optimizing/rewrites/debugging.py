"""Ops that only check or print. These rules change what a graph does, so they run only on request."""

from graphdef.ir.refs import Ref
from graphdef.passes.rewriting import Each, Op, Rewriter, Var, rule

_HAND_ON = {"CheckNumerics", "CheckNumericsV2", "Print", "DebugIdentity", "DebugIdentityV2", "DebugIdentityV3"}


@rule(Op(_HAND_ON, Each(Var("inputs"))), stateful=True)
def skip_check(build: Rewriter, inputs: list[Ref]) -> Ref:
    return inputs[0]


@rule(Op({"Assert", "PrintV2"}, ...), stateful=True)
def drop_assertion(build: Rewriter) -> list[Ref]:
    return []


RULES = (skip_check, drop_assertion)
