import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.targeting import add_for_option
from graphdef.cli.terminal import say, status_line
from graphdef.ir.errors import counted
from graphdef.ir.graph import Graph


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "check",
        check,
        summary="list every structural and shape problem; exit 1 if there is one",
        example="graphdef check model.pbtxt\ngraphdef check model.pb --for opencv",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--allow-unknown-ops", action="store_true", help="do not count custom ops as problems")
    add_for_option(parser)


def check(args: argparse.Namespace) -> int:
    from graphdef.inspecting import checking

    graph = load_graph(args.model, args)
    with status_line("checking"):
        problems = checking.check(graph, allow_unknown_ops=args.allow_unknown_ops, target=args.consumer)
    for problem in problems:
        say(str(problem))
    say(f"{len(problems) or 'no'} problem{'' if len(problems) == 1 else 's'}")
    if problems and args.consumer and not checking.check(graph, allow_unknown_ops=True):
        _say_what_lowering_leaves(graph, args.consumer)
    return 1 if problems else 0


def _say_what_lowering_leaves(graph: Graph, consumer: str) -> None:
    from graphdef.targets.fitting import lower, problems_for

    with status_line("lowering"):
        left = problems_for(lower(graph, consumer, strict=False), consumer)
    outcome = f"would leave {counted(len(left), 'problem')}:" if left else "would mend that."
    say("\n  ".join([f"`graphdef convert --for {consumer}` {outcome}", *map(str, left)]))
