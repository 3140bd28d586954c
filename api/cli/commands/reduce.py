import argparse
import tempfile
from pathlib import Path

from graphdef.cli.options import MODEL_HELP, Commands, add_command, add_target, load_graph, save_graph
from graphdef.cli.terminal import say, status_line, warn
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "reduce",
        reduce,
        summary="cut a graph down for as long as a command still fails on it",
        example="graphdef reduce model.pb tiny.pbtxt --command 'my-converter {in}' --match 'bad axis'\n"
        "graphdef reduce model.pb tiny.pbtxt --pass my_module:my_pass",
    )
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    add_target(parser)
    test = parser.add_mutually_exclusive_group(required=True)
    test.add_argument("--command", help="a program that takes the graph as {in}, and must keep its exit code, not 0")
    test.add_argument("--pass", dest="pass_", metavar="PASS", help="a pass that must keep crashing, or stay wrong")
    parser.add_argument("--match", default="", metavar="TEXT", help="text that the failure must keep printing")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="for each run of the command")
    parser.add_argument("--attempts", type=int, default=5000, metavar="N", help="how many smaller graphs to try")


def reduce(args: argparse.Namespace) -> None:
    from graphdef import testing
    from graphdef.testing.feeds.values import all_nodes
    from graphdef.testing.fuzzing.commands import check_command

    if args.command is not None:
        check_command(args.command, "in")
    graph = load_graph(args.model, args)
    failures: list[object] = []
    with status_line() as show:

        def fails_alike(candidate: Graph) -> bool:
            failure, printed = _run_pass(candidate, args) if args.command is None else _run_command(candidate, args)
            failures.append(failure)
            if failure and failure == failures[0] and args.match in printed:
                show(f"{len(all_nodes(candidate)):,} nodes after {len(failures):,} attempts")
                return True
            return False

        small = testing.reduce(graph, fails_alike, attempts=args.attempts)
    save_graph(small, args.target, keep_layout=args.keep_layout)
    report = warn if args.target == "-" else say
    report(f"From {len(all_nodes(graph)):,} nodes to {len(all_nodes(small)):,}, in {len(failures):,} attempts.")
    report(f"Its outputs: {', '.join(small.outputs.values()):.500}")


def _run_command(graph: Graph, args: argparse.Namespace) -> tuple[object, str]:
    """How it failed, if it did, and what it printed."""
    from graphdef.testing.fuzzing.commands import run_command

    with tempfile.TemporaryDirectory(prefix="graphdef-") as folder:
        code, printed = run_command(args.command, graph, Path(folder), args.timeout)
    return "timeout" if code is None else code, printed


def _run_pass(graph: Graph, args: argparse.Namespace) -> tuple[object, str]:
    from graphdef import testing
    from graphdef.testing.fuzzing.commands import import_pass

    function = import_pass(args.pass_)
    try:
        after = function(graph)
    except Exception as error:
        return type(error), str(error)
    if not isinstance(after, Graph):
        raise GraphError(f"the pass gave a {type(after).__name__}, not a Graph")
    result = testing.compare(graph, after)
    return result.status == "different", str(result)
