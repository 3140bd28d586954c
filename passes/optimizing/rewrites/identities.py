"""Ops that hand on their inputs."""

from graphdef.ir.refs import Ref
from graphdef.passes.rewriting import Each, Op, Rewriter, Var, rule


@rule(Op({"Identity", "Snapshot", "StopGradient", "PreventGradient", "DeepCopy", "GuaranteeConst"}, Var("x")))
def skip_identity(build: Rewriter, x: Ref) -> Ref | None:
    """One that takes a tensor to another device is there for that purpose."""
    source, device = build.producer(x), build.root.device
    return None if device and source is not None and source.device not in ("", device) else x


@rule(Op("IdentityN", Each(Var("tensors"))))
def skip_identity_n(build: Rewriter, tensors: list[Ref]) -> list[Ref] | None:
    return tensors or None


RULES = (skip_identity, skip_identity_n)
