"""Pictures of graphs, through Graphviz."""

from __future__ import annotations

import os
import subprocess
from collections import Counter
from collections.abc import Iterable
from typing import Any

from graphdef.inspecting.wording import plain
from graphdef.ir.bodies import function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra
from graphdef.ir.graph import Graph
from graphdef.ir.node import PLACEHOLDER_OPS, Node
from graphdef.ir.order import execution_order
from graphdef.ir.refs import producer
from graphdef.ir.shape import format_dims
from graphdef.parser.atomic import atomic_write
from graphdef.passes.families import CALLS
from graphdef.passes.pipeline import optimize
from graphdef.passes.shapes import Shapes, infer_shapes

_FORMATS = ("svg", "png", "pdf", "dot")
_COMFORTABLE_BOXES = 80
_MOST_BOXES = 2000  # Graphviz takes minutes beyond this, and nobody can read the result.
_COLORS = {"end": "#d9ead3", "scope": "#dce6f4", "node": "#f3f3f3", "focus": "#ffe599"}


def draw(
    graph: Graph,
    path: str | os.PathLike[str] | None = None,
    *,
    depth: int | None = None,
    focus: str | None = None,
    radius: int = 2,
    function: str | None = None,
) -> Any:
    """A picture with shapes on its edges, as a `graphviz.Digraph`. With `path`, a .svg, .png, .pdf or .dot file too.

    Scopes deeper than `depth` fold into one box; by default, as few as keep the picture small. `focus` shows only
    what lies within `radius` edges of a node, and `function` shows that function's body. Calls are drawn as their
    bodies, and constants are left out.
    """
    graphviz = import_extra("graphviz", extra="draw", purpose="Drawing")
    if function is None and (focus is None or producer(focus) not in graph.nodes):
        graph = _with_calls_opened(graph)
    facts = infer_shapes(graph)
    if function is not None:
        graph, facts = function_body(graph, function), facts.in_function(function)
    if focus is None:
        nodes = _without_constants(graph)
    else:
        focus = producer(graph.fetch_ref(focus))
        nodes = _around(graph, focus, radius)
    box_of = _boxes(graph, nodes, depth, is_folded=focus is None)
    picture = graphviz.Digraph(
        graph_attr={"ranksep": "0.25", "nodesep": "0.25"},
        node_attr={
            "shape": "box",
            "style": "filled,rounded",
            "color": "#999999",
            "fontname": "Helvetica",
            "fontsize": "11",
            "height": "0.3",
        },
        edge_attr={
            "color": "#777777",
            "arrowsize": "0.6",
            "fontname": "Helvetica",
            "fontsize": "9",
            "fontcolor": "#555555",
        },
    )
    ids = _add_boxes(picture, graph, nodes, box_of, focus)
    _add_edges(picture, nodes, {name: ids[box] for name, box in box_of.items()}, facts)
    if path is not None:
        _write(graphviz, picture, os.fspath(path))
    return picture


def _with_calls_opened(graph: Graph) -> Graph:
    """A TensorFlow 2 model is one call, which would be one box."""
    if not any(node.op in CALLS or node.op in graph.functions for node in graph.node_list):
        return graph
    try:
        return optimize(graph, passes=["inline_functions", "remove_identities"])
    except GraphError:  # A broken graph is drawn as it is.
        return graph


def _without_constants(graph: Graph) -> list[Node]:
    """The nodes that are not constants or mere copies of them."""
    hidden = set()
    for node in execution_order(graph.nodes, []):
        is_copy = node.op == "Identity" and all(producer(ref) in hidden for ref in node.inputs)
        if (node.op == "Const" or is_copy) and node.name not in graph.interface_nodes:
            hidden.add(node.name)
    return [node for node in graph.nodes.values() if node.name not in hidden]


def _around(graph: Graph, center: str, radius: int) -> list[Node]:
    near, frontier = {center}, {center}
    for _ in range(min(radius, len(graph.nodes))):
        before = {name for node in frontier for name in graph.nodes[node].predecessors if name in graph.nodes}
        after = {
            reader.name
            for node in frontier
            if node == center or graph.nodes[node].op != "Const"
            for reader in graph.consumers[node]
        }
        frontier = (before | after) - near
        near |= frontier
    return [node for node in graph.nodes.values() if node.name in near]


def _boxes(graph: Graph, nodes: list[Node], depth: int | None, *, is_folded: bool) -> dict[str, str]:
    """The box that each node is drawn in: its own name, or its scope with a final slash."""

    def at(level: int) -> dict[str, str]:
        split = ((node.name, node.name.split("/", level)) for node in nodes)
        return {
            name: name if len(parts) <= level or name in graph.interface_nodes else "/".join(parts[:level]) + "/"
            for name, parts in split
        }

    deepest = min(max((node.name.count("/") + 1 for node in nodes), default=1), 20)
    if depth is not None and depth < 1:
        raise GraphError(f"the depth must be at least 1, not {depth}")
    boxes = at(depth or (1 if is_folded else deepest))
    for level in range(2, deepest + 1) if depth is None and is_folded else ():
        count, finer = len(set(boxes.values())), at(level)
        # One scope around everything would make a picture that shows nothing.
        is_bare = count <= len(graph.interface_nodes) + 3
        if len(set(finer.values())) > (_MOST_BOXES if is_bare else _COMFORTABLE_BOXES):
            break
        boxes = finer
    if (count := len(set(boxes.values()))) > _MOST_BOXES:
        raise GraphError(f"the picture would have {count:,} boxes. Choose a smaller depth, or a node to focus on.")
    return boxes


def _add_boxes(
    picture: Any, graph: Graph, nodes: list[Node], box_of: dict[str, str], focus: str | None
) -> dict[str, str]:
    members: dict[str, list[Node]] = {}
    for node in nodes:
        members.setdefault(box_of[node.name], []).append(node)
    ids = {box: f"n{index}" for index, box in enumerate(members)}  # A name is never an identifier in the DOT text.
    for box, (first, *others) in members.items():
        is_end = first.op in PLACEHOLDER_OPS or first.name in graph.interface_nodes
        role = "scope" if others else "focus" if first.name == focus else "end" if is_end else "node"
        ops = Counter(node.op for node in (first, *others))
        shown = ", ".join(op if count == 1 else f"{count} {op}" for op, count in ops.most_common(4))
        lines = (box if others else first.name, shown + (", ..." if len(ops) > 4 else ""))
        picture.node(ids[box], _label(lines), fillcolor=_COLORS[role])
    return ids


def _add_edges(picture: Any, nodes: list[Node], box_of: dict[str, str], facts: Shapes) -> None:
    shapes: dict[tuple[str, str], dict[str, None]] = {}
    for node in nodes:
        for ref in (*node.inputs, *(f"^{name}" for name in node.control_inputs)):
            source = box_of.get(producer(ref.removeprefix("^")))
            if source is not None and source != box_of[node.name]:
                labels = shapes.setdefault((source, box_of[node.name]), {})
                fact = facts.get(ref)
                labels |= {} if ref.startswith("^") else {format_dims(fact.shape if fact else None): None}
    for (source, target), labels in shapes.items():
        label = _label(f" {dims}" for dims in list(labels)[:3])
        picture.edge(source, target, label, style="solid" if labels else "dashed")


def _label(lines: Iterable[str]) -> str:
    """Text that Graphviz shows as it is. It reads backslashes and entities, and <...> as markup."""
    escaped = (plain(line, 60).replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;") for line in lines)
    return "\\n".join(escaped)


def _write(graphviz: Any, picture: Any, path: str) -> None:
    suffix = os.path.splitext(path)[1].removeprefix(".").lower()
    if suffix not in _FORMATS:
        raise GraphError(f"cannot write {path}: a picture's name must end in .{', .'.join(_FORMATS)}")
    content = picture.source.encode() if suffix == "dot" else render(graphviz, picture, suffix)
    with atomic_write(path) as file:
        file.write(content)


def render(graphviz: Any, picture: Any, file_format: str) -> bytes:
    try:
        return bytes(picture.pipe(format=file_format, quiet=True))
    except graphviz.ExecutableNotFound:
        raise GraphError("drawing needs Graphviz's program `dot`. Install Graphviz, or write a .dot file.") from None
    except subprocess.CalledProcessError as error:
        raise GraphError(f"Graphviz failed: {plain((error.stderr or b'').decode(errors='replace'))}") from None


def notebook_picture(graph: Graph) -> str | None:
    """SVG for a notebook, or None, so that it falls back on `repr`, where there can be no picture."""
    try:
        return render(import_extra("graphviz", extra="draw", purpose="Drawing"), draw(graph), "svg").decode()
    except GraphError:
        return None
