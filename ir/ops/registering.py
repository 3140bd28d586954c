"""Users' own ops."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from graphdef.ir.attributes import Attrs
from graphdef.ir.bodies import definitions, function_body, make_function
from graphdef.ir.builder import Builder
from graphdef.ir.errors import GraphError, did_you_mean
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Library
from graphdef.ir.ops import traits as known
from graphdef.ir.ops.binding import Form, form_of, keywords_for
from graphdef.ir.ops.scoping import RegistrationError, at_end_of_scope, put
from graphdef.ir.ops.signatures import op_signature, registered_signatures
from graphdef.ir.ops.spelling import read_arg, read_attr
from graphdef.ir.ops.traits import EVERY_TRAIT, Trait
from graphdef.ir.signature import Arg, AttrSpec, Signature

_TRAITS = {
    "elementwise": known.BROADCASTING,
    "commutative": known.COMMUTATIVE,
    "identity": known.IDENTITIES,
    "reduction": known.REDUCTIONS,
    "data_dependent_shape": known.DATA_DEPENDENT_SHAPE,
    "stateful": known.STATEFUL,
}
_ELEMENTWISE_BY_INPUTS = {1: known.UNARY_ELEMENTWISE, 2: known.BROADCASTING_BINARY}
_INPUTS_NEEDED = {"elementwise": range(1, 64), "commutative": (2,), "identity": (1,), "reduction": (2,)}


def register_op(
    name: str,
    *,
    inputs: Iterable[str | Arg] = (),
    outputs: Iterable[str | Arg] = (),
    attrs: Iterable[str | AttrSpec] = (),
    traits: Iterable[str] = (),
    definition: Graph | Callable[..., Any] | None = None,
    override: bool = False,
) -> Signature:
    """Declare an op of your own, so that graphs with it can be built, checked and rewritten like any others.

    `inputs`, `outputs` and `attrs` are spelt as in TensorFlow's REGISTER_OP: "x: T", "T: {float, double}" or
    "alpha: float = 0.2". `traits` may hold "elementwise", "commutative", "identity", "reduction",
    "data_dependent_shape" and "stateful". An elementwise op, an identity and a reduction need only a kernel.

    A `definition` says what the op computes in terms of other ops, and then it needs no kernel and no rules. It is a
    function `(build, *inputs, **attributes)` that adds nodes to a Builder and returns the outputs, or a Graph, whose
    interface is the op's unless `inputs` and `outputs` are given.
    """
    try:
        if not re.fullmatch("[A-Z_][A-Za-z0-9_>]*", name):
            raise GraphError("an op's name starts with a capital, and holds only letters, digits and underscores")
        if op_signature(name) is not None and not override:
            raise GraphError("there is an op of that name already. Pass override=True to replace it")
        traits = _as_list(traits)
        specs = tuple(read_attr(spec) if isinstance(spec, str) else spec for spec in _as_list(attrs))
        by_name = {spec.name: spec for spec in specs}
        given, taken = (
            tuple(read_arg(arg, by_name) if isinstance(arg, str) else arg for arg in _as_list(args))
            for args in (inputs, outputs)
        )
        if isinstance(definition, Graph) and not (given or taken):
            interface = make_function(name, definition).signature
            given, taken = interface.inputs, interface.outputs
        signature = Signature(name, given, taken, specs, (), "stateful" in traits, "commutative" in traits)
        for names in [each.name for each in (*given, *specs)], [each.name for each in taken]:
            if len(set(names)) != len(names):
                raise GraphError(f"it has two of {max(names, key=names.count)!r}")
        chosen = [_trait(signature, trait) for trait in traits]
        if isinstance(definition, Graph) and not specs:
            _body(signature, definition, FrozenDict())
    except GraphError as error:
        raise RegistrationError(f"cannot register the op {name!r}: {error}") from None
    put(registered_signatures, name, signature)
    if definition is not None:
        put(definitions, name, _cached_bodies(signature, definition))
        chosen.append(known.DEFINED)
    _set_traits(name, [trait for trait in EVERY_TRAIT if any(map(trait.follows_from, chosen))])
    return signature


def _as_list(items: Iterable[Any]) -> list[Any]:
    return [items] if isinstance(items, str) else list(items)


def _trait(signature: Signature, name: str) -> Trait:
    if name not in _TRAITS:
        raise GraphError(f"{name!r} is not one of the traits {', '.join(_TRAITS)}.{did_you_mean(name, _TRAITS)}")
    inputs, outputs = signature.inputs, signature.outputs
    if name in _INPUTS_NEEDED:
        if len(inputs) not in _INPUTS_NEEDED[name] or len(outputs) != 1 or any(a.is_list for a in inputs + outputs):
            count = "" if name == "elementwise" else f"{_INPUTS_NEEDED[name][0]} "
            raise GraphError(f"an op with the trait {name!r} takes {count}single inputs and gives one output")
        if name == "reduction" and "keep_dims" not in signature.attr_specs:
            raise GraphError("a reduction takes a tensor and axes, and has the attribute 'keep_dims: bool = false'")
    return _ELEMENTWISE_BY_INPUTS.get(len(inputs), _TRAITS[name]) if name == "elementwise" else _TRAITS[name]


def _set_traits(op: str, wanted: Iterable[Trait]) -> None:
    def assign(traits: Iterable[Trait]) -> None:
        for trait in EVERY_TRAIT:
            trait.discard(op)
        for trait in traits:
            trait.add(op)

    at_end_of_scope(functools.partial(assign, [trait for trait in EVERY_TRAIT if op in trait]))
    assign(wanted)


def _cached_bodies(signature: Signature, definition: Graph | Callable[..., Any]) -> Callable[[Attrs], Graph]:
    body = functools.cache(functools.partial(_body, signature, definition))
    return lambda attrs: body(FrozenDict({key: attrs[key] for key in signature.attr_specs if key in attrs}))


def _body(signature: Signature, definition: Graph | Callable[..., Any], attrs: Attrs) -> Graph:
    form, name = form_of(signature, attrs), signature.name
    if isinstance(definition, Graph):
        graph = definition
    else:
        build = Builder()
        inputs = [build.placeholder("input", dtype) for dtype in form.input_dtypes or ()]
        made = definition(build, *form.grouped(inputs), **keywords_for(definition, name, form.attrs))
        graph = build.graph(inputs, {f"output_{index}": ref for index, ref in enumerate(_as_list(made))})
    function = make_function(name, graph)
    for node in function.node_list:
        is_flow = node.op in known.SWITCHES or node.op in known.ENTERS or any(graph.library.callees(node))
        if node.op == name or is_flow or graph.library.is_stateful(node):
            raise GraphError(f"the definition of {name} has a {node.op}, but may hold no state, control flow or itself")
    found = form_of(function.signature, FrozenDict())
    if (found.input_dtypes, found.output_dtypes) != (form.input_dtypes, form.output_dtypes):
        raise GraphError(f"the definition of {name} is {_shown(found)}, but the op is {_shown(form)}")
    return function_body(Graph((), Library((function,)), graph.versions), name)


def _shown(form: Form) -> str:
    return " -> ".join(f"({', '.join(map(str, side or ()))})" for side in (form.input_dtypes, form.output_dtypes))
