import argparse
import math
from collections.abc import Mapping

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.terminal import say, status_line, warn
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.ops.traits import VARIABLES
from graphdef.ir.shape import format_dims


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "weights",
        weights,
        summary="list the weights of a model or checkpoint, or write them to a .npz file for `edit --weights`",
        example="graphdef weights model.ckpt-1000\n"
        "graphdef weights model.pb weights.npz\n"
        "graphdef edit model.pb tuned.pb --weights weights.npz",
    )
    parser.add_argument("model", metavar="MODEL", help=f"a checkpoint, {MODEL_HELP}")
    parser.add_argument("arrays", metavar="OUT", nargs="?", help="the .npz file to write; without it, they are listed")


def weights(args: argparse.Namespace) -> None:
    from graphdef.parser import load_checkpoint
    from graphdef.parser.models.checkpoint import names_checkpoint, open_checkpoint
    from graphdef.parser.npz import save_arrays

    if args.arrays == "-":
        raise GraphError("arrays cannot go to standard output; name a .npz file")
    is_checkpoint = names_checkpoint(args.model)
    if is_checkpoint and args.arrays is None:  # Its index tells all that a list needs.
        _list({key: (str(tensor.dtype), tensor.shape) for key, tensor in open_checkpoint(args.model).weights.items()})
        return
    arrays = load_checkpoint(args.model) if is_checkpoint else _weights_of_graph(args)
    if args.arrays is None:
        _list({key: (array.dtype.name, array.shape) for key, array in arrays.items()})
    else:
        with status_line(f"writing {args.arrays}"):
            save_arrays(arrays, args.arrays)
        _count([array.shape for array in arrays.values()])


def _weights_of_graph(args: argparse.Namespace) -> dict[str, Array]:
    from graphdef.passes.editing.weights import get_weights

    graph = load_graph(args.model, args)
    arrays = get_weights(graph)
    if not arrays:
        raise GraphError(f"{args.model} holds no weights. If they are in a checkpoint, give it with --checkpoint.")
    if variables := sum(node.op in VARIABLES for node in graph.node_list):
        warn(
            f"These are the constants, and {variables:,} variables are not among them by name. "
            "To make constants of trained variables, give --checkpoint and --output."
        )
    return arrays


def _list(described: Mapping[str, tuple[str, tuple[int, ...]]]) -> None:
    width = min(max(map(len, described), default=0), 80)
    for key, (dtype, shape) in described.items():
        say(f"{key:<{width}}  {dtype}{format_dims(shape)}")
    _count([shape for _, shape in described.values()])


def _count(shapes: list[tuple[int, ...]]) -> None:
    say(f"{len(shapes):,} arrays with {sum(map(math.prod, shapes)):,} elements")
