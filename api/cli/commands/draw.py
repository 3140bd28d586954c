import argparse

from graphdef.cli.options import MODEL_HELP, Commands, add_command, load_graph
from graphdef.cli.terminal import status_line


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "draw",
        draw,
        summary="draw a picture through Graphviz, with scopes folded and shapes on the edges",
        example="graphdef draw model.pb model.svg\ngraphdef draw model.pb near.png --focus dense/MatMul --radius 3",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("target", metavar="OUT", help="a .svg, .png, .pdf or .dot file")
    parser.add_argument("--depth", type=int, metavar="N", help="fold scopes deeper than this (default: to fit)")
    parser.add_argument("--focus", metavar="NODE", help="draw only this node's neighbourhood")
    parser.add_argument("--radius", type=int, default=2, metavar="N", help="how many edges that reaches (default: 2)")
    parser.add_argument("--function", metavar="NAME", help="draw this function's body")


def draw(args: argparse.Namespace) -> None:
    from graphdef.inspecting import drawing
    from graphdef.passes.optimizing.pruning import prune

    graph = load_graph(args.model, args)
    graph = prune(graph) if args.output else graph
    with status_line("drawing"):
        drawing.draw(graph, args.target, depth=args.depth, focus=args.focus, radius=args.radius, function=args.function)
