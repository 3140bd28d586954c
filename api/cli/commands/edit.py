import argparse
from collections.abc import Iterator, Sequence
from typing import Any

from graphdef.cli.edit_steps import EDITS
from graphdef.cli.feeds import add_feed_option
from graphdef.cli.options import MODEL_HELP, Commands, add_command, add_target, load_graph, save_graph
from graphdef.cli.terminal import status_line, warn
from graphdef.ir.errors import GraphError, listed
from graphdef.ir.graph import Graph
from graphdef.ir.refs import producer, to_ref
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
    # The files come first, since an edit takes all the words that follow it.
    parser.usage = "%(prog)s IN OUT EDIT [EDIT ...] [options]"
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    add_target(parser)
    add_feed_option(parser)
    parser.set_defaults(edits=[])
    group = parser.add_argument_group("edits")
    for step in EDITS:
        group.add_argument(
            step.option, action=_AddEdit, const=step, nargs=step.nargs, metavar=step.metavar, help=step.help
        )


def edit(args: argparse.Namespace) -> None:
    from graphdef.saving import format_of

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
    with status_line("checking"):
        _refuse_new_problems(original, graph)
    save_graph(graph, args.target, keep_layout=args.keep_layout)
    for note in _interface_notes(graph) if format_of(args.target) == "graphdef" else ():
        warn(f"note: {note}")


def _refuse_new_problems(original: Graph, edited: Graph) -> None:
    from graphdef.inspecting.checking import check

    # A graph whose shapes conflict already is still held to its sound structure.
    for find in check, validate:
        problems = find(edited, allow_unknown_ops=True)
        if not problems:
            return
        if not find(original, allow_unknown_ops=True):
            raise GraphError(f"the edits would break the graph, so nothing was written: {problems[0]}")


def _interface_notes(graph: Graph) -> Iterator[str]:
    """How the interface of the saved file, which declares none, differs from that of the edited graph."""
    saved = graph.replace(declared_inputs=None, declared_outputs=None, declared_init=None)
    wanted = dict.fromkeys(map(to_ref, graph.outputs.values()))
    wanted_nodes = set(map(producer, wanted))
    if missing := [ref for ref in wanted if ref not in saved.outputs]:
        yield f"the file will not have {listed(missing)} among its default outputs; ask for them with --output"
    if extra := [name for name in saved.outputs if name not in wanted_nodes]:
        yield f"the file will also have {listed(extra)} among its default outputs; --prune removes them"
    if graph.init != saved.init:
        yield f"the file does not record that {listed(graph.init)} must run first; give --init again"
