"""Damaged graphs that the readers accept, and everything that a user might do with one."""

import random

import attrs
import numpy as np

import graphdef as gd
from graphdef import passes
from graphdef.ir import AttrPlaceholder, DType, FunctionRef, Node, Shape, Tensor
from support.corpus import RUNNABLE, feeds_of, graph_of, grouped

NUMBERS = [0, 1, -1, 2, -2, 3, 7, 64, 65, 1000, 10**6, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
ODD_VALUES = [
    *(None, 0, -1, True, float("nan"), b"", b"\xff", b"NCHW", (), (0,), (1, 2.0), (b"a",), (Shape(),)),
    *(DType.invalid, DType.string, DType.resource, DType.variant, DType.bool, DType.float16, DType(101), DType(999)),
    *(Shape(), Shape([-5]), Shape([2**40, 2**40]), Shape([0] * 70)),
    *(FunctionRef(""), FunctionRef("f"), AttrPlaceholder("T")),
    *(Tensor(), Tensor(DType.float32, Shape([2**40])), Tensor(DType.int32, Shape([3]), b"abc"), Tensor.of(b"x")),
]  # fmt: skip


def damaged(seed):
    """A graph of the corpus with a few faults, as it comes back from a file, and feeds for it; or None."""
    chance = random.Random(seed)
    groups = grouped(*RUNNABLE) if chance.random() < 0.5 else grouped("programs", "traps")
    case = chance.choice(chance.choice(list(groups.values())))
    graph, feeds = graph_of(case), feeds_of(case)
    if chance.random() < 0.5:
        graph, feeds = _with_constant_feeds(graph, feeds, chance)
    for _ in range(chance.randint(1, 3)):
        graph = _damage(graph, chance)
    try:
        data = bytearray(gd.dumps(graph, binary=True))
        if data and chance.random() < 0.2:
            data[chance.randrange(len(data))] = chance.choice([0, 1, 127, chance.randrange(256)])
        loaded = gd.loads(bytes(data))
        return loaded.with_io(list(feeds), case["fetches"], case.get("init", [])), feeds
    except gd.GraphError:
        return None


def _with_constant_feeds(graph, feeds, chance):
    fixed = {name: value for name, value in feeds.items() if chance.random() < 0.7}
    rest = {name: value for name, value in feeds.items() if name not in fixed}
    return passes.fix_inputs(graph, fixed, fold=False), rest


def _damage(graph, chance):
    functions = graph.library.function_list
    if not functions or chance.random() < 0.4:
        return graph.replace(node_list=_damage_nodes(graph.node_list, graph, chance))
    function = chance.choice(functions)
    signature = function.signature
    args = [
        attrs.evolve(arg, **chance.choice(_ARG_FAULTS)) if chance.random() < 0.3 else arg for arg in signature.inputs
    ]
    changes = chance.choice(
        [
            *[{"node_list": _damage_nodes(function.node_list, graph, chance)}] * 6,
            {"signature": attrs.evolve(signature, inputs=tuple(args))},
            {"signature": attrs.evolve(signature, inputs=signature.inputs[1:], outputs=signature.outputs[::-1])},
            {"signature": attrs.evolve(signature, outputs=signature.outputs[1:])},
            {"ret": dict(zip(function.ret, reversed(function.ret.values()), strict=True))},
            {"control_ret": {"a": chance.choice(["a", *function.nodes])}},
        ]
    )
    return graph.with_functions([function.replace(**changes)])


_ARG_FAULTS = [{"type": DType.string}, {"type": DType.invalid}, {"name": "x"}, {"name": ""}, {"number_attr": "N"}]


def _damage_nodes(nodes, graph, chance):
    if not nodes:
        return nodes
    index, other = chance.randrange(len(nodes)), chance.choice(nodes)
    node = nodes[index]
    inputs, key = list(node.inputs), chance.choice([*node.attrs, *graph.attrs_of(node)] or ["_class"])
    if inputs:
        inputs[chance.randrange(len(inputs))] = chance.choice(
            [*other.inputs, *other.inputs, other.name, f"{other.name}:1"]
        )
    similar = _similar(graph.attrs_of(node).get(key), graph, chance)
    replacements = chance.choice(
        [
            *[[node.with_attrs(**{key: similar})]] * 12,
            *[[node.replace(attrs={**node.attrs, key: chance.choice(ODD_VALUES)})]] * 2,
            *[[node.replace(inputs=inputs)]] * 4,
            [node.replace(inputs=node.inputs[1:])],
            [node.replace(inputs=node.inputs[::-1])],
            [node.replace(inputs=(*node.inputs, other.name))],
            [node.replace(control_inputs=[other.name])],
            [node.replace(op=chance.choice([other.op, "Merge", "Switch", "Exit", "Identity", *graph.functions]))],
            [node.with_attrs(**{key: None})],
            [node, Node(node.name, other.op, other.inputs, attrs=other.attrs)],
            [],
        ]
    )
    return (*nodes[:index], *replacements, *nodes[index + 1 :])


def _similar(value, graph, chance):
    """A value of the same kind, which gets past the check of the signature."""
    match value:
        case bool():
            return not value
        case int():
            return chance.choice(NUMBERS)
        case float():
            return chance.choice([0.0, -1.0, float("inf"), float("nan"), 1e30])
        case tuple() if value:
            items = [_similar(item, graph, chance) if chance.random() < 0.4 else item for item in value]
            return chance.choice([items, items, items, items[1:], items * 2])
        case DType():
            return chance.choice(list(DType))
        case Shape():
            return Shape([chance.choice([None, *NUMBERS]) for _ in range(chance.randrange(5))])
        case FunctionRef():
            return FunctionRef(chance.choice(["f", *graph.functions]))
        case Tensor():
            return _similar_tensor(value, chance)
    return chance.choice(ODD_VALUES)


def _similar_tensor(value, chance):
    try:
        array = value.array.copy()
    except gd.GraphError:
        return value
    if array.size and array.dtype.kind in "iuf" and chance.random() < 0.7:
        with np.errstate(over="ignore"):
            array.flat[chance.randrange(array.size)] = np.array(chance.choice(NUMBERS)).astype(array.dtype)
        return Tensor.of(array, value.dtype)
    return (
        Tensor.of(np.resize(array, [chance.randrange(4) for _ in range(chance.randrange(5))]), value.dtype)
        if array.size
        else value
    )


def _run(backend):
    def run_twice(graph, feeds):
        interpreter = gd.Interpreter(graph, backend=backend, max_iterations=200)
        return [interpreter.run(feeds) for _ in range(1 if backend == "reference" else 3)]

    return run_twice


def _on_graph(name):
    return lambda graph, feeds: gd.dumps(getattr(passes, name)(graph), binary=True)


JOBS = {
    "run": _run("reference"),
    "run fast": _run("auto"),
    "check": lambda graph, feeds: list(map(str, gd.check(graph))),
    "summary": lambda graph, feeds: str(gd.summary(graph)),
    "show": lambda graph, feeds: gd.show(graph),
    "draw": lambda graph, feeds: gd.draw(graph),
    "diff": lambda graph, feeds: gd.diff(graph, passes.clear_devices(graph), ignore_names=True),
    "vectorize": lambda graph, feeds: passes.vectorize(graph, list(feeds)[:1]),
    "batch size": lambda graph, feeds: passes.set_batch_size(graph, 5),
    "extract": lambda graph, feeds: passes.extract(graph, list(graph.nodes)[1:2]),
    "bypass": lambda graph, feeds: passes.bypass_nodes(graph, list(graph.nodes)[-2:-1]),
    "remove": lambda graph, feeds: passes.remove_nodes(graph, list(graph.nodes)[-2:-1]),
    "join": lambda graph, feeds: passes.join(graph, graph, {}),
    "weights": lambda graph, feeds: passes.compress_weights(passes.set_weights(graph, passes.get_weights(graph))),
    **{name: _on_graph(name) for name in ("optimize", "rewrite_for_onednn", "vectorize_maps", "strip_dropout")},
    **{name: _on_graph(name) for name in ("sort_nodes", "add_default_attrs", "prune")},
}


def survives(job, graph, feeds):
    """Whether the job worked; False if it raised a GraphError. Anything else that it raises is a fault."""
    try:
        with gd.limits(tensor_bytes=1 << 22):
            JOBS[job](graph, feeds)
    except gd.GraphError:
        return False
    return True
