from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from typing import Any

from graphdef.cli.feeds import add_feed_option, read_feeds
from graphdef.cli.options import MODEL_HELP, Commands, add_command, add_target, load_graph, save_graph
from graphdef.cli.targeting import add_for_option, check_for_option, lowered_and_checked
from graphdef.cli.terminal import say, status_line, warn
from graphdef.ir.errors import counted
from graphdef.ir.graph import Graph


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "optimize",
        optimize,
        summary="make a graph smaller, and check that it gives the same results",
        example="graphdef optimize model.pb small.pb --output logits\n"
        "graphdef optimize model.pb small.pb --pass prune --pass fold_constants --exact",
    )
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    add_target(parser)
    parser.add_argument(
        "--pass",
        dest="passes",
        action="append",
        metavar="NAME",
        help="a pass to run in place of the usual ones, for which `default` stands (repeat for more)",
    )
    parser.add_argument("--skip", action="append", metavar="NAME", help="a pass to leave out (repeat for more)")
    parser.add_argument("--exact", action="store_true", help="change no rounding, and check the result bit for bit")
    parser.add_argument("--no-check", action="store_true", help="do not compare the result with the original")
    add_for_option(parser)
    add_feed_option(parser)


def optimize(args: argparse.Namespace) -> int | None:
    from graphdef.passes.optimizing.optimizations import remove_debug_ops
    from graphdef.passes.optimizing.pipeline import optimize_and_count

    report = warn if args.target == "-" else say  # Standard output may be for the graph alone.
    if args.consumer:
        check_for_option(args)
    before = load_graph(args.model, args)
    feeds = read_feeds(args, before)
    with status_line("optimising"):
        after, removed = optimize_and_count(before, passes=args.passes, skip=args.skip or (), exact=args.exact)
    report(_account(before, after, removed))
    if "remove_debug_ops" in set(args.passes or ()) - set(args.skip or ()):
        before = remove_debug_ops(before)  # That its checks no longer fire is the point, and no difference.
    if args.no_check:
        report("The result is unchecked.")
    elif not _passes_check(before, after, feeds, args.exact, report):
        warn("Nothing was written.")
        return 1
    result = lowered_and_checked(after, args.consumer, None if args.no_check else feeds) if args.consumer else after
    if result is None:
        warn("Nothing was written.")
        return 1
    save_graph(result, args.target, keep_layout=args.keep_layout)
    return None


def _account(before: Graph, after: Graph, removed: Mapping[str, int]) -> str:
    lines = [f"In:  {_contents(before)}", f"Out: {_contents(after)}"]
    changed_by = [name for name, count in removed.items() if count]
    return "\n".join([*lines, f"By:  {', '.join(changed_by)}"] if changed_by else lines)


def _contents(graph: Graph) -> str:
    from graphdef.passes.rewriting.driver import count_nodes

    inner = count_nodes(graph) - len(graph.node_list)
    where = f", {inner:,} of them in {counted(len(graph.functions), 'function')}" if graph.functions else ""
    return counted(count_nodes(graph), "node") + where


def _passes_check(
    before: Graph, after: Graph, feeds: Mapping[str, Any], exact: bool, report: Callable[[str], None]
) -> bool:
    from graphdef.ir.state.initializers import table_initializers
    from graphdef.testing.comparing.comparison import compare

    if not before.init and (starters := table_initializers(before)):
        before, after = before.with_io(init=starters), after.with_io(init=starters)
    with status_line("checking"):
        comparison = compare(before, after, feeds=feeds, exact=exact)
    if comparison.status == "same":
        report(f"Checked by running both. {comparison.message}")
    else:
        warn(comparison.message)
    if comparison.status == "unchecked":
        warn("The result is unchecked.")
    return comparison.status != "different"
