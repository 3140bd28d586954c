import argparse
from collections.abc import Sequence
from typing import Any

from graphdef.cli.edit_steps import EDITS
from graphdef.cli.feeds import add_feed_option
from graphdef.cli.options import MODEL_HELP, TARGET_HELP, Commands, add_command, load_graph, save_graph
from graphdef.cli.terminal import status_line, warn
from graphdef.ir.errors import GraphError
from graphdef.ir.validation import validate


class _AddEdit(argparse.Action):
    """Keeps the edits in the order of the command line."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Sequence[Any] | None,
        option: str | None = None,
    ) -> None:
        namespace.edits = [*namespace.edits, (self.const, list(values or ()))]


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "edit",
        edit,
        summary="apply edits, in the order given",
        example="graphdef edit train.pb serve.pb --output probs --fix is_training=false --strip-dropout --prune\n"
        "graphdef edit model.pb head.pb --input pool --output logits --extract --rename pool=features",
    )
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    parser.add_argument("target", metavar="OUT", help=TARGET_HELP)
    add_feed_option(parser)
    parser.set_defaults(edits=[])
    group = parser.add_argument_group("edits")
    for step in EDITS:
        group.add_argument(
            step.option, action=_AddEdit, const=step, nargs=step.nargs, metavar=step.metavar, help=step.help
        )


def edit(args: argparse.Namespace) -> None:
    if not args.edits:
        raise GraphError("give at least one edit; `graphdef edit --help` lists them")
    original = graph = load_graph(args.model, args)
    for step, words in args.edits:
        try:
            with status_line(step.option):
                before, graph = graph, step.apply(graph, words, args)
        except GraphError as error:
            raise GraphError(f"{step.option}: {error}") from None
        change = f"{len(before.node_list):,} -> {len(graph.node_list):,} nodes"
        warn(f"{step.option}: {'nothing to change' if graph is before else change}")
    if (problems := validate(graph, allow_unknown_ops=True)) and not validate(original, allow_unknown_ops=True):
        raise GraphError(f"the edits would break the graph, so nothing was written: {problems[0]}")
    save_graph(graph, args.target)
