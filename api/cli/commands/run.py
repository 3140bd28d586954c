import argparse
import os
from collections.abc import Mapping

import numpy as np

from graphdef.cli.feeds import add_feed_option, read_feeds
from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.terminal import say, status_line
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.shape import format_dims


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "run",
        run,
        summary="run a graph, and print or save its outputs",
        example="graphdef run model.pb --feed x=in.npy --output y --save out.npz",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_feed_option(parser)
    parser.add_argument("--save", metavar="FILE", help="write the outputs to this .npz file, and print only shapes")
    parser.add_argument("--backend", default="auto", help="reference, numpy, onednn or a plug-in (default: the best)")
    parser.add_argument("--max-iterations", type=int, metavar="N", help="stop with an error if a loop runs longer")
    parser.add_argument("--profile", action="store_true", help="then time some warm runs, by op and by backend")


def run(args: argparse.Namespace) -> None:
    from graphdef.interp.kernels.control import silenced
    from graphdef.running import Interpreter

    if args.save and os.path.realpath(args.save) in (os.path.realpath(feed.split("=", 1)[-1]) for feed in args.feed):
        raise GraphError(f"cannot write {args.save}: it holds the feeds. Save the outputs under another name.")
    graph = load_graph(args.model, args)
    feeds = read_feeds(args, graph)
    interpreter = Interpreter(graph, backend=args.backend, max_iterations=args.max_iterations)
    with status_line("running"):
        results = interpreter.run(feeds)
    if args.save:
        from graphdef.parser.npz import save_arrays

        save_arrays({name: value for name, value in results.items() if value is not None}, args.save)
    _print_results(results, with_values=not args.save)
    if args.profile:
        with status_line("profiling"), silenced():
            profile = interpreter.profile(feeds)
        say(f"\n{profile}")


def _print_results(results: Mapping[str, Array | None], *, with_values: bool) -> None:
    for name, value in results.items():
        if value is None:
            say(f"{name}: ran")
            continue
        say(f"{name}: {DType.of(value.dtype)}{format_dims(value.shape)}")
        if with_values:
            say(np.array2string(value, threshold=200, max_line_width=120))
