"""Settings that put a whole graph inside a call, a branch or a loop."""

from collections.abc import Collection, Sequence

import numpy as np

from graphdef.ir.analysis.lowering import LOWER_CONTROL_FLOW
from graphdef.ir.analysis.order import ancestors
from graphdef.ir.attributes import FunctionRef
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, make_ref
from graphdef.testing.generator.draft import require
from graphdef.testing.mutating.offspring import mutated
from graphdef.testing.mutating.strictness import takes_type
from graphdef.testing.mutating.surroundings import require_one_frame
from graphdef.testing.mutating.table import mutation, weighted_mutations
from graphdef.testing.mutating.workbench import Workbench

_WRAPS = 2
_OF_LEAVES = ("size", "rank", "constant_value", "axes_or_sizes")


class _Wrapped:
    """The nodes that go inside, and the leaves and variables that they capture from outside."""

    def __init__(self, bench: Workbench, outside: Collection[str] = ()) -> None:
        require_one_frame(bench)
        require(all(bench.nodes.get(ref) and bench.nodes[ref].op == "Placeholder" for ref in bench.feeds))
        require(all(bench.value(ref) is not None for ref in bench.fetches) and not bench.optional)
        needed, share = ancestors(bench.nodes, bench.fetches), bench.choose.pick((0, 0, 0, 0.3, 1))
        self.bench, self.results = bench, list(bench.fetches)
        self.nodes: list[Node] = []
        self.captured: list[Ref] = []
        for node in (node for node in bench.in_order() if node.name in needed):
            require(not node.op.startswith("Variable"))
            is_free = node.op == "Const" and not node.control_inputs
            if node.op in ("Placeholder", "VarHandleOp") or (
                is_free and (node.name in outside or bench.choose.chance(share))
            ):
                self.captured.append(node.name)
            else:
                self.nodes.append(node)
        require(self.nodes)
        self.is_stateful = any(map(bench.source.library.is_stateful, self.nodes))

    def body(self, *, filled: bool = True) -> Builder:
        """A new graph with a placeholder for each captured tensor."""
        build = Builder()
        build.add_functions(self.bench.functions())
        for name in self.captured:
            build.placeholder(name, self.bench.type_of(name))
        for node in self.nodes if filled else ():
            build.add(node)
        return build

    def function(self, name: str, build: Builder, results: Sequence[Ref], more: Sequence[Ref] = ()) -> FunctionRef:
        outputs = {f"result_{index}": ref for index, ref in enumerate(results)}
        return self.bench.function(name, build.graph([*self.captured, *more], outputs))

    def zeros(self, build: Builder, anchor: Sequence[str] = ()) -> list[Ref]:
        """A stand-in for each result."""
        values = ((self.bench.known(ref), self.bench.type_of(ref)) for ref in self.results)
        return [
            build.const(value if dtype is DType.string else np.zeros_like(value), dtype, control_inputs=anchor)
            for value, dtype in values
        ]

    def carried(self, build: Builder, name: str, current: Ref) -> Ref:
        """What a captured tensor is on the next turn of a loop: a result that is like it, its negation, or itself."""
        bench, dtype = self.bench, self.bench.type_of(name)
        if dtype.is_floating and bench.choose.chance(0.7):
            alike = [
                r for r in self.results if bench.type_of(r) is dtype and bench.known(r).shape == bench.known(name).shape
            ]
            if alike and name in bench.feeds:
                return alike[0]
            return build.op("Neg", current) if takes_type(bench.source, "Neg", "T", dtype) else current
        return current

    def rewire(self, moves: dict[str, Ref], pivot: str) -> None:
        """The nodes read the captured tensors through a Switch. Those that read nothing wait for its pivot."""
        for node in self.nodes:
            waits = [name for name in node.control_inputs if name not in moves]
            waits += [] if node.inputs else [pivot]
            self.bench.add(node.replace(inputs=[moves.get(ref, ref) for ref in node.inputs], control_inputs=waits))
        self.results = [moves.get(ref, ref) for ref in self.results]


def _call(bench: Workbench, contents: _Wrapped, callee: FunctionRef, arguments: Sequence[Ref]) -> list[Ref]:
    if bench.choose.chance(0.25):
        return list(bench.outputs(bench.op(callee.name, *arguments, name="call")))
    op = "StatefulPartitionedCall" if contents.is_stateful or bench.choose.chance() else "PartitionedCall"
    return list(bench.outputs(bench.op(op, list(arguments), f=callee, name="call")))


@mutation(8, _WRAPS)
def in_a_call(bench: Workbench) -> None:
    contents = _Wrapped(bench)
    callee = contents.function("body", contents.body(), contents.results)
    bench.fetches = _call(bench, contents, callee, contents.captured)


@mutation(8, _WRAPS)
def in_a_shared_body(bench: Workbench) -> None:
    """Two callers give one function arguments of other sizes, or other constants."""
    require(not bench.init)
    options = [entry for entry in weighted_mutations(settings=False) if entry.name in _OF_LEAVES]
    other, _ = bench.pick(filter(None, [mutated(bench.specimen, options, bench.choose)]))
    require(other.graph.nodes.keys() == bench.nodes.keys())
    differing = [name for name, node in other.graph.nodes.items() if node is not bench.nodes[name]]
    contents = _Wrapped(bench, outside=differing)
    require(set(differing) <= set(contents.captured) and not contents.is_stateful)
    arguments = list(contents.captured)
    for name in differing:
        value, dtype = other.value(name), bench.type_of(name)
        assert value is not None
        is_input = name in bench.feeds
        twin = bench.new_input(value, dtype, is_steady=name in bench.steady) if is_input else bench.const(value, dtype)
        arguments[arguments.index(name)] = twin
    callee = contents.function("body", contents.body(), contents.results)
    calls = bench.choose.shuffled((contents.captured, arguments))
    bench.fetches = [ref for each in calls for ref in _call(bench, contents, callee, each)]


def _flag(bench: Workbench, value: bool) -> Ref:
    return bench.const(value) if bench.choose.chance(0.25) else bench.new_input(np.array(value), DType.bool)


def _perhaps_lowered(bench: Workbench, name: str) -> list[Ref]:
    """Gives the node's outputs."""
    if bench.choose.chance():
        bench.add(bench.nodes[name].with_attrs(**{LOWER_CONTROL_FLOW: True}))
    return list(bench.outputs(name))


@mutation(5, _WRAPS)
def in_a_branch(bench: Workbench) -> None:
    contents, choose = _Wrapped(bench), bench.choose
    other = contents.body(filled=False)
    branches = [
        contents.function("taken", contents.body(), contents.results),
        contents.function("other", other, contents.zeros(other)),
    ]
    prefix, is_first = "" if contents.is_stateful or choose.chance() else "Stateless", choose.chance()
    first, second = branches if is_first else branches[::-1]
    if choose.chance(0.7):
        node = bench.op(f"{prefix}If", _flag(bench, is_first), contents.captured, then_branch=first, else_branch=second)
    else:
        index = bench.new_input(np.array(not is_first, np.int32), DType.int32)
        node = bench.op(f"{prefix}Case", index, contents.captured, branches=(first, second))
    bench.fetches = _perhaps_lowered(bench, node)


@mutation(5, _WRAPS)
def in_a_loop(bench: Workbench) -> None:
    contents = _Wrapped(bench)
    body, test = contents.body(), contents.body(filled=False)
    dtypes = [DType.int32, *map(bench.type_of, contents.results)]
    names = [bench.unique_name("state") for _ in dtypes]
    for build in body, test:
        for name, dtype in zip(names, dtypes, strict=True):
            build.placeholder(name, dtype)
    carried = [contents.carried(body, name, name) for name in contents.captured]
    turn = contents.function("turn", body, [*carried, body.op("Sub", names[0], 1), *contents.results], names)
    goes_on = contents.function("goes_on", test, [test.op("Greater", names[0], 0)], names)
    start = [*contents.captured, bench.const(2), *contents.zeros(bench)]
    op = "While" if contents.is_stateful or bench.choose.chance() else "StatelessWhile"
    bench.fetches = _perhaps_lowered(bench, bench.op(op, start, cond=goes_on, body=turn))[-len(contents.results) :]


@mutation(5, _WRAPS)
def between_switch_and_merge(bench: Workbench) -> None:
    contents, flag = _Wrapped(bench), bench.new_input(np.array(True), DType.bool)
    require(not contents.is_stateful)
    switch = bench.op("Switch", flag, flag)
    pivots = [bench.op("Identity", make_ref(switch, port), name="pivot") for port in (0, 1)]
    others = contents.zeros(bench, pivots[:1])
    contents.rewire({name: make_ref(bench.op("Switch", name, flag), 1) for name in contents.captured}, pivots[1])
    bench.fetches = [bench.op("Merge", [*pair]) for pair in zip(contents.results, others, strict=True)]


@mutation(2, _WRAPS)
def in_a_loop_of_switches(bench: Workbench) -> None:
    contents, frame = _Wrapped(bench), bench.unique_name("frame")
    require(not contents.is_stateful and set(contents.results).isdisjoint(contents.captured))
    starts = [bench.const(2), *contents.captured, *contents.zeros(bench)]
    merges = [bench.op("Merge", [bench.op("Enter", start, frame_name=frame)] * 2) for start in starts]
    verdict = bench.op("LoopCond", bench.op("Greater", merges[0], bench.const(0, control_inputs=merges[:1])))
    switches = [bench.op("Switch", merge, verdict) for merge in merges]
    count, *current = (bench.op("Identity", make_ref(switch, 1)) for switch in switches)
    moves = dict(zip(contents.captured, current, strict=False))
    contents.rewire(moves, count)
    nexts = [bench.op("Sub", count, bench.const(1, control_inputs=[count]))]
    nexts += [*(contents.carried(bench, name, ref) for name, ref in moves.items()), *contents.results]
    for merge, ref in zip(merges, nexts, strict=True):
        bench.set_input(merge, 1, bench.op("NextIteration", ref))
    bench.fetches = [bench.op("Exit", switch) for switch in switches[-len(contents.results) :]]
