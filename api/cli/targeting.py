"""The option --for, and how a command lowers a graph for it."""

import argparse
from collections.abc import Mapping
from typing import Any

from graphdef.cli.terminal import status_line, warn
from graphdef.ir.errors import GraphError, counted
from graphdef.ir.graph import Graph


def add_for_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--for",
        dest="consumer",
        metavar="TARGET",
        help="the program that is to load the model: opencv, tf1.15, or MODULE:NAME for a target of your own",
    )


def check_for_option(args: argparse.Namespace) -> None:
    """Refuse a wrong name, or a format that no target reads, before any work is done."""
    from graphdef.saving import format_of
    from graphdef.targets import find_target

    name, written = find_target(args.consumer).name, format_of(args.target)
    is_binary = written == "graphdef" and args.target.lower().endswith(".pb")
    if written == "onnx" or (name == "opencv" and not is_binary):
        raise GraphError(f"{name} does not load that format. End the name in .pb.")


def lowered_and_checked(graph: Graph, consumer: str, feeds: Mapping[str, Any] | None) -> Graph | None:
    """The graph for the target, checked on these feeds unless they are None. If that fails, say why and give None."""
    from graphdef.ir.ops.traits import CHECKS
    from graphdef.ir.state.initializers import table_initializers
    from graphdef.passes import remove_debug_ops
    from graphdef.targets import find_target, lower
    from graphdef.targets.fitting import problems_for
    from graphdef.testing.comparing.exports import compare_lowered

    target = find_target(consumer)
    with status_line(f"lowering for {target.name}"):
        lowered = lower(graph, target, strict=False)
        problems = problems_for(lowered, target)
    if problems:
        warn(
            "\n".join([*map(str, problems), f"Lowering for {target.name} leaves {counted(len(problems), 'problem')}."])
        )
        return None
    if feeds is None:
        return lowered
    if CHECKS.isdisjoint(target.ops):
        graph = remove_debug_ops(graph)  # That its checks cannot fire there is no difference.
    init = graph.init or [name for name in table_initializers(graph) if name in lowered.nodes]
    with status_line("checking"):
        comparison = compare_lowered(graph.with_io(init=init), lowered.with_io(init=init), feeds)
    warn(comparison.message)
    if comparison.status == "unchecked":
        warn("The result is unchecked.")
    return None if comparison.status == "different" else lowered
