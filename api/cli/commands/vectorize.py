import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, add_target, load_graph, save_graph
from graphdef.cli.terminal import status_line, warn
from graphdef.ir.errors import GraphError


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "vectorize",
        vectorize,
        summary="turn a graph for one example into one for a batch",
        example="graphdef vectorize one.pb many.pb --batch image\ngraphdef vectorize pipeline.pb faster.pb --maps",
    )
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    add_target(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--batch", action="append", metavar="TENSOR", help="an input to batch (repeat for more; default: all inputs)"
    )
    what.add_argument("--maps", action="store_true", help="instead, batch before mapping in tf.data pipelines")
    parser.add_argument("--strict", action="store_true", help="fail if any node would need a loop over the rows")


def vectorize(args: argparse.Namespace) -> None:
    from graphdef.passes import batching

    if args.maps and args.strict:
        raise GraphError("--strict does not go with --maps")
    graph = load_graph(args.model, args)
    if args.maps:
        with status_line("vectorising"):
            result = batching.vectorize_maps(graph)
        if result is graph:
            warn("found no map followed by a batch that can be swapped")
    else:
        inputs = args.batch or list(graph.inputs)
        with status_line("vectorising"):
            result = batching.vectorize(graph, inputs, strict=args.strict, on_fallback=lambda each: warn(str(each)))
    save_graph(result, args.target, keep_layout=args.keep_layout)
