"""Turning the nodes that some fetches need into a plan."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphdef.interp.backend import REFERENCE
from graphdef.interp.binding import bind, checked_outputs, located, numpy_dtypes, on_contiguous_inputs
from graphdef.interp.registry import Kernel
from graphdef.interp.settings import Intercept, Settings
from graphdef.interp.steps import Block, Loop, Plan, Scope, Step, current_run
from graphdef.interp.values import alias, dereference
from graphdef.ir.analysis.frames import Frame, Frames
from graphdef.ir.analysis.order import CycleError, execution_order
from graphdef.ir.attributes import Attrs, FunctionRef
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.node import Node
from graphdef.ir.ops.binding import Form, form_of, wants_of
from graphdef.ir.ops.traits import EXITS, FORKS, FRAME_CROSSINGS, MERGES, NEXT_ITERATIONS, PLACEHOLDERS
from graphdef.ir.refs import Ref, make_ref, producer, split_ref
from graphdef.ir.shape import format_dims
from graphdef.ir.signature import Signature
from graphdef.ir.tensor import Tensor

_ROUTING_OPS = FORKS | MERGES | FRAME_CROSSINGS
# These pass on a ref variable's own buffer in TensorFlow, so what reads them sees later updates.
_ALIASING_OPS = frozenset({"Identity", "Switch", "Enter"})
_MAX_UNDECLARED_OUTPUTS = 4096


def needed_nodes(scope: Scope, feeds: Sequence[Ref], fetches: Sequence[Ref], targets: Sequence[str]) -> list[Node]:
    """The nodes that must run, each after its inputs."""
    nodes, fed = scope.graph.nodes, set(feeds)
    if len(nodes) != len(scope.graph.node_list):
        [(repeated, _)] = Counter(node.name for node in scope.graph.node_list).most_common(1)
        raise GraphError(f"two nodes are named {repeated!r:.200}")
    found: dict[str, Node] = {}
    pending = [*(producer(ref) for ref in fetches if ref not in fed), *targets]
    while pending:
        node = nodes[pending.pop()]
        if node.name in found or (node.op in PLACEHOLDERS and node.name in fed):
            continue
        # The order must not follow an edge that a feed has cut.
        if not fed.isdisjoint(node.inputs):
            node = node.replace(inputs=[ref for ref in node.inputs if ref not in fed])
        found[node.name] = node
        for name in node.predecessors:
            if name not in nodes:
                hint = did_you_mean(name, nodes)
                raise GraphError(f"{scope.describe(node)} reads {name!r:.200}, but no node has that name.{hint}")
            pending.append(name)
    try:
        return [nodes[node.name] for node in execution_order({name: found[name] for name in nodes if name in found})]
    except CycleError as error:
        owner = "the graph" if scope.function is None else f"function {scope.function!r:.200}"
        through = f", through {listed(error.cycle[1:])}" if len(error.cycle) > 1 else ""
        start = nodes[error.cycle[0]]
        raise GraphError(
            f"{scope.graph.describe(start)}: {owner} has a cycle at {start.name!r:.200}{through}"
        ) from None


_remembered_form = functools.lru_cache(maxsize=2048)(form_of)


class _Kind:
    """What the nodes of one op and one set of attributes have in common. `call` is set if they can share that too."""

    __slots__ = ("call", "dtypes", "form", "gives_reference", "signature")

    def __init__(self, signature: Signature | None, attrs: Attrs) -> None:
        self.signature, self.gives_reference = signature, _gives_reference(signature)
        # A constant stays out of the cache, which would keep its weights alive.
        self.form = form_of(signature, attrs) if "value" in attrs else _remembered_form(signature, attrs)
        self.dtypes: tuple[np.dtype[Any], ...] | None = None
        self.call: Kernel | None = None


class Planner:
    """Makes one plan. `context_of` gives a node's `Context`, and `function` gives a function of the library."""

    def __init__(
        self,
        scope: Scope,
        settings: Settings,
        context_of: Callable[[Node], object],
        function: Callable[[FunctionRef, Node], Callable[[Sequence[Any]], list[Any]]],
    ) -> None:
        self.scope, self.graph, self.backend = scope, scope.graph, settings.backend
        self.context_of, self.function, self.settings = context_of, function, settings
        self.template: list[Any] = []
        self.constants: list[tuple[Node, int]] = []
        self.slot_of: dict[Ref, int] = {}
        self.dtype_of: dict[int, DType | None] = {}
        self.kinds: dict[str, _Kind] = {}
        self.shared_kinds: dict[tuple[str, object], _Kind] = {}
        self.overridden = {op for backend in self.backend.chain() for op in backend.kernels}.union(self.graph.functions)
        self.outputs_of: dict[str, list[int]] = {}
        self.token_of: dict[str, int] = {}  # For a node that may be dead, the slot that tells.
        self.maybe_dead: set[int] = set()
        self.maybe_reference: set[int] = set()
        self.awaited: set[str] = set()

    def plan(self, nodes: Sequence[Node], feeds: Sequence[Ref], fetches: Sequence[Ref]) -> Plan:
        """`nodes` are those from `needed_nodes`."""
        for ref in feeds:
            self.slot_of[ref] = self._new_slot(self.graph.dtype_of(ref))
        frames = Frames(nodes, self.scope.describe, set(feeds))
        self.awaited = {name for node in nodes for name in node.control_inputs}
        self._allocate(nodes, fetches)
        for ref in fetches:
            frame = frames.of_outputs.get(producer(ref), frames.root)
            if frame is not frames.root:
                raise GraphError(f"{ref!r:.200} cannot be fetched: it is {frame}")
        # A node without outputs gives the None in a slot of its own.
        results = [self.slot_of[ref] if ref in self.slot_of else self._new_slot(None) for ref in fetches]
        block = Block(self.scope, self._steps(frames.root, None), kept=set(results))
        indirect = [
            (index, self.graph.nodes[producer(fetches[index])])
            for index, slot in enumerate(results)
            if slot in self.maybe_dead or slot in self.maybe_reference
        ]
        return Plan(block, self.template, self.constants, results, indirect)

    def _new_slot(self, dtype: DType | None) -> int:
        self.template.append(None)
        self.dtype_of[len(self.template) - 1] = dtype
        return len(self.template) - 1

    def _allocate(self, nodes: Sequence[Node], fetches: Sequence[Ref]) -> None:
        """Give every output a slot, before any step is made, since a Merge reads from a later node."""
        ports_read: dict[str, int] = {}
        for name, port in map(split_ref, (*fetches, *(ref for node in nodes for ref in node.inputs if ":" in ref))):
            ports_read[name] = max(ports_read.get(name, 0), min(port + 1, _MAX_UNDECLARED_OUTPUTS))
        read = {ref for node in nodes for ref in node.inputs}
        template, dtype_of, slot_of = self.template, self.dtype_of, self.slot_of
        for node in nodes:
            name = node.name
            self.kinds[name] = kind = self.shared_kinds.get((node.op, id(node.attrs))) or self._kind(node)
            dtypes: Sequence[DType | None] | None = kind.form.output_dtypes
            if dtypes is None:
                dtypes = [None] * ports_read.get(name, int(name in read))
            outputs: list[int] = []
            self.outputs_of[name] = outputs
            for dtype in dtypes:
                slot_of.setdefault(make_ref(name, len(outputs)) if outputs else name, slot := len(template))
                dtype_of[slot] = dtype
                template.append(None)
                outputs.append(slot)
            if kind.gives_reference:
                self.maybe_reference.update(outputs)

    def _kind(self, node: Node) -> _Kind:
        key: tuple[str, object] = (node.op, node.attrs)
        if node.op == "Const":  # Hashing its weights would cost more than sharing saves.
            key = (node.op, node.attrs["dtype"] if self._is_plain_constant(node) else id(node.attrs))
        if key not in self.shared_kinds:
            try:
                self.shared_kinds[key] = _Kind(self.graph.signature(node), node.attrs)
            except GraphError as error:
                raise GraphError(f"{self.scope.describe(node)}: {error}") from None
        kind = self.shared_kinds[node.op, id(node.attrs)] = self.shared_kinds[key]
        return kind

    def _is_plain_constant(self, node: Node) -> bool:
        """Whether it just gives its value, so that only its type matters to the plan."""
        value = node.attrs.get("value")
        is_sound = type(value) is Tensor and value.dtype is node.attrs.get("dtype") and not node.inputs
        return is_sound and node.op not in self.overridden

    def _steps(self, frame: Frame, loop: Loop | None) -> list[Step | Loop]:
        steps: list[Step | Loop] = []
        for member in frame.members:
            if isinstance(member, Frame):
                steps.append(self._loop(member))
                continue
            try:
                step = self._step(member, loop)
            except Exception as error:
                failure = located(error, member, self.scope.describe(member))
                raise failure from failure.__cause__
            if step is not None:
                steps.append(step)
        return steps

    def _loop(self, frame: Frame) -> Loop:
        loop = Loop(frame.enters[0], self.settings.max_iterations)
        for enter in frame.enters:
            is_constant = self.kinds[enter.name].form.attrs["is_constant"]
            (loop.invariants if is_constant else loop.entries).append(self.outputs_of[enter.name][0])
        steps = self._steps(frame, loop)
        loop.body = Block(self.scope, steps, kept={source for source, _ in (*loop.carried, *loop.exits)})
        return loop

    def _step(self, node: Node, loop: Loop | None) -> Step | None:
        kind, outputs = self.kinds[node.name], self.outputs_of[node.name]
        form, signature = kind.form, kind.signature
        if node.op == "Const" and self._is_plain_constant(node):
            if not node.control_inputs:
                self.template[outputs[0]] = node.attrs["value"].array
                self.constants.append((node, outputs[0]))
                return None
            form = form._replace(attrs=node.attrs)
        inputs = self._inputs(node, form)
        backend, call = ("reference", kind.call) if kind.call else self._kernel(node, kind, form)
        step = Step(node, call, inputs, outputs)
        kind.dtypes = kind.dtypes or numpy_dtypes(form.output_dtypes)
        step.backend, step.dtypes, step.context = backend, kind.dtypes, self.context_of
        step.routes = node.op in _ROUTING_OPS or kind.gives_reference
        if self.maybe_dead or step.routes:
            self._track_deadness(step)
        if node.op in ("Placeholder", "PlaceholderV2") and not step.guards:
            dims = format_dims(self.graph.placeholder_dims(node))
            raise GraphError(f"it must be fed, with {form.attrs['dtype']}{dims}")
        if signature is None and self.scope.function is not None and outputs:
            step.call = _with_exactly(len(outputs), step.call)
        if node.op == "Const":
            (value,) = checked_outputs(call(), step.dtypes)
            if not step.guards:
                self.template[outputs[0]] = value
                self.constants.append((node, outputs[0]))
                return None
            step.call = lambda: value
        elif not step.routes:
            if self.backend is REFERENCE and not (signature and signature.takes_refs):
                step.call = on_contiguous_inputs(step.call)
            if self.settings.intercept is not None:
                step.call = _intercepted(step, self.settings.intercept)
        if self.maybe_reference:
            self._track_references(step, form)
        if node.op in EXITS or node.op in NEXT_ITERATIONS:
            if loop is None:
                raise GraphError("it is outside any loop")
            step.outputs = [self._new_slot(None)]
            (loop.exits if node.op in EXITS else loop.carried).append((step.outputs[0], outputs[0]))
        return step

    def _inputs(self, node: Node, form: Form) -> list[int]:
        wanted = form.input_dtypes
        if wanted is not None and len(wanted) != len(node.inputs):
            raise GraphError(f"it takes {len(wanted)} inputs, but has {len(node.inputs)}")
        slots: list[int] = []
        for ref in node.inputs:
            slot = self.slot_of.get(ref)
            if slot is None:
                raise GraphError(f"it reads {ref!r:.200}, but that node has no such output")
            actual, index = self.dtype_of[slot], len(slots)
            if wanted is not None and actual is not wanted[index] and actual is not None:
                raise GraphError(f"its input {index} must be {wanted[index]}, but {ref!r:.200} is {actual}")
            slots.append(slot)
        return slots

    def _kernel(self, node: Node, kind: _Kind, form: Form) -> tuple[str, Kernel]:
        """The node as a function of its inputs, and the name of the backend that gets the first try."""
        if node.op in self.graph.functions:
            callee = self.function(FunctionRef(node.op, form.attrs), node)
            return "reference", lambda *inputs: callee(inputs)
        candidates = self.backend.candidates(node, form.attrs)
        if not candidates:
            raise GraphError(f"the backend {self.backend.name!r} declines it, and there is no reference kernel")
        calls = [(name, bind(kernel, node, form, lambda: self.context_of(node))) for name, kernel in candidates]
        if node.op not in self.overridden and node.op != "Const" and wants_of(candidates[0][1]).extras <= {"op"}:
            kind.call = calls[0][1]
        return calls[0] if calls[0][0] == "reference" else (calls[0][0], _first_to_accept(calls))

    def _track_deadness(self, step: Step) -> None:
        node = step.node
        if node.op not in MERGES and node.op != "ControlTrigger" and self.maybe_dead:
            tokens = [self.token_of[name] for name in node.control_inputs if name in self.token_of]
            step.guards = tuple(dict.fromkeys([*(slot for slot in step.inputs if slot in self.maybe_dead), *tokens]))
        if step.guards or node.op in _ROUTING_OPS:
            self.maybe_dead.update(step.outputs)
        if node.op in MERGES or node.op in FRAME_CROSSINGS:
            self.token_of[node.name] = step.outputs[0]
        elif step.guards and node.name in self.awaited:
            step.token = self.token_of[node.name] = self._new_slot(None)
            self.maybe_dead.add(step.token)

    def _track_references(self, step: Step, form: Form) -> None:
        """Read a ref variable where an op wants its value, at the moment when that op runs."""
        node = step.node
        if self.maybe_reference.isdisjoint(step.inputs):
            return
        step.reads_reference = True
        takes_reference = _takes_reference(self.graph.signature(node), form, len(step.inputs))
        converters = [_unchanged if takes else dereference for takes in takes_reference]
        if node.op in _ALIASING_OPS:
            converters[0], step.routes = alias, True
            self.maybe_reference.update(step.outputs)
        call = _unchanged if node.op == "Identity" else step.call
        step.call = lambda *inputs: call(*[convert(x) for convert, x in zip(converters, inputs, strict=True)])


def _unchanged(value: Any) -> Any:
    return value


def _intercepted(step: Step, intercept: Intercept) -> Kernel:
    call, dtypes = step.call, step.dtypes

    def compute(inputs: Sequence[Any]) -> list[Any]:
        return checked_outputs(call(*inputs), dtypes)

    return lambda *inputs: intercept(step.node, list(inputs), compute)


def _with_exactly(count: int, call: Kernel) -> Kernel:
    """A function reads outputs by their names. Without a signature, those are plain only if it reads all there are."""

    def checked(*inputs: Any) -> Any:
        result = call(*inputs)
        if isinstance(result, list | tuple) and len(result) > count:
            raise GraphError("it has no signature, so which of its outputs the function reads cannot be told")
        return result

    return checked


def _gives_reference(signature: Signature | None) -> bool:
    return signature is not None and any(arg.is_ref for arg in signature.outputs)


def _takes_reference(signature: Signature | None, form: Form, count: int) -> list[bool]:
    if signature is None:
        return [False] * count
    return [arg.is_ref for arg in signature.inputs for _ in range(arg.count(form.attrs))]


def _first_to_accept(calls: Sequence[tuple[str, Kernel]]) -> Kernel:
    def call(*inputs: Any) -> Any:
        for backend, candidate in calls:
            result = candidate(*inputs)
            if result is not NotImplemented:
                current_run.get().backend = backend
                return result
        raise GraphError("every kernel declines these inputs")

    return call
