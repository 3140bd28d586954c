"""Finding the command, running it, and turning its outcome into an exit code."""

import argparse
import errno
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

from graphdef.cli import commands
from graphdef.cli.terminal import warn
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import limits

BAD_INPUT = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


def build_parser(wanted: str = "") -> argparse.ArgumentParser:
    """The parser for all commands, or only for the wanted one if there is such a command."""
    parser = argparse.ArgumentParser(
        prog="graphdef",
        description="Read, run, rewrite and check TensorFlow graphs, without TensorFlow.",
        epilog="Exit codes: 0 for success, 1 for a difference or a finding, 2 for bad input. "
        "Each command has its own --help, with an example.",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    if wanted in names:
        names = [wanted]
    else:
        from importlib.metadata import version  # It is slow to import, and no command needs it.

        parser.add_argument("--version", action="version", version=f"graphdef {version('graphdef')}")
    for name in names:
        importlib.import_module(f"{commands.__name__}.{name}").add_parser(subparsers)
    return parser


def _stand_in_for_closed_streams() -> None:
    """After `>&-` in a shell, Python has None for the stream. Using a stand-in is an OSError, but warnings just go."""
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def _give_up_on_stdout() -> None:
    """Or Python tries again to write what is left, and complains, when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit code."""
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    _stand_in_for_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            args = build_parser(words[0]).parse_args(words)
        finally:
            sys.stdout.flush()  # Help ends in SystemExit.
        with limits(
            nesting=args.max_nesting,
            file_bytes=args.max_file_bytes,
            tensor_bytes=args.max_tensor_bytes,
            live_bytes=args.max_live_bytes,
            work=args.max_work,
        ):
            code: int = args.run(args) or 0
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        _give_up_on_stdout()
        return BROKEN_PIPE
    except (GraphError, OSError) as error:
        is_closed = isinstance(error, OSError) and error.errno == errno.EBADF
        warn("graphdef: standard input or output is closed" if is_closed else f"graphdef: {error}")
        try:
            sys.stdout.flush()
        except OSError:
            _give_up_on_stdout()
    except MemoryError:
        warn("graphdef: out of memory")
    except KeyboardInterrupt:
        return INTERRUPTED
    return BAD_INPUT
