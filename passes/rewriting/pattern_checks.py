"""Mistakes in a pattern, which would otherwise make a rule that never applies."""

import warnings

from graphdef.ir.attributes import to_attr
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.graph import Graph
from graphdef.ir.ops.signatures import op_names, op_signature
from graphdef.ir.signature import AttrSpec
from graphdef.passes.rewriting.patterns import (
    Const,
    Each,
    Either,
    Maybe,
    Near,
    Op,
    Part,
    Port,
    Together,
    Var,
    alternatives,
    links,
    name_of,
    parts,
)

# Among names this short, one other letter makes another word: Gelu is no slip for Relu.
_SHORT_NAME = 4


def check_pattern(pattern: Part) -> None:
    """Raise a GraphError unless a rule can have this pattern."""
    _check_roots(pattern)
    meanings: dict[str, str] = {}
    for part in parts(pattern):
        if (name := name_of(part)) is not None:
            meaning = "a tensor" if isinstance(part, Var) else "a node" if isinstance(part, Op) else "a constant"
            if meanings.setdefault(name, meaning) != meaning:
                raise GraphError(f"in a pattern, {name!r} cannot stand for both {meanings[name]} and {meaning}")
        if isinstance(part, Op):
            for op in sorted(part._ops):
                _check_op(op)
            for key in part._attrs:
                _check_attr(part, key)
        elif isinstance(part, Port):
            _check_port(part)
        elif isinstance(part, Each) and isinstance(part.pattern, Var | Const):
            name = part.pattern.name
            if name in map(name_of, parts(pattern, outside=part)):
                raise GraphError(f"in a pattern, {name!r} cannot stand for a list of inputs and for something else")


def warn_of_unknown_ops(pattern: Part, graph: Graph) -> None:
    """Only with the graph in hand can we tell that what looks like the name of an op is no function either."""
    for op in sorted({op for part in parts(pattern) if isinstance(part, Op) for op in part._ops}):
        if graph.library.signature(op) is None:
            spelt = next((known for known in op_names() if known.lower() == op.lower()), op)
            if spelt.isalnum() and spelt[0].isupper():
                hint = did_you_mean(spelt, op_names())
                message = f"{op!r} is no declared op and no function of this graph, so it never matches.{hint}"
                warnings.warn(message, stacklevel=3)


def _check_roots(pattern: Part) -> None:
    if isinstance(pattern, Together):
        for index, root in enumerate(pattern._roots):
            if index and not links(pattern._roots[:index], root):
                raise GraphError(f"root {index} of Together must share a Var or an Op with an earlier root")
    elif isinstance(pattern, Maybe):
        raise GraphError(
            "the root of a pattern cannot be optional, since the node before it would be replaced first. "
            "Write one rule with that node and one without, and rewrite with the longer one first"
        )
    elif isinstance(pattern, Port):
        raise GraphError("a rule replaces a whole node, so its pattern must be an Op and not one of its outputs")
    elif not isinstance(pattern, Op | Either) or any(isinstance(p, Var | Const | Near) for p in alternatives(pattern)):
        raise GraphError(f"a rule's pattern must be an Op, an Either of them or a Together, not {pattern!r:.80}")
    elif isinstance(pattern, Either):
        for each in pattern._alternatives:
            _check_roots(each)


def _check_op(op: str) -> None:
    """Any name might be that of a function in a graph yet to come, so only a slip from a known op is refused."""
    if not isinstance(op, str):
        raise GraphError(f"an op in a pattern is a name, not {op!r:.80}")
    if op in op_names() or op_signature(op) is not None or not op.lstrip("_")[:1].isupper():
        return
    from graphdef.interp.registry import KERNELS

    slips = sorted(known for known in op_names() if _is_slip(op.lower(), known.lower()))
    if slips and KERNELS.get(op) is None:
        raise GraphError(
            f"there is no op {op!r}.{did_you_mean(op, slips) or f' Did you mean {slips[0]!r}?'} Register an op of your "
            f"own before making the rule. To match calls of a function, write Op(lambda op: op == {op!r}, ...)"
        )


def _is_slip(typed: str, known: str) -> bool:
    """Whether the two are alike but for one letter that is added, dropped, changed or swapped with the next."""
    if typed == known or abs(len(typed) - len(known)) > 1:
        return typed == known
    start = next((i for i, (a, b) in enumerate(zip(typed, known, strict=False)) if a != b), min(len(typed), len(known)))
    typed_rest, known_rest = typed[start:], known[start:]
    if len(typed) > len(known):  # A letter before or a digit after makes another name, such as Gelu or Square2.
        return typed_rest[1:] == known_rest and start > 0 and not typed_rest.isdigit()
    if len(typed) < len(known):
        return typed_rest == known_rest[1:] and len(typed) > 2
    is_changed = typed_rest[1:] == known_rest[1:] and len(typed) > _SHORT_NAME
    return is_changed or typed_rest == known_rest[1::-1] + known_rest[2:]


def _check_attr(pattern: Op, key: str) -> None:
    signatures = [signature for op in sorted(pattern._ops) if (signature := op_signature(op)) is not None]
    if key.startswith("_") or not signatures or len(signatures) < len(pattern._ops):
        return
    ops = " or ".join(signature.name for signature in signatures[:4])
    specs = [signature.attr_specs[key] for signature in signatures if key in signature.attr_specs]
    if not specs:
        known = {"name", "single_use", *(name for signature in signatures for name in signature.attr_specs)}
        hint = " Write Op(...).output(n) for another output." if key == "port" else did_you_mean(key, sorted(known))
        raise GraphError(f"{ops} has no attribute {key!r}.{hint}")
    objections = [_objection(spec, pattern._given_attrs[key]) for spec in specs]
    if all(objections):
        raise GraphError(f"attribute {key!r} of {ops}: {objections[0]}")


def _objection(spec: AttrSpec, given: object) -> str:
    try:
        value = to_attr(given, spec.type)
    except GraphError as error:
        return str(error)
    if spec.type == "bool" and value != given:
        return f"{given!r:.80} is neither True nor False"
    if spec.type == "string" and spec.allowed and value not in spec.allowed:
        return f"{given!r:.80} is not one of {', '.join(item.decode() for item in spec.allowed)}"
    return ""


def _check_port(pattern: Port) -> None:
    signatures = list(map(op_signature, pattern.op._ops))
    if signatures and not any(
        signature is None or pattern.port < len(signature.outputs) or any(arg.is_list for arg in signature.outputs)
        for signature in signatures
    ):
        raise GraphError(f"{' or '.join(sorted(pattern.op._ops)[:4])} has no output {pattern.port}")
