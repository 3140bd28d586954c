import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.terminal import say, status_line, warn
from graphdef.ir.errors import GraphError


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "weights",
        weights,
        summary="write a model's weights to a .npz file; `edit --weights` puts them back",
        example="graphdef weights model.pb weights.npz\ngraphdef edit model.pb tuned.pb --weights weights.npz",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("target", metavar="OUT", help="the .npz file to write")


def weights(args: argparse.Namespace) -> None:
    from graphdef.parser.models.resources import VARIABLE_OPS
    from graphdef.parser.npz import save_arrays
    from graphdef.passes.editing.weights import get_weights

    if args.target == "-":
        raise GraphError("arrays cannot go to standard output; name a .npz file")
    graph = load_graph(args.model, args)
    arrays = get_weights(graph)
    if not arrays:
        raise GraphError(f"{args.model} holds no weights. If they are in a checkpoint, give it with --checkpoint.")
    with status_line(f"writing {args.target}"):
        save_arrays(arrays, args.target)
    say(f"{len(arrays):,} arrays with {sum(array.size for array in arrays.values()):,} elements")
    if variables := sum(node.op in VARIABLE_OPS for node in graph.node_list):
        warn(
            f"These are the constants, and {variables:,} variables are not among them by name. "
            "To make constants of trained variables, give --checkpoint and --output."
        )
