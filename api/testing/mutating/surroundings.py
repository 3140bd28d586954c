"""Settings that take knowledge away from a pass: unknown sizes, fed tensors, control edges and state."""

import numpy as np

from graphdef.ir.dtypes import Array, DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import SWITCHES
from graphdef.ir.refs import Ref, producer
from graphdef.ir.shape import Shape
from graphdef.testing.feeds.values import Flavour, draw_array
from graphdef.testing.generator.draft import require
from graphdef.testing.mutating.constants import other_value
from graphdef.testing.mutating.table import mutation
from graphdef.testing.mutating.workbench import Workbench

_EFFECTS, _FEEDS, _SHAPES = 1, 3, 4


def require_one_frame(bench: Workbench) -> None:
    """A new edge could leave a branch or a loop of Switches."""
    require(not any(node.op in SWITCHES for node in bench.nodes.values()))


@mutation(14, _SHAPES)
def unknown_sizes(bench: Workbench) -> None:
    """The batch size, some sizes, all of them or the rank."""
    names = bench.leaves("Placeholder")
    way, length = bench.choose.below(6), bench.pick(size for name in names for size in bench.known(name).shape)
    for name in names if bench.choose.chance(0.7) else [bench.pick(names)]:
        hidden = [
            (axis == 0, size == length, size == length, bench.choose.chance(), True, True)[way]
            for axis, size in enumerate(bench.known(name).shape)
        ]
        dims = [None if is_hidden else size for is_hidden, size in zip(hidden, bench.known(name).shape, strict=True)]
        bench.add(bench.nodes[name].with_attrs(shape=Shape(None if way == 5 else dims)))


@mutation(12, _FEEDS, swept=True)
def fed_node(bench: Workbench) -> None:
    """A computed tensor or a constant is an input all the same. A constant may become the default of one."""
    require_one_frame(bench)
    kept = {*bench.feeds, *bench.optional, *bench.fetches}
    ref = bench.each(ref for ref in bench.tensors() if ref not in kept and len(bench.ports(producer(ref))) == 1)
    value, dtype = bench.known(ref), bench.type_of(ref)
    is_steady = bench.is_structural(ref)
    other = other_value(bench, ref) if is_steady else draw_array(bench.rng, dtype, value.shape, Flavour.PLAIN)
    require(other.shape == value.shape)
    if bench.is_leaf(ref) and bench.choose.chance(0.3):
        default = bench.op("PlaceholderWithDefault", ref, shape=value.shape, name="x")
        bench.redirect(ref, default)
        ref = default
    bench.feeds[ref] = other
    bench.steady |= {ref} if is_steady else set()


def _waiter(bench: Workbench) -> Node:
    require_one_frame(bench)
    return bench.each(node for node in bench.source.node_list if node.op == "Const" or node.inputs)


def _wait(bench: Workbench, name: str, *others: str) -> None:
    node = bench.nodes[name]
    bench.add(node.replace(control_inputs=dict.fromkeys((*node.control_inputs, *others))))


def _variable(bench: Workbench, value: Array, dtype: DType) -> Ref:
    name = bench.unique_name("v")
    handle = bench.op("VarHandleOp", dtype=dtype, shape=value.shape, shared_name=name, name=f"{name}/handle")
    bench.init.append(bench.op("AssignVariableOp", handle, bench.const(value, dtype), name=f"{name}/init"))
    return handle


@mutation(8, _EFFECTS, swept=True)
def awaited_update(bench: Workbench) -> None:
    """A variable is updated only because a node waits for that, and perhaps read after that node."""
    require(not bench.init)
    node, handle = _waiter(bench), _variable(bench, np.zeros((), np.float32), DType.float32)
    _wait(bench, node.name, bench.op("AssignAddVariableOp", handle, np.float32(1), name="update"))
    if bench.choose.chance():
        last = bench.pick(name for name in sorted(bench.after(node.name)) if name in bench.fetches or name == node.name)
        bench.fetches.append(bench.op("ReadVariableOp", handle, dtype="float32", control_inputs=[last], name="read"))


@mutation(4, _EFFECTS)
def awaited_check(bench: Workbench) -> None:
    node, flag = _waiter(bench), bench.new_input(np.array(True), DType.bool)
    _wait(bench, node.name, bench.op("Assert", flag, [flag], name="check"))


@mutation(4, _EFFECTS)
def awaited_node(bench: Workbench) -> None:
    """Something waits for a node that the pass may remove."""
    node = _waiter(bench)
    require(not bench.init)
    bench.fetches.append(bench.const(np.float32(1), control_inputs=[node.name], name="later"))


@mutation(6, _EFFECTS)
def variable_operand(bench: Workbench) -> None:
    """A leaf becomes a variable, which is overwritten after its first reader, and read again by the others."""
    require_one_frame(bench)
    require(not bench.init)
    name = bench.pick(name for name in bench.leaves() if bench.type_of(name).is_floating and bench.edges(name))
    value, dtype = bench.known(name), bench.type_of(name)
    handle = _variable(bench, value, dtype)
    places = {node.name: place for place, node in enumerate(bench.in_order())}
    (first, position), *others = sorted(bench.edges(name), key=lambda edge: places[edge[0].name])
    read = bench.op("ReadVariableOp", handle, dtype=dtype, name="read")
    bench.set_input(first.name, position, read)
    step = draw_array(bench.rng, dtype, value.shape, Flavour.POSITIVE)
    update = bench.op("AssignVariableOp", handle, bench.op("AddV2", read, step), name="update")
    again = bench.op("ReadVariableOp", handle, dtype=dtype, control_inputs=[update], name="read")
    for node, at in others:
        bench.set_input(node.name, at, again)
    bench.fetches += [] if others else [again]


@mutation(2, _EFFECTS)
def random_operand(bench: Workbench) -> None:
    """Each reader of an input gets a draw of its own, from ops that look alike."""
    require_one_frame(bench)
    name = bench.pick(name for name in bench.leaves("Placeholder") if bench.type_of(name).is_floating)
    shape = bench.const(np.array(bench.known(name).shape, np.int32))
    is_shared = bench.choose.chance()
    draw = None
    for node, position in bench.edges(name):
        draw = draw if draw and is_shared else bench.op("RandomStandardNormal", shape, dtype=bench.type_of(name))
        bench.set_input(node.name, position, draw)
