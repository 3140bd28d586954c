"""The edits of the `edit` command: each is an option, and a function from its words to a graph."""

import argparse
from collections.abc import Callable
from typing import Any

import attrs

from graphdef import passes
from graphdef.cli.feeds import read_feeds, read_value
from graphdef.cli.options import named_values
from graphdef.cli.terminal import warn
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph, hint_if_in_function

Apply = Callable[[Graph, list[str], argparse.Namespace], Graph]


@attrs.frozen
class Edit:
    """`nargs` and `metavar` are argparse's."""

    option: str
    help: str
    apply: Apply
    nargs: int | str = 0
    metavar: str | tuple[str, ...] | None = None


def _size(word: str) -> int | None:
    if word.strip() in ("?", "-1", "None", "none"):
        return None
    if not word.strip().isdecimal():
        raise GraphError(f"{word!r} is not a size: give a number, or ? for any")
    return int(word)


def _dims(word: str) -> list[int | None] | None:
    sizes = word.strip("[]() ")
    if sizes == "*":
        return None
    return [_size(size) for size in sizes.removesuffix(",").split(",")] if sizes else []


def _load(path: str) -> Graph:
    from graphdef.parser import load

    return load(path)


def _join(graph: Graph, words: list[str], args: argparse.Namespace) -> Graph:
    return passes.join(graph, _load(words[0]), named_values(words[1:]) or None)


def _replace(graph: Graph, words: list[str], args: argparse.Namespace) -> Graph:
    replacement, pairs = _load(words[0]), named_values(words[1:])
    fed = set(map(replacement.feed_ref, replacement.inputs))
    inputs = {name: tensor for name, tensor in pairs.items() if replacement.feed_ref(name) in fed}
    outputs = {name: tensor for name, tensor in pairs.items() if name not in inputs}
    if not outputs:
        raise GraphError("say which tensor an output of the replacement replaces, as OUTPUT=TENSOR")
    return passes.replace_subgraph(graph, replacement, inputs=inputs, outputs=outputs)


def _set_weights(graph: Graph, words: list[str], args: argparse.Namespace) -> Graph:
    from graphdef.parser.npz import load_arrays

    return passes.set_weights(graph, load_arrays(words[0]))


def _compress(graph: Graph, words: list[str], args: argparse.Namespace) -> Graph:
    from graphdef.testing.comparing.measuring import measure_error

    dtype: Any = words[0]
    smaller = passes.compress_weights(graph, dtype)
    try:
        for name, error in measure_error(graph, smaller, feeds=read_feeds(args, graph)).items():
            warn(f"{name}: {error}")
    except GraphError as error:
        warn(f"The error that {dtype} causes is not measured: {error}")
    return smaller


def _by_op(edit: Callable[..., Graph]) -> Apply:
    def apply(graph: Graph, ops: list[str], args: argparse.Namespace) -> Graph:
        if missing := set(ops) - {node.op for node in graph.node_list}:
            op = min(missing)
            hint = hint_if_in_function(graph, lambda node: node.op == op)
            raise GraphError(f"no node of the main graph has the op {op!r}.{hint}")
        return edit(graph, lambda node: node.op in ops)

    return apply


def _plain(name: str) -> Apply:
    return lambda graph, words, args: getattr(passes, name)(graph)


def _with(name: str, read: Callable[[list[str]], Any]) -> Apply:
    return lambda graph, words, args: getattr(passes, name)(graph, read(words))


def _each_value(read: Callable[[str], Any]) -> Callable[[list[str]], dict[str, Any]]:
    return lambda words: {name: read(value) for name, value in named_values(words).items()}


def _extract(graph: Graph, words: list[str], args: argparse.Namespace) -> Graph:
    # An earlier edit may have renamed or fixed what --input names.
    return passes.extract(graph, list(graph.inputs) if args.input else None)


def _rename_scope(graph: Graph, words: list[str], args: argparse.Namespace) -> Graph:
    for old, new in named_values(words).items():
        graph = passes.rename_scope(graph, old, new)
    return graph


EDITS = (
    Edit("--extract", "keep only the part between --input and --output", _extract),
    Edit("--remove", "remove these nodes and all that read them; globs work", _with("remove_nodes", list), "+", "NODE"),
    Edit("--remove-op", "the same for every node of these ops", _by_op(passes.remove_nodes), "+", "OP"),
    Edit(
        "--bypass",
        "remove these nodes, and join their readers to their input",
        _with("bypass_nodes", list),
        "+",
        "NODE",
    ),
    Edit("--bypass-op", "the same for every node of these ops", _by_op(passes.bypass_nodes), "+", "OP"),
    Edit(
        "--replace",
        "put in another graph; pair its inputs and outputs with our tensors",
        _replace,
        "+",
        ("FILE", "ITS=OURS"),
    ),
    Edit("--join", "add another graph behind; pair its inputs with our tensors", _join, "+", ("FILE", "ITS=OURS")),
    Edit("--rename", "rename nodes", _with("rename_nodes", named_values), "+", "OLD=NEW"),
    Edit("--rename-scope", "move scopes; an empty one is the root", _rename_scope, "+", "OLD=NEW"),
    Edit("--rename-function", "rename functions", _with("rename_functions", named_values), "+", "OLD=NEW"),
    Edit(
        "--input-shape",
        "set shapes, as in x=?,28,28,1",
        _with("set_input_shapes", _each_value(_dims)),
        "+",
        "NAME=DIMS",
    ),
    Edit(
        "--batch-size",
        "set the first size of every input; ? for any",
        _with("set_batch_size", lambda words: _size(words[0])),
        1,
        "N",
    ),
    Edit(
        "--fix",
        "make constants of inputs, and fold what follows",
        _with("fix_inputs", _each_value(read_value)),
        "+",
        "NAME=VALUE",
    ),
    Edit("--strip-dropout", "remove dropout", _plain("strip_dropout")),
    Edit("--to-nhwc", "turn NCHW ops into NHWC ones, which TensorFlow runs on a CPU", _plain("convert_to_nhwc")),
    Edit("--clear-devices", "let every node run on any device", _plain("clear_devices")),
    Edit("--add-default-attrs", "write out attributes that are left at their default", _plain("add_default_attrs")),
    Edit("--strip-default-attrs", "drop them, for an older TensorFlow", _plain("strip_default_attrs")),
    Edit("--sort", "put the nodes in execution order", _plain("sort_nodes")),
    Edit("--weights", "take constants from a .npz file", _set_weights, 1, "FILE"),
    Edit("--compress-weights", "store weights as float16 or int8, and report the error", _compress, 1, "TYPE"),
    Edit("--inline", "replace calls by their bodies, so that edits can name those nodes", _plain("inline_functions")),
    Edit("--prune", "remove what no output needs", _plain("prune")),
    Edit("--optimize", "run the optimiser; the optimize command also checks its result", _plain("optimize")),
)
