"""If and Case whose choice is a constant."""

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import CONTROL_RET, STRAY_EFFECTS, function_body, runs_stray_effects
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CASES, IFS
from graphdef.ir.refs import Ref
from graphdef.passes.rewriting import Each, Op, Rewriter, Var, rule
from graphdef.passes.rewriting.plain_calls import runs_like_a_plain_call


@rule(Op(IFS, Each(Var("inputs")), name="node"), stateful=True)
def take_if_branch(build: Rewriter, node: Node, inputs: list[Ref]) -> list[Ref] | None:
    """A scalar is true unless it is zero or the empty string. Any other tensor is true unless it has no elements."""
    predicate = build.value(inputs[0])
    if predicate is None or (not predicate.ndim and predicate.dtype.kind not in "biufO"):
        return None
    is_true = bool(predicate.size if predicate.ndim else predicate.item())
    return _call(build, node, node.attrs["then_branch" if is_true else "else_branch"])


@rule(Op(CASES, Each(Var("inputs")), name="node"), stateful=True)
def take_case_branch(build: Rewriter, node: Node, inputs: list[Ref]) -> list[Ref] | None:
    """An index out of range takes the last branch."""
    index, branches = build.value(inputs[0]), node.attrs["branches"]
    if index is None or index.ndim:
        return None
    return _call(build, node, branches[int(index) if 0 <= index < len(branches) else -1])


def _call(build: Rewriter, node: Node, branch: FunctionRef) -> list[Ref] | None:
    types = {key: build.attrs(node)[key] for key in ("Tin", "Tout")}
    try:
        body = function_body(build.source, branch.name, branch.attrs)
    except GraphError:
        return None
    if not runs_like_a_plain_call(build, body):
        return None
    if STRAY_EFFECTS in body.outputs and runs_stray_effects(node):  # Only a call by name would run them too.
        call = build.add(Node(build.unique_name("taken"), branch.name, node.inputs[1:], attrs=branch.attrs))
    else:
        op = "StatefulPartitionedCall" if build.source.library.is_stateful(node) else "PartitionedCall"
        call = build.op(op, list(node.inputs[1:]), name="taken", f=branch, **types)
    # TensorFlow may inline the call, and prune what is not awaited.
    if not types["Tout"] or CONTROL_RET in body.outputs:
        build.wait_for(call)
    return list(build.outputs(call))


RULES = (take_if_branch, take_case_branch)
