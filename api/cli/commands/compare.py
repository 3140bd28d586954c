import argparse

from graphdef.cli.feeds import add_feed_option, read_feeds
from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph, named_values
from graphdef.cli.terminal import say, status_line
from graphdef.ir.errors import GraphError


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "compare",
        compare,
        summary="run two graphs on made-up inputs and tell whether they do the same",
        example="graphdef compare model.pb smaller.pb\n"
        "graphdef compare model.pb frozen.pb --feed is_training=false --exact\n"
        "graphdef compare model.pb export/ --pair x=image --pair dense/Softmax=probs\n"
        "graphdef compare model.pb model.pb --backend reference --backend numpy",
    )
    parser.add_argument("before", metavar="A", help=MODEL_HELP)
    parser.add_argument("after", metavar="B", help="the graph to compare with it")
    add_feed_option(parser)
    parser.add_argument(
        "--pair",
        action="append",
        default=[],
        metavar="IN_A=IN_B",
        help="the names that A and B have for one input or output (repeat for more)",
    )
    parser.add_argument("--exact", action="store_true", help="compare bits, and add inputs of extreme sizes")
    parser.add_argument("--backend", action="append", help="the backend for both graphs; give it twice for one each")
    parser.add_argument("--samples", type=int, metavar="N", help="how many inputs to try (default: 9 to 120)")
    parser.add_argument("--seed", type=int, default=0, help="which inputs to make up (default: 0)")


def compare(args: argparse.Namespace) -> int:
    from graphdef import testing

    backends = args.backend or ["reference"]
    if len(backends) > 2:
        raise GraphError("give --backend once for both graphs, or twice for one each")
    before = load_graph(args.before, args)
    # B borrows the interface of A, so that a name which it lacks is a difference and not bad input.
    after = load_graph(args.after, argparse.Namespace(**{**vars(args), "input": None, "output": None, "init": None}))
    feeds = read_feeds(args, before, after)
    with status_line("comparing"):
        result = testing.compare(
            before,
            after,
            feeds=feeds,
            fetches=args.output,
            exact=args.exact,
            backend=(backends[0], backends[-1]),
            samples=args.samples,
            seed=args.seed,
            pairs=named_values(args.pair),
        )
    if result.status == "unchecked":
        raise GraphError(str(result))
    say(str(result))
    if "the second graph lacks" in str(result) or "is not in the graph" in str(result):
        say("If B has other names for the same inputs or outputs, pair them with --pair NAME_IN_A=NAME_IN_B.")
    return 0 if result.ok else 1
