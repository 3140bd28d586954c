"""What the commands share: their common options, and reading and writing the graphs that those describe."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from graphdef.cli.exporting import write_onnx
from graphdef.cli.terminal import status_line
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler: TypeAlias = Callable[[argparse.Namespace], int | None]

MODEL_HELP = "a GraphDef or MetaGraph file, a SavedModel folder, or - for standard input"
TARGET_HELP = "what to write: a SavedModel for NAME/, ONNX for .onnx, text for .pbtxt, else binary; - prints text"


def add_command(
    commands: Commands, name: str, run: Handler, *, summary: str, example: str, reads_a_model: bool = True
) -> argparse.ArgumentParser:
    """Add a command with the options that all commands take. `run` gives the exit code, or None for 0."""
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="example:\n" + "\n".join(f"  {line}" for line in example.splitlines()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    if reads_a_model:
        _add_model_options(parser)
    bounds = parser.add_argument_group("limits")
    bounds.add_argument("--max-nesting", type=int, metavar="N", help="how deep messages may nest")
    bounds.add_argument("--max-file-bytes", type=int, metavar="N", help="how large a file may be, after gunzip too")
    bounds.add_argument("--max-tensor-bytes", type=int, metavar="N", help="how large a declared tensor may be")
    bounds.add_argument("--max-live-bytes", type=int, metavar="N", help="how much a run may hold at once")
    bounds.add_argument(
        "--max-work", type=int, metavar="N", help="how much folding, or one run of a check, may compute"
    )
    return parser


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    model = parser.add_argument_group("choosing the model and its interface")
    model.add_argument("--input", action="append", metavar="TENSOR", help="an input (repeat for more)")
    model.add_argument("--output", action="append", metavar="TENSOR", help="an output (repeat for more)")
    model.add_argument("--init", action="append", metavar="NODE", help="a node to run first (repeat for more)")
    model.add_argument(
        "--signature", action="append", metavar="KEY", help="a SavedModel's signature (repeat for more; '*' for all)"
    )
    model.add_argument("--tag", action="append", help="a tag of the meta graph to load (repeat for more)")
    model.add_argument("--checkpoint", metavar="PREFIX", help="the checkpoint that holds the graph's variables")


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="OUT", help=TARGET_HELP)
    parser.add_argument("--keep-layout", action="store_true", help="write text as it was typed, but for what changed")


def named_values(words: Iterable[str]) -> dict[str, str]:
    """Words of the form NAME=VALUE."""
    pairs: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise GraphError(f"{word!r} needs the form NAME=VALUE")
        if name in pairs:
            raise GraphError(f"{name!r} is given twice")
        pairs[name] = value
    return pairs


def load_graph(path: str, args: argparse.Namespace) -> Graph:
    """The graph in `path`, with the interface that the options give."""
    from graphdef.parser import load

    options = load_options(args)
    if _goes_from_folder_to_folder(path, getattr(args, "target", "-")) and not (
        args.signature or args.input or args.output
    ):
        options["signature"] = "*"
    with status_line(f"reading {path}"):
        return with_inputs(load(path, **options), args)


def _goes_from_folder_to_folder(source: str, target: str) -> bool:
    """Whether a SavedModel is read and another is written. They may not be the same."""
    from graphdef.parser.overwriting import SAVED_MODEL_FILES
    from graphdef.saving import format_of

    folder = (os.path.dirname(source) or ".") if os.path.basename(source) in SAVED_MODEL_FILES else source
    if not os.path.isdir(folder) or format_of(target) != "saved_model":
        return False
    if Path(folder).resolve().is_relative_to(Path(target).resolve()):
        raise GraphError(
            f"cannot write {target}: it holds the input, which has more than its signatures. Name a new folder."
        )
    return True


def load_options(args: argparse.Namespace) -> dict[str, Any]:
    signature = args.signature[0] if args.signature and len(args.signature) == 1 else args.signature
    return {
        "signature": signature,
        "tags": args.tag,
        "checkpoint": args.checkpoint,
        "outputs": args.output,
        "init": args.init,
    }


def with_inputs(graph: Graph, args: argparse.Namespace) -> Graph:
    return graph if args.input is None else graph.with_io(args.input)


def save_graph(graph: Graph, path: str, *, keep_layout: bool = False) -> None:
    """How every command writes the graph that it made."""
    from graphdef.saving import format_of, save

    if format_of(path) == "onnx":
        if not write_onnx(graph, path, {}):
            raise GraphError("nothing was written")
        return
    if path == "-":
        from graphdef.parser.layout.writing import file_chunks

        sys.stdout.buffer.writelines(file_chunks(graph, keep_layout=keep_layout))
        return
    with status_line(f"writing {path}"):
        save(graph, path, keep_layout=keep_layout)
