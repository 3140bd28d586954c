import argparse
import json

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_options, with_inputs
from graphdef.cli.terminal import say, status_line


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "summary",
        summary,
        summary="tell what a model is: signatures, inputs, outputs, ops, parameters and FLOPs",
        example="graphdef summary model.pb\ngraphdef summary export/ --json",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--json", action="store_true", help="print JSON, with nothing cut short")


def summary(args: argparse.Namespace) -> None:
    from graphdef.inspecting.summarizing import graph_to_summarize, summarize
    from graphdef.parser.files import read_document

    with status_line(f"reading {args.model}"):
        document = read_document(args.model)
        graph, notes = graph_to_summarize(document, args.model, load_options(args))
        found = summarize(with_inputs(graph, args), document, notes)
    say(json.dumps(found.to_dict(), indent=2) if args.json else str(found))
