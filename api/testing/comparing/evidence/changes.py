"""The nodes that differ between two graphs, inside functions too, and what a run must show of each."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import attrs
import numpy as np

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.bodies import function_body
from graphdef.ir.dtypes import Array
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import GATHERS, PLACEHOLDERS, SELECTS, SHAPE_READERS
from graphdef.ir.refs import producer
from graphdef.ir.tensor import Tensor
from graphdef.testing.comparing.closeness import Tolerance, is_inexact, mismatches
from graphdef.testing.comparing.evidence.matching import NumberedBody, are_alike, callees, have_one_value, pair_up
from graphdef.testing.comparing.evidence.plain import TAP_IS_SEEN, TAP_OF, is_hidden
from graphdef.testing.feeds.values import all_nodes

_MOST_BODIES = 10_000  # A polymorphic function can call ever new instances of itself.


@attrs.define(eq=False)
class ChangedNode:
    """A node that the other graph lacks, or has in another form.

    It must run, and each input in `unseen` must have an effect: in all the elements that its mask marks, or with no
    mask in any one. The inputs in `varying` come from the feeds, so a lone 0 or 1 there is a plateau that shows little.
    """

    body: NumberedBody
    node: Node
    unseen: dict[int, Array | None]
    varying: frozenset[int]
    has_run: bool = False
    plateaus: dict[int, float] = attrs.Factory(dict)

    @property
    def is_exercised(self) -> bool:
        return self.has_run and not self.unseen


@attrs.frozen(eq=False)
class Twin:
    """A node's counterpart.

    It is alike if it has the same op and attributes, and reads constants or the twins of the node's inputs. It is
    swapped if it reads just the same, and has another op or other attributes.
    """

    body: NumberedBody
    node: Node
    other: Node
    is_alike: bool
    is_swapped: bool


class Differences:
    """For each of two graphs, its changes and the twins of its nodes, both by the `id` of the node."""

    def __init__(self, before: Graph, after: Graph) -> None:
        self.changes: tuple[dict[int, ChangedNode], dict[int, ChangedNode]] = ({}, {})
        self.twins: tuple[dict[int, Twin], dict[int, Twin]] = ({}, {})
        self._graphs = before, after
        self._pending: list[tuple[FunctionRef | None, FunctionRef | None]] = []
        self._match(before, None, after, None)
        done: set[Hashable] = set()
        while self._pending and len(done) < _MOST_BODIES:
            if (pair := self._pending.pop()) not in done:
                done.add(pair)
                self._match(*_body_of(before, pair[0]), *_body_of(after, pair[1]))

    def _match(self, before: Graph, old_name: str | None, after: Graph, new_name: str | None) -> None:
        numbering: dict[Hashable, int] = {}
        old, new = NumberedBody(before, numbering, old_name), NumberedBody(after, numbering, new_name)
        pair_up(old, new)
        for side, (own, other) in enumerate(((old, new), (new, old))):
            flow = _Destinations(own)
            for node in own.nodes:
                number = own.twins.get(own.numbers[node.name])
                twin = None if number is None else other.by_number[number]
                is_alike = twin is not None and node.op != "Const" and are_alike(own, node, other, twin)
                self._add(side, flow, node, other, twin, is_alike)
                if own.graph.functions:
                    called = list(callees(own.graph, node))
                    theirs = list(callees(other.graph, twin)) if twin and called else []
                    for index, ref in enumerate(called):
                        counterpart = theirs[index] if len(theirs) == len(called) else None
                        self._pending.append((counterpart, ref) if side else (ref, counterpart))

    def _add(
        self, side: int, flow: "_Destinations", node: Node, other: NumberedBody, twin: Node | None, is_alike: bool
    ) -> None:
        own = flow.body
        if node.op == "Const" or node.op in PLACEHOLDERS or is_hidden(own.graph, node):
            return  # They count through the nodes that read them, and through their taps.
        inputs, waits_alike = list(range(len(node.inputs))), False
        if twin is not None:
            if is_alike:
                inputs = [index for index in inputs if not _reads_alike(own, node, other, twin, index)]
                awaited = {own.twins.get(own.numbers.get(name, -1)) for name in node.control_inputs}
                waits_alike = awaited == {other.numbers.get(name) for name in twin.control_inputs}
            only_constants = is_alike and all(
                own.constant(node.inputs[i]) and other.constant(twin.inputs[i]) for i in inputs
            )
            is_swapped = not is_alike and len(inputs) == len(twin.inputs)
            is_swapped = is_swapped and all(_reads_alike(own, node, other, twin, index) for index in inputs)
            self.twins[side][id(node)] = Twin(own, node, twin, only_constants, is_swapped)
        if (is_alike and not inputs and waits_alike) or (node.op == "Identity" and not is_alike and not _is_tap(node)):
            return
        valued = _valued_inputs(own, node) if node.name in flow.valued else ()
        unseen: dict[int, Array | None] = {}
        for index in (index for index in inputs if index in valued):
            constant = own.constant(node.inputs[index])
            if constant is None:
                unseen[index] = None
            elif _could_matter(constant.attrs["value"].array):
                unseen[index] = self._new_elements(constant, 1 - side, index == 0 and node.op in GATHERS)
        varying = frozenset(index for index in unseen if producer(node.inputs[index]) in flow.varying)
        self.changes[side][id(node)] = ChangedNode(own, node, unseen, varying)

    def _new_elements(self, constant: Node, other_side: int, is_table: bool) -> Array | None:
        """Where a constant departs from the likest one in the other graph. Weights that are all new count as one."""
        value = constant.attrs["value"].array
        if value.size == 1:
            return None
        new = np.ones(value.shape, bool)
        for other in self._constants[other_side].get((value.dtype, value.shape), ()):
            # The start is enough to tell that large weights have nothing to do with each other.
            if value.size <= 4096 or (value.flat[:: value.size // 64] == other.flat[:: value.size // 64]).any():
                new = min(new, mismatches(other, value, Tolerance()), key=np.count_nonzero)
        return new if new.any() and (is_table or 2 * np.count_nonzero(new) <= new.size) else None

    @cached_property
    def _constants(self) -> list[dict[Hashable, list[Array]]]:
        found: list[dict[Hashable, list[Array]]] = [{}, {}]
        for by_type, graph in zip(found, self._graphs, strict=True):
            for value in (node.attrs.get("value") for node in all_nodes(graph) if node.op == "Const"):
                if type(value) is Tensor:
                    by_type.setdefault((value.array.dtype, value.shape), []).append(value.array)
        return found


class _Destinations:
    """Where the values of a body go."""

    def __init__(self, body: NumberedBody) -> None:
        self.body = body

    @cached_property
    def valued(self) -> set[str]:
        """The nodes of which more matters than their shape and that they run."""
        graph = self.body.graph
        pending = [
            node.name for node in self.body.nodes if graph.library.is_stateful(node) or node.attrs.get(TAP_IS_SEEN)
        ]
        pending += map(producer, graph.outputs.values())
        found: set[str] = set()
        while pending:
            if (name := pending.pop()) not in found and (node := graph.nodes.get(name)):
                found.add(name)
                pending += (producer(node.inputs[index]) for index in _valued_inputs(self.body, node))
        return found

    @cached_property
    def varying(self) -> set[str]:
        """The nodes whose values come from the feeds."""
        found = set(map(producer, self.body.fed))
        for node in self.body.nodes:
            if node.op not in SHAPE_READERS and not found.isdisjoint(map(producer, node.inputs)):
                found.add(node.name)
        return found


def _valued_inputs(body: NumberedBody, node: Node) -> Sequence[int]:
    """The inputs whose values can have an effect."""
    if node.op in SHAPE_READERS:
        return ()
    if node.op in SELECTS and (condition := body.constant(node.inputs[0])):
        chosen = condition.attrs["value"].array
        return [0, *[1] * bool(chosen.any()), *[2] * (not chosen.all())]
    return range(1 if node.op == "Assert" else len(node.inputs))


def describe(body: NumberedBody, node: Node) -> str:
    if _is_tap(node):
        node = body.graph.nodes.get(node.attrs[TAP_OF].decode(errors="replace"), node)
    where = "" if body.function is None else f" in function {body.function!r:.200}"
    return f"{node.name!r:.200} ({repr(node.op)[1:-1]:.200}){where}"


def _is_tap(node: Node) -> bool:
    return TAP_OF in node.attrs


def _body_of(graph: Graph, ref: FunctionRef | None) -> tuple[Graph, str | None]:
    return (Graph(), None) if ref is None else (function_body(graph, ref.name, ref.attrs), ref.name)


def _reads_alike(own: NumberedBody, node: Node, other: NumberedBody, twin: Node, index: int) -> bool:
    first, second = node.inputs[index], twin.inputs[index]
    number, port = own.source(first)
    if (number, port) == other.source(second):
        return True
    if own.constant(first) or other.constant(second):
        return have_one_value(own.constant(first), other.constant(second))
    return number is not None and (own.twins.get(number), port) == other.source(second)


def _could_matter(value: Array) -> bool:
    """No input gets past a bound of infinity."""
    return bool(np.isfinite(value).any() if is_inexact(value) else value.size)
