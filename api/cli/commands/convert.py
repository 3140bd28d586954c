import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, add_target, load_graph, save_graph


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "convert",
        convert,
        summary="write a model as text, binary or a SavedModel, with its variables frozen",
        example="graphdef convert model.pb model.pbtxt\n"
        "graphdef convert export/ frozen.pb --signature serving_default\n"
        "graphdef convert graph.pbtxt export/ --checkpoint model.ckpt-1000 --output logits",
    )
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    add_target(parser)


def convert(args: argparse.Namespace) -> None:
    save_graph(load_graph(args.model, args), args.target, keep_layout=args.keep_layout)
