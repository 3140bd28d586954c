"""Finding the runs of steps in a plan that oneDNN can do as a whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphdef.interp.backends.onednn.costs import is_dominated_by_copying, is_worthwhile
from graphdef.interp.backends.onednn.expressions import Expressions, constant
from graphdef.interp.backends.onednn.idioms import Idiom, with_idioms
from graphdef.interp.backends.onednn.operations import Declined, NativeTensor, decline_unless
from graphdef.interp.backends.onednn.tracing import Seen, is_plain, seen
from graphdef.interp.backends.onednn.translation import TRANSLATIONS, translate
from graphdef.interp.partition import cut, with_steps
from graphdef.interp.steps import Loop, Plan, Step
from graphdef.ir.analysis.jumps import nodes_before_jumps
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.formulas import FORMULAS
from graphdef.ir.ops.traits import ADDITIONS, JOINS, SIZE_ARITHMETIC

# Graphs with an unknown batch size use these to work out a shape.
_SIZE_OPS = SIZE_ARITHMETIC | ADDITIONS | JOINS | {"FloorDiv"}
_OFFERED_OPS = _SIZE_OPS | {"Shape", *TRANSLATIONS, *FORMULAS}


def _truncate(table: dict[int, Any], count: int) -> None:
    while len(table) > count:
        table.popitem()


class Stretch:
    """Consecutive steps as operations, for the shapes that were traced.

    By slot, it reads `inputs`, needs to find `assumed` sizes, and computes `values` and `sizes`.
    """

    def __init__(self, plan: Plan, traced: Mapping[int, Seen | None], last_reads: Mapping[int, int]) -> None:
        self._plan, self._traced, self._last_reads = plan, traced, last_reads
        self.steps: list[Step] = []
        self.build = Expressions()
        self.inputs: dict[int, NativeTensor] = {}
        self.assumed: dict[int, Array] = {}
        self.values: dict[int, NativeTensor] = {}
        self.sizes: dict[int, Array] = {}
        self.end = 0

    @property
    def work(self) -> int:
        return sum(operation.work for operation in self.build.operations)

    def live(self, computed: Mapping[int, Any]) -> list[int]:
        """Those of its slots that are read after it."""
        return [slot for slot in computed if self._last_reads.get(slot, -1) > self.end]

    def take(self, part: Step | Loop | Idiom, index: int) -> bool:
        if isinstance(part, Loop) or (isinstance(part, Step) and not is_plain(part)):
            return False
        counts = len(self.build.operations), len(self.inputs), len(self.assumed)
        try:
            if isinstance(part, Idiom):
                self._take_idiom(part)
            elif not self._take_sizes(part):
                self._translate(part)
        except (Declined, GraphError):
            del self.build.operations[counts[0] :]
            _truncate(self.inputs, counts[1])
            _truncate(self.assumed, counts[2])
            return False
        self.steps += part.steps if isinstance(part, Idiom) else [part]
        for operation in self.build.operations[counts[0] :]:
            operation.node = self.steps[-1].node
        self.end = index
        return True

    def _take_idiom(self, idiom: Idiom) -> None:
        source = self._operand(idiom.source)
        assert isinstance(source, NativeTensor)
        self.values[idiom.steps[-1].outputs[0]] = idiom.express(self.build, source)

    def _take_sizes(self, step: Step) -> bool:
        """Sizes that follow from the shapes of the stretch's own tensors are the same in every run of it."""
        op, results = step.node.op, [self._traced.get(slot) for slot in step.outputs]
        sizes = [result.sizes for result in results if result is not None and result.sizes is not None]
        if op == "Shape":
            is_fixed = step.inputs[0] in self.values or step.inputs[0] in self.inputs
        else:
            known = (slot in self.sizes or self._plan.template[slot] is not None for slot in step.inputs)
            is_fixed = op in _SIZE_OPS and all(known)
        if not is_fixed or len(sizes) != len(results):
            return False
        self.sizes.update(zip(step.outputs, sizes, strict=True))
        return True

    def _translate(self, step: Step) -> None:
        node = step.node
        decline_unless(node.op in TRANSLATIONS, "oneDNN lacks the op")
        first, *others = step.outputs
        expected = self._traced.get(first)
        if expected is None or expected.sizes is not None or any(slot in self._last_reads for slot in others):
            raise Declined("its results are not tame float32 numbers")
        operands = [self._operand(slot) for slot in step.inputs]
        count = len(self.build.operations)
        result = translate(self.build, node.op, self._plan.block.scope.graph.attrs_of(node), operands)
        decline_unless(not any(map(is_dominated_by_copying, self.build.operations[count:])), "NumPy is faster")
        decline_unless(result.shape == expected.shape, "TensorFlow gives it another shape")
        self.values[first] = result

    def _operand(self, slot: int) -> NativeTensor | Array:
        for table in (self.values, self.inputs, self.sizes):
            if slot in table:
                return table[slot]
        fixed: Array | None = self._plan.template[slot]
        found = self._traced.get(slot) if fixed is None else seen(fixed)
        if found is None:
            raise Declined("an input is not tame float32 numbers")
        if fixed is not None:
            return constant(fixed) if found.sizes is None else fixed
        if found.sizes is None:
            return self.inputs.setdefault(slot, NativeTensor(found.shape))
        return self.assumed.setdefault(slot, found.sizes)


def gathered(plan: Plan) -> Plan:
    """The plan in an order in which the steps that oneDNN may take stand together."""
    parts = cut(plan.block, lambda step: step.node.op in _OFFERED_OPS and is_plain(step))
    return with_steps(plan, [step for part in parts for step in (part if isinstance(part, list) else [part])])


def partition(plan: Plan, traced: Mapping[int, Seen | None], *, eager: bool) -> list[Step | Loop | Stretch]:
    """The plan's steps in order, with each worthwhile run of them as a Stretch."""
    items = with_idioms(plan, traced)
    last_reads = {slot: index for index, item in enumerate(items) for step in _steps(item) for slot in step.reads}
    last_reads |= dict.fromkeys(plan.results, len(items))
    parts: list[Step | Loop | Stretch] = []
    stretch = Stretch(plan, traced, last_reads)
    # oneDNN fuses roundings and has formulas of its own. Before a Floor or the like, that is more than noise.
    sharp = nodes_before_jumps(plan.block.scope.graph.node_list)
    for index, item in enumerate(items):
        if _steps(item)[-1].node.name in sharp or not stretch.take(item, index):
            parts += [*_closed(stretch, eager), *_steps(item)]
            stretch = Stretch(plan, traced, last_reads)
    return [*parts, *_closed(stretch, eager)]


def _steps(item: Step | Loop | Idiom) -> Sequence[Step | Loop]:
    return item.steps if isinstance(item, Idiom) else [item]


def _closed(stretch: Stretch, eager: bool) -> list[Stretch] | list[Step]:
    crossing = [*stretch.inputs.values(), *(stretch.values[slot] for slot in stretch.live(stretch.values))]
    return [stretch] if is_worthwhile(stretch.build.operations, crossing, eager=eager) else stretch.steps
