import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.terminal import say, status_line


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "diff",
        diff,
        summary="list added, removed and changed nodes, attributes and weights; exit 1 if there are any",
        example="graphdef diff old.pb new.pb --ignore-names",
    )
    parser.add_argument("first", metavar="A", help=MODEL_HELP)
    parser.add_argument("second", metavar="B", help="the model to hold against it")
    parser.add_argument("--ignore-order", action="store_true", help="ignore the order of nodes in the file")
    parser.add_argument("--ignore-names", action="store_true", help="pair nodes by their place; ignores order too")


def diff(args: argparse.Namespace) -> int:
    from graphdef.inspecting import diffing
    from graphdef.passes.optimizing.pruning import prune

    graphs = [load_graph(path, args) for path in (args.first, args.second)]
    first, second = map(prune, graphs) if args.output else graphs
    with status_line("comparing"):
        changes = diffing.diff(first, second, ignore_names=args.ignore_names, ignore_order=args.ignore_order)
    for change in changes:
        say(str(change))
    return 1 if changes else 0
