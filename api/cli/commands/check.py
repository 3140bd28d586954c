import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.terminal import say, status_line


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "check",
        check,
        summary="list every structural and shape problem; exit 1 if there is one",
        example="graphdef check model.pbtxt",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--allow-unknown-ops", action="store_true", help="do not count custom ops as problems")


def check(args: argparse.Namespace) -> int:
    from graphdef.inspecting import checking

    graph = load_graph(args.model, args)
    with status_line("checking"):
        problems = checking.check(graph, allow_unknown_ops=args.allow_unknown_ops)
    for problem in problems:
        say(str(problem))
    say(f"{len(problems) or 'no'} problem{'' if len(problems) == 1 else 's'}")
    return 1 if problems else 0
