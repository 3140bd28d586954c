import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.terminal import say, status_line


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "show",
        show,
        summary="list the nodes, one to a line, with their shapes",
        example="graphdef show model.pb | grep Conv2D\ngraphdef show model.pb --output logits",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)


def show(args: argparse.Namespace) -> None:
    from graphdef.inspecting import listing
    from graphdef.passes.optimizing.pruning import prune

    graph = load_graph(args.model, args)
    with status_line("inferring shapes"):
        text = listing.show(prune(graph) if args.output else graph)
    say(text)
