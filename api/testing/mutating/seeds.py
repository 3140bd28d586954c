"""Graphs that a rule's pattern matches, made from the pattern alone."""

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from graphdef.interp.registry import KERNELS
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import BROADCASTING, UNARY_ELEMENTWISE
from graphdef.ir.refs import Ref, make_ref
from graphdef.passes.rewriting.patterns import Const, Either, Near, Op, Part, Port, Together, Var
from graphdef.passes.rewriting.rules import Rule
from graphdef.testing.feeds.values import Flavour, draw_array
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Unsuitable, require
from graphdef.testing.generator.examples import generate, generated_ops
from graphdef.testing.mutating.offspring import edited
from graphdef.testing.mutating.specimens import Specimen, is_structural
from graphdef.testing.mutating.strictness import takes_type
from graphdef.testing.mutating.workbench import Workbench
from graphdef.testing.shrinking.cases import Case

_ATTEMPTS = 300
_MOST_SEEDS = 4
_GRAPHS_FOR_AN_OP, _MOST_DONORS = 60, 16
_TYPES = (*[DType.float32] * 5, DType.int32, DType.int32, DType.uint8, DType.bool, DType.complex64, DType.string)
_SHAPES = ((2, 3), (2, 3), (4,), (2, 3, 4), (1, 4, 4, 2))
_ROUND_NUMBERS = (0, 1, 1, 2, 2, 0.5, -1, 3, 4, 6)


def seeds_for(rule: Rule, seed: int, fires: Callable[[Graph], object]) -> list[Specimen]:
    """A few on which the rule fires. Failing that, some that it declines, since a mutation may please it."""
    choose, nothing = Choices.seeded(f"{seed}/{rule.name}"), Specimen(Graph(), {}, frozenset(), {})
    taken: list[Specimen] = []
    declined: list[Specimen] = []
    for _ in range(_ATTEMPTS):
        if made := edited(nothing, lambda bench: _Sketch(bench, rule).draw(), choose):
            (taken if fires(made.graph) else declined).append(made)
        if len(taken) == _MOST_SEEDS:
            break
    return taken or declined[:_MOST_SEEDS]


class _Donor(NamedTuple):
    """A node, with operands that it takes."""

    node: Node
    operands: list[Array]
    result: Array


@functools.lru_cache(maxsize=256)
def _donors(op: str) -> list[_Donor]:
    """The generator knows what an op needs."""
    donors: list[_Donor] = []
    for index in range(_GRAPHS_FOR_AN_OP if op in generated_ops() else 0):
        example = generate(Choices.seeded(f"{op}/{index}"), frozenset({op, "Const", "Placeholder"}), most_moves=2)
        case = Case(example.graph, example.feeds)
        for node in (node for node in case.order if node.op == op):
            values = [value for ref in (node.name, *node.inputs) if (value := case.value(ref)) is not None]
            if len(values) > len(node.inputs) and all(value.size for value in values):
                donors.append(_Donor(node, values[1:], values[0]))
        if len(donors) >= _MOST_DONORS:
            break
    return donors


class _Sketch:
    """Draws a pattern from its root down. Each part is asked for a tensor like one that its reader is known to take."""

    def __init__(self, bench: Workbench, rule: Rule) -> None:
        self._bench, self._choose, self._pattern = bench, bench.choose, rule.pattern
        self._made: dict[object, Ref] = {}
        self._numbers = list(_numbers_in(getattr(rule.function, "__code__", None)))
        self._settings: list[Array] = []

    def draw(self) -> None:
        bench, choose = self._bench, self._choose
        like = draw_array(bench.rng, choose.pick(_TYPES), choose.pick(_SHAPES), Flavour.PLAIN)
        for root in self._pattern._roots if isinstance(self._pattern, Together) else [self._pattern]:
            ref = self._tensor(root, like, is_root=True)
            bench.fetches += [bench.op("Identity", port, name="out") for port in bench.outputs(ref)[:3]]
        require(bench.fetches)

    def _tensor(self, part: Part, like: Array, *, is_setting: bool = False, is_root: bool = False) -> Ref:
        bench, dtype = self._bench, DType.of(like.dtype)
        if isinstance(part, Either):
            return self._tensor(self._choose.pick(part._alternatives), like, is_setting=is_setting, is_root=is_root)
        if isinstance(part, Port):
            return make_ref(self._tensor(part.op, like), part.port)
        key = part.name if isinstance(part, Var | Const) else id(part)
        if key in self._made and not isinstance(part, Near):
            return self._made[key]
        if isinstance(part, Op):
            ref = self._node(part, like, is_root)
        elif isinstance(part, Near):
            require(
                dtype is not DType.string
                and (dtype.is_floating or (part._value.astype(like.dtype) == part._value).all())
            )
            bench.pinned.add(ref := bench.new_const(part._value.astype(like.dtype), dtype))
        elif is_setting:
            # The axes in one pattern are often meant to be the same.
            alike = [other for other in self._settings if (other.shape, other.dtype) == (like.shape, like.dtype)]
            self._settings.append(self._choose.pick(alike) if alike and self._choose.chance(0.7) else like)
            ref = bench.new_const(self._settings[-1], dtype)
        else:
            ref = bench.new_input(bench.redrawn(like), dtype) if isinstance(part, Var) else bench.new_const(like, dtype)
        self._made[key] = ref
        return ref

    def _node(self, pattern: Op, like: Array, is_root: bool) -> Ref:
        bench, choose = self._bench, self._choose
        op = bench.pick(sorted(pattern._ops or filter(pattern._accepts, generated_ops())))
        node, operands, _ = self._donor(op, like, is_root)
        parts: list[Part] = [Var(f"{id(pattern)}/{at}") for at in range(len(operands))] if pattern._takes_any else []
        repeats = len(operands) - len(pattern._inputs) if pattern._each else 0
        require(pattern._takes_any or len(pattern._inputs) + repeats == len(operands))
        inputs = []
        for at, value in enumerate(operands):
            part = pattern._each.pattern if pattern._each and at < repeats else (parts or pattern._inputs)[at - repeats]
            if isinstance(part, Const) and op in BROADCASTING and value.dtype != object and choose.chance(0.85):
                number = choose.pick(self._numbers if self._numbers and choose.chance(0.7) else _ROUND_NUMBERS)
                value = np.array(number).astype(value.dtype)
            known = dict(self._made)
            inputs.append(self._tensor(part, value, is_setting=is_structural(bench.source, op, node.attrs, at)))
            if at < repeats:
                self._made = known
        values = FrozenDict({**node.attrs, **pattern._attrs})
        return bench.add(Node(bench.unique_name(pattern._name or op), op, inputs, attrs=values))

    def _donor(self, op: str, like: Array, is_root: bool) -> _Donor:
        bench, dtype, signature = self._bench, DType.of(like.dtype), op_signature(op)
        if signature is None or op not in KERNELS:
            raise Unsuitable
        is_elementwise = op in UNARY_ELEMENTWISE or op in BROADCASTING
        donors = [] if is_elementwise and signature.outputs[0].type_attr == "T" else _donors(op)
        if not donors:
            require(takes_type(bench.source, op, "T", dtype) and not any(arg.is_list for arg in signature.inputs))
            node = Node(op, op, attrs=FrozenDict({"T": dtype} if "T" in signature.attr_specs else {}))
            with suppress(GraphError, KeyError):
                types = signature.input_dtypes(signature.with_defaults(node.attrs))
                return _Donor(node, [draw_array(bench.rng, each, like.shape, Flavour.PLAIN) for each in types], like)
            raise Unsuitable
        if is_root:
            donors = [
                donor for donor in donors if donor.operands[:1] and donor.operands[0].dtype == like.dtype
            ] or donors
            return bench.pick(donors)
        fitting = [each for donor in donors if (each := _retyped(bench, donor, dtype))]
        donor = bench.pick([each for each in fitting if each.result.ndim == like.ndim] or fitting)
        return (
            donor._replace(operands=[bench.redrawn(x, like.shape) for x in donor.operands]) if is_elementwise else donor
        )


def _retyped(bench: Workbench, donor: _Donor, dtype: DType) -> _Donor | None:
    """The same for a result of this type."""
    old = DType.of(donor.result.dtype)
    if old is dtype:
        return donor
    names = [name for name, value in donor.node.attrs.items() if value is old]
    if not (
        old.is_floating and dtype.is_floating and all(takes_type(bench.source, donor.node.op, n, dtype) for n in names)
    ):
        return None
    operands = [value.astype(dtype.numpy) if value.dtype == donor.result.dtype else value for value in donor.operands]
    return _Donor(donor.node.with_attrs(**dict.fromkeys(names, dtype)), operands, donor.result)


def _numbers_in(code: Any) -> Iterator[float]:
    """A rule's function names the numbers that it looks for."""
    for item in code if isinstance(code, tuple) else getattr(code, "co_consts", ()):
        yield from [item] if type(item) in (int, float) else _numbers_in(item)
