"""Mutations of edges: who reads what, and what is fetched."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import FUSED_BATCH_NORMS
from graphdef.ir.refs import Ref, make_ref, producer, split_ref
from graphdef.testing.feeds.values import Flavour, draw_array
from graphdef.testing.generator.draft import require
from graphdef.testing.mutating.attributes import change_attribute
from graphdef.testing.mutating.constants import other_value
from graphdef.testing.mutating.strictness import takes_type
from graphdef.testing.mutating.table import mutation
from graphdef.testing.mutating.workbench import Workbench

_SMALL_STEPS = ("Identity", "Identity", "Neg", "Neg", "Relu", "Abs", "Square", "Tanh", "StopGradient", "LogicalNot")


def _stranger(bench: Workbench, ref: Ref) -> Ref:
    """A new leaf of this tensor's type and shape, with other values."""
    value, dtype = bench.known(ref), bench.type_of(ref)
    if bench.is_structural(ref) or bench.nodes[producer(ref)].op == "Const":
        other = other_value(bench, ref) if value.size < 5 or bench.is_structural(ref) else bench.redrawn(value)
        return bench.new_const(other, dtype, like=ref)
    if ref in bench.steady:
        return bench.new_input(bench.redrawn(value), dtype, is_steady=True)
    return bench.new_input(draw_array(bench.rng, dtype, value.shape, Flavour.PLAIN), dtype)


def _small_step(bench: Workbench, ref: Ref) -> Ref:
    dtype = bench.type_of(ref)
    ops = (
        op
        for op in _SMALL_STEPS
        if (dtype is DType.bool if op == "LogicalNot" else takes_type(bench.source, op, "T", dtype))
    )
    return bench.op(bench.pick(ops), ref)


def _computed(bench: Workbench) -> list[Ref]:
    return [ref for ref in bench.tensors() if bench.nodes[producer(ref)].inputs]


def _open_ports(bench: Workbench, name: str) -> list[Ref]:
    """A batch norm's last outputs are scratch space, whose contents TensorFlow leaves open."""
    return bench.ports(name)[: 3 if bench.nodes[name].op in FUSED_BATCH_NORMS else None]


@mutation(6, swept=True)
def operand_order(bench: Workbench) -> None:
    node, first, second = bench.each(
        (node, first, second)
        for node in bench.inner_nodes()
        for second, b in enumerate(node.inputs[:6])
        for first, a in enumerate(node.inputs[:second])
        if a != b and bench.dtype_of(a) is bench.dtype_of(b)
    )
    bench.set_input(node.name, first, node.inputs[second])
    bench.set_input(node.name, second, node.inputs[first])


@mutation(6, swept=True)
def other_port(bench: Workbench) -> None:
    """Another output of the same node is read in the place of one, or fetched as well."""
    ref = bench.each(ref for ref in bench.tensors() if len(bench.ports(producer(ref))) > 1)
    other = bench.each(port for port in _open_ports(bench, producer(ref)) if port != ref)
    if bench.choose.chance(0.4) or not bench.edges(ref):
        bench.fetches.append(other if bench.choose.chance() else bench.op("Identity", other))
    else:
        node, position = bench.pick(bench.edges(ref))
        bench.set_input(node.name, position, other)


@mutation(10, swept=True)
def other_source(bench: Workbench) -> None:
    """An operand comes from elsewhere. One that is read twice is the likeliest to be taken for granted."""
    edges = bench.edges()
    repeated = [(node, position) for node, position in edges if len(bench.edges(node.inputs[position])) > 1]
    node, position = bench.each(repeated if bench.script or (repeated and bench.choose.chance(0.6)) else edges)
    ref, later = node.inputs[position], bench.after(node.name)
    alike = [
        other
        for other in bench.tensors()
        if other != ref and producer(other) not in later and bench.dtype_of(other) is bench.dtype_of(ref)
    ]
    alike = [other for other in alike if bench.known(other).shape == bench.known(ref).shape] or alike
    if alike and bench.choose.chance(0.45):
        bench.set_input(node.name, position, bench.pick(alike))
    else:
        bench.set_input(node.name, position, _stranger(bench, ref))


@mutation(4)
def constant_or_input(bench: Workbench) -> None:
    """A constant becomes an input, or an input a constant."""
    name = bench.pick(bench.leaves())
    value, dtype = bench.known(name), bench.type_of(name)
    if name in bench.feeds:
        bench.redirect(name, bench.new_const(value, dtype))
    else:
        bench.redirect(name, bench.new_input(value, dtype, is_steady=bench.is_structural(name)))


@mutation(4)
def extra_node(bench: Workbench) -> None:
    """A node comes between a tensor and one reader or all. It may be a second one like the tensor's own."""
    ref = bench.pick(ref for ref in bench.tensors() if not bench.is_structural(ref) or bench.choose.chance(0.2))
    node = bench.nodes[producer(ref)]
    if node.inputs and ref == node.name and bench.choose.chance(0.3):
        extra = bench.add(node.replace(name=bench.unique_name(node.name), inputs=(ref, *node.inputs[1:])))
    else:
        extra = _small_step(bench, ref)
    edges = [(reader, position) for reader, position in bench.edges(ref) if reader.name != extra]
    if len(edges) > 1 and bench.choose.chance():
        reader, position = bench.pick(edges)
        bench.set_input(reader.name, position, extra)
    else:
        bench.redirect(ref, extra)


@mutation(2)
def bypassed_node(bench: Workbench) -> None:
    ref = bench.pick(_computed(bench))
    operands = bench.nodes[producer(ref)].inputs
    bench.redirect(ref, bench.pick(other for other in operands if bench.dtype_of(other) is bench.dtype_of(ref)))


@mutation(4)
def operand_count(bench: Workbench) -> None:
    """A list of operands gets one more, or one less."""
    node, arg, group = bench.pick(
        (node, arg, group)
        for node in bench.inner_nodes()
        if (signature := bench.source.signature(node)) and not node.op.endswith("Merge")
        for arg, group in zip(signature.inputs, signature.input_groups(bench.source.attrs_of(node)), strict=True)
        if arg.number_attr and isinstance(group, slice)
    )
    items = list(node.inputs[group])
    ref = bench.pick(items)
    if len(items) > 1 and bench.choose.chance(0.3):
        items.remove(ref)
    else:
        way, source = bench.choose.below(3), bench.nodes[producer(ref)]
        if way == 0 and source.inputs:
            ref = make_ref(
                _copy(bench, source, {source.inputs[0]: _stranger(bench, source.inputs[0])}), split_ref(ref)[1]
            )
        items.insert(bench.choose.between(0, len(items)), _stranger(bench, ref) if way == 1 else ref)
    inputs = (*node.inputs[: group.start], *items, *node.inputs[group.stop :])
    bench.add(node.replace(inputs=inputs).with_attrs(**{arg.number_attr: len(items)}))


@mutation(4, swept=True)
def fetched_node(bench: Workbench) -> None:
    candidates = 3 * _computed(bench) + bench.leaves("Const")
    bench.fetches.append(bench.each(ref for ref in candidates if ref not in bench.fetches))


@mutation(5, swept=True)
def second_reader(bench: Workbench) -> None:
    ref = bench.each(ref for ref in bench.tensors() if bench.edges(ref) and ref not in bench.feeds)
    bench.fetches.append(_small_step(bench, ref))


def _copy(bench: Workbench, node: Node, moves: dict[Ref, Ref]) -> str:
    inputs = [moves.get(ref, ref) for ref in node.inputs]
    return bench.add(node.replace(name=bench.unique_name(node.name), inputs=inputs))


@mutation(7)
def second_instance(bench: Workbench) -> None:
    """A node is there twice, with all that follows it, on another operand or with another attribute."""
    first, position = bench.pick(bench.edges())
    later, moves = bench.after(first.name), dict[Ref, Ref]()
    require(not any(bench.source.library.is_stateful(bench.nodes[name]) for name in later))
    way = bench.choose.below(6)
    if way > 1:
        moves[first.inputs[position]] = _stranger(bench, first.inputs[position])
    for node in bench.in_order():
        if node.name in later:
            name = _copy(bench, node, moves)
            moves |= {ref: make_ref(name, split_ref(ref)[1]) for ref in bench.ports(node.name)}
    bench.fetches += [moves[ref] for ref in bench.fetches if ref in moves]
    if way == 1:
        change_attribute(bench, [first])
