import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, add_target, load_graph, save_graph


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "convert",
        convert,
        summary="write a graph as text or binary, or freeze a SavedModel",
        example="graphdef convert model.pb model.pbtxt\ngraphdef convert export/ frozen.pb --signature serving_default",
    )
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    add_target(parser)


def convert(args: argparse.Namespace) -> None:
    save_graph(load_graph(args.model, args), args.target, keep_layout=args.keep_layout)
