"""Finding the one way to read a graph's written sizes under which its tensors still fit together."""

from collections.abc import Mapping, Sequence
from functools import reduce

from graphdef.ir.analysis.order import execution_order
from graphdef.ir.attributes import function_refs
from graphdef.ir.bodies import function_body, make_function
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS, CASES, IFS, MERGES, WHILES
from graphdef.ir.refs import Ref, make_ref, producer
from graphdef.passes.editing.cutting import without_orphans
from graphdef.passes.editing.resizing.extents import Extent, Reading, Resizing, element
from graphdef.passes.editing.resizing.pools import global_pool, globally_pooled_axes
from graphdef.passes.editing.resizing.readings import readings
from graphdef.passes.shapes import Shapes
from graphdef.passes.shapes.facts import Fact

_MAX_ATTEMPTS = 500
# Calls are followed on Python's stack.
_MAX_DEPTH = 32


def with_following_sizes(graph: Graph, facts: Shapes, inputs: Mapping[Ref, Fact], *, is_final: bool) -> Graph:
    """The graph with its written sizes as these inputs need them. `facts` are those of the old inputs.

    Unless the inputs' sizes are final, they are only an example, and the written sizes are computed at run time.
    """
    functions: dict[str, Function] = {}
    search = _Search(graph, facts, facts, inputs, functions, ())
    return search.edited(is_final=is_final).with_functions(functions.values())


def _untold(graph: Graph, node: Node, why: str) -> GraphError:
    return GraphError(f"the graph cannot take that shape: {graph.describe(node)} has sizes written into it, and {why}")


class _Search:
    """Walks one graph or function body, and goes back to the last choice when a node cannot run."""

    def __init__(
        self,
        graph: Graph,
        root: Shapes,
        facts: Shapes,
        inputs: Mapping[Ref, Fact],
        functions: dict[str, Function],
        callers: tuple[str, ...],
    ) -> None:
        self.graph, self.root, self.facts, self.functions, self.callers = graph, root, facts, functions, callers
        self.inputs = set(map(producer, inputs))
        self.tensors = Resizing(graph, facts, {ref: fact for ref, fact in inputs.items() if fact != facts[ref]})
        self.order = execution_order(graph.nodes, [])
        self.chosen: dict[str, Reading] = {}
        self.untried: list[tuple[int, Reading]] = []
        self.conflict: GraphError | None = None
        self._solve()

    def _solve(self) -> None:
        solution = failure = None
        start, reading = 0, None
        for _ in range(_MAX_ATTEMPTS):
            try:
                self._walk(start, reading)
            except GraphError as error:
                failure = failure or error
            else:
                if solution is not None:
                    name = next(name for name in self.chosen if self.chosen[name] != solution[0].get(name))
                    raise self.conflict or _untold(
                        self.graph, self.graph.nodes[name], "they could follow in more than one way"
                    )
                solution = dict(self.chosen), dict(self.tensors.new)
            if not self.untried:
                break
            start, reading = self.untried.pop()
        else:
            raise _untold(self.graph, self.order[start], "they could follow in too many ways")
        if solution is None:
            assert failure is not None
            raise failure
        self.chosen, self.tensors.new = solution

    def _walk(self, start: int, reading: Reading | None) -> None:
        tensors, has_choice = self.tensors, reading is not None
        for position in range(start, len(self.order)):
            node = self.order[position]
            if node.name in self.inputs or tensors.new.keys().isdisjoint(node.inputs):
                continue
            if reading is None:
                options = self._options(node)
                if not options:
                    raise _untold(self.graph, node, "how they follow from the input cannot be told")
                reading = options[0]
                self.untried += [(position, other) for other in options[:0:-1]]
                has_choice |= len(options) > 1
            self.chosen[node.name] = reading
            inputs, reading = self._read(node, reading), None
            # A conflict that no choice led to is left to the check of the result, which knows the dead branches.
            # Little is known past it, so it is also the likely cause if the sizes there cannot be told.
            conflict = self.facts.conflict_at(node, inputs)
            if conflict and not self.facts.conflict_at(node, list(map(tensors.before, node.inputs))):
                error = GraphError(f"the graph cannot take that shape: {self.graph.describe(node)}: {conflict}")
                if has_choice:
                    raise error
                self.conflict = self.conflict or error
            for port, fact in enumerate(self._outputs(node, inputs)):
                tensors.new[make_ref(node.name, port)] = fact

    def _options(self, node: Node) -> list[Reading]:
        distinct: dict[tuple[Fact, ...], Reading] = {}
        for reading in readings(self.tensors, node):
            distinct.setdefault(tuple(self._read(node, reading)) if reading else self._as_written(node), reading)
        return list(distinct.values())

    def _as_written(self, node: Node) -> tuple[Fact, ...]:
        return tuple(map(self.tensors.after, node.inputs))

    def _read(self, node: Node, reading: Reading) -> list[Fact]:
        inputs = list(self._as_written(node))
        for (index, item), extent in reading.items():
            items = list(inputs[index].items or ())
            items[item] = self.tensors.value(extent)
            inputs[index] = Fact.of_items(items, inputs[index].dtype)
        return inputs

    def _outputs(self, node: Node, inputs: Sequence[Fact]) -> list[Fact]:
        if node.op in MERGES:  # What comes round a loop is not known yet, and is taken to keep its shape.
            changed = [fact for ref, fact in zip(node.inputs, inputs, strict=True) if ref in self.tensors.new]
            return [_no_surer(reduce(Fact.join, changed), self.tensors.before(node.name))]
        if axes := globally_pooled_axes(self.tensors, node):
            sizes = enumerate(inputs[0].sizes or ())
            inputs = [Fact(inputs[0].dtype, [node.attrs["ksize"][i] if i in axes else size for i, size in sizes])]
        callees = [node.op] if node.op in self.graph.functions else []
        if node.op in CALLS or node.op in IFS or node.op in CASES or node.op in WHILES:
            callees = [ref.name for ref in function_refs(node.attrs)]
        arguments = inputs[1:] if node.op in IFS or node.op in CASES else inputs
        results = [found for name in callees if (found := self._call(node, name, arguments)) is not None]
        if not callees or len(results) < len(callees):
            return self.facts.infer_node(node, inputs)
        outputs = inputs if node.op in WHILES else [reduce(Fact.join, each) for each in zip(*results, strict=False)]
        return [_no_surer(fact, self.tensors.before(make_ref(node.name, port))) for port, fact in enumerate(outputs)]

    def _call(self, node: Node, name: str, arguments: Sequence[Fact]) -> list[Fact] | None:
        function = self.graph.functions.get(name)
        if function is None or function.is_polymorphic or name in self.callers or len(self.callers) >= _MAX_DEPTH:
            return None
        try:
            body, facts = function_body(self.graph, name), self.root.in_function(name)
        except GraphError:  # It is broken, or holds an op that we do not know.
            return None
        pairs = zip(body.inputs.values(), arguments, strict=False)
        inputs = {ref: _no_surer(fact, facts[ref]) for ref, fact in pairs}
        inner = _Search(body, self.root, facts, inputs, self.functions, (*self.callers, name))
        # Another call may give it other sizes, so it reads them from its tensors.
        if (edited := inner.edited(is_final=False)) is not body:
            self.functions[name] = make_function(name, edited, like=function)
        return [inner.tensors.after(ref) for key, ref in body.outputs.items() if not key.startswith("^")]

    def edited(self, *, is_final: bool) -> Graph:
        build = Builder(self.graph)
        for name, reading in self.chosen.items():
            node = self.graph.nodes[name]
            if axes := globally_pooled_axes(self.tensors, node):
                build.add(global_pool(build, self.tensors, node, axes, is_final=is_final))
            inputs = list(node.inputs)
            for index in sorted({index for index, _ in reading}):
                old = self.tensors.after(inputs[index]).items or ()
                extents = {
                    item: extent
                    for (which, item), extent in reading.items()
                    if which == index and self.tensors.value(extent) != old[item]
                }
                if extents:
                    inputs[index] = self._vector(build, node, inputs[index], extents, is_final=is_final)
            if tuple(inputs) != node.inputs:
                build.add(node.replace(inputs=inputs))
        after = build.graph()
        return after if after is self.graph else without_orphans(self.graph, after)

    def _vector(self, build: Builder, node: Node, ref: Ref, extents: Mapping[int, Extent], *, is_final: bool) -> Ref:
        fact, name = self.tensors.after(ref), f"{node.name}/size"
        dtype, items = fact.dtype or DType.int32, list(fact.items or ())
        is_free = node.op == "Reshape" and len(extents) == 1 and -1 not in items and 0 not in items
        if not is_final:  # What is computed from the example's sizes is no constant.
            items = list(self.tensors.written(ref))
        for item, extent in extents.items():
            items[item] = self.tensors.value(extent) if is_final else None
            if is_free and (item == 0 or not isinstance(items[item], int)):
                items[item] = -1
        # A constant in a branch or a loop gets there by its control inputs.
        controls = self.graph.nodes[producer(ref)].control_inputs
        if fact.value is not None and ref not in self.tensors.new and self.graph.nodes[producer(ref)].op != "Const":
            controls = (producer(ref),)
        if all(isinstance(item, int) for item in items):
            return build.const(items, dtype, name=name, control_inputs=controls)
        return build.op(
            "Pack", [self._item(build, ref, i, size, extents, dtype, name) for i, size in enumerate(items)], name=name
        )

    def _item(
        self, build: Builder, ref: Ref, item: int, size: object, extents: Mapping[int, Extent], dtype: DType, name: str
    ) -> Ref:
        if isinstance(size, int):
            return build.const(size, dtype, name=name)
        return extents[item].emit(build, dtype, name) if item in extents else element(build, ref, item, name)


def _no_surer(new: Fact, old: Fact) -> Fact:
    """Where a loop or several calls give a tensor many sizes, one of them tells nothing."""
    if old.sizes is None or new.sizes is None or len(old.sizes) != len(new.sizes):
        return old if old.sizes is None else new
    if new.shape == old.shape and (old.value is None or new == old):
        return old
    sizes = [size if isinstance(was, int) else was for size, was in zip(new.sizes, old.sizes, strict=True)]
    return new if old.value is not None else Fact(new.dtype, sizes)
