import argparse

from graphdef.cli.exporting import write_onnx
from graphdef.cli.feeds import add_feed_option, read_feeds
from graphdef.cli.options import MODEL_HELP, Commands, add_command, add_target, load_graph, save_graph
from graphdef.cli.targeting import add_for_option, check_for_option, lowered_and_checked
from graphdef.cli.terminal import warn
from graphdef.ir.errors import GraphError


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "convert",
        convert,
        summary="write a model as text, binary, a SavedModel or ONNX, with its variables frozen",
        example="graphdef convert model.pb model.pbtxt\n"
        "graphdef convert model.pb model.onnx --opset 17\n"
        "graphdef convert export/ model.pb --for opencv\n"
        "graphdef convert export/ frozen.pb --signature serving_default\n"
        "graphdef convert graph.pbtxt export/ --checkpoint model.ckpt-1000 --output logits",
    )
    parser.add_argument("model", metavar="IN", help=MODEL_HELP)
    add_target(parser)
    onnx = parser.add_argument_group("for ONNX")
    onnx.add_argument("--opset", type=int, metavar="N", help="the version of ONNX's operators")
    onnx.add_argument(
        "--nchw",
        action="append",
        metavar="NAME",
        help="an input or output to have its channels first (repeat for more)",
    )
    add_for_option(parser)
    parser.add_argument("--no-check", action="store_true", help="do not run the result against the original")
    add_feed_option(parser)


def convert(args: argparse.Namespace) -> int | None:
    from graphdef.saving import format_of

    options = {name: value for name in ("opset", "nchw") if (value := getattr(args, name)) is not None}
    is_onnx = format_of(args.target) == "onnx"
    if not is_onnx and (options or (args.feed and not args.consumer)):
        raise GraphError("--opset, --nchw and --feed are for ONNX. End the name in .onnx to write that.")
    if args.consumer:
        check_for_option(args)
    graph = load_graph(args.model, args)
    if args.consumer:
        lowered = lowered_and_checked(graph, args.consumer, None if args.no_check else read_feeds(args, graph))
        if lowered is None:
            warn("Nothing was written.")
            return 1
        graph = lowered
    if not is_onnx:
        save_graph(graph, args.target, keep_layout=args.keep_layout)
    elif not write_onnx(graph, args.target, None if args.no_check else read_feeds(args, graph), **options):
        warn("Nothing was written.")
        return 1
    return None
