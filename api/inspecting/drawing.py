"""Pictures of graphs, through Graphviz."""

from __future__ import annotations

import os
import subprocess
from collections import Counter
from collections.abc import Iterable
from typing import Any

from graphdef.inspecting.wording import plain
from graphdef.ir.analysis.order import execution_order
from graphdef.ir.bodies import function_body
from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra
from graphdef.ir.graph import Graph, require_graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import CALLS, PLACEHOLDERS
from graphdef.ir.refs import producer
from graphdef.ir.shape import format_dims
from graphdef.parser.atomic import atomic_write
from graphdef.passes.optimizing.pipeline import optimize
from graphdef.passes.shapes import Shapes, infer_shapes

_FORMATS = ("svg", "png", "pdf", "dot")
_COMFORTABLE_BOXES = 80
_MOST_BOXES = 2000  # Graphviz takes minutes beyond this, and nobody can read the result.
_COLORS = {"end": "#d9ead3", "scope": "#dce6f4", "node": "#f3f3f3", "focus": "#ffe599"}
_PAGE_STYLE = {"ranksep": "0.25", "nodesep": "0.25"}
_BOX_STYLE = {
    "shape": "box",
    "style": "filled,rounded",
    "color": "#999999",
    "fontname": "Helvetica",
    "fontsize": "11",
    "height": "0.3",
}
_EDGE_STYLE = {"color": "#777777", "arrowsize": "0.6", "fontname": "Helvetica", "fontsize": "9", "fontcolor": "#555555"}
_DEEPEST_SCOPE = 20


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
    require_graph(graph)
    if depth is not None and depth < 1:
        raise GraphError(f"the depth must be at least 1, not {depth}")
    if radius < 0:
        raise GraphError(f"the radius must be at least 0, not {radius}")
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
    picture = graphviz.Digraph(graph_attr=_PAGE_STYLE, node_attr=_BOX_STYLE, edge_attr=_EDGE_STYLE)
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
        frontier = {name for node in frontier for name in _neighbours(graph, node, center)} - near
        near |= frontier
    return [node for node in graph.nodes.values() if node.name in near]


def _neighbours(graph: Graph, name: str, center: str) -> list[str]:
    node = graph.nodes[name]
    before = [other for other in node.predecessors if other in graph.nodes]
    if node.op == "Const" and name != center:  # Its other readers may be anywhere.
        return before
    return [*before, *(reader.name for reader in graph.consumers[name])]


def _boxes_at(graph: Graph, nodes: list[Node], depth: int) -> dict[str, str]:
    """The box that each node is drawn in: its own name, or its scope with a final slash."""
    boxes = {}
    for node in nodes:
        parts = node.name.split("/", depth)
        is_own_box = len(parts) <= depth or node.name in graph.interface_nodes
        boxes[node.name] = node.name if is_own_box else "/".join(parts[:depth]) + "/"
    return boxes


def _boxes_that_fit(graph: Graph, nodes: list[Node]) -> dict[str, str]:
    deepest = max((node.name.count("/") + 1 for node in nodes), default=1)
    boxes = _boxes_at(graph, nodes, 1)
    for depth in range(2, min(deepest, _DEEPEST_SCOPE) + 1):
        finer = _boxes_at(graph, nodes, depth)
        # One scope around everything would make a picture that shows nothing.
        is_bare = len(set(boxes.values())) <= len(graph.interface_nodes) + 3
        if len(set(finer.values())) > (_MOST_BOXES if is_bare else _COMFORTABLE_BOXES):
            break
        boxes = finer
    return boxes


def _boxes(graph: Graph, nodes: list[Node], depth: int | None, *, is_folded: bool) -> dict[str, str]:
    if depth is not None:
        boxes = _boxes_at(graph, nodes, depth)
    elif is_folded:
        boxes = _boxes_that_fit(graph, nodes)
    else:
        boxes = {node.name: node.name for node in nodes}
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
    for box, inside in members.items():
        title = box if len(inside) > 1 else inside[0].name
        picture.node(ids[box], _label((title, _op_counts(inside))), fillcolor=_COLORS[_role(graph, inside, focus)])
    return ids


def _role(graph: Graph, inside: list[Node], focus: str | None) -> str:
    if len(inside) > 1:
        return "scope"
    (node,) = inside
    if node.name == focus:
        return "focus"
    return "end" if node.op in PLACEHOLDERS or node.name in graph.interface_nodes else "node"


def _op_counts(nodes: list[Node]) -> str:
    ops = Counter(node.op for node in nodes)
    shown = [op if count == 1 else f"{count} {op}" for op, count in ops.most_common(4)]
    if len(ops) > len(shown):
        shown.append("...")
    return ", ".join(shown)


def _add_edges(picture: Any, nodes: list[Node], box_of: dict[str, str], facts: Shapes) -> None:
    shapes: dict[tuple[str | None, str], dict[str, None]] = {}
    for node in nodes:
        target = box_of[node.name]
        for ref in node.inputs:
            fact = facts.get(ref)
            labels = shapes.setdefault((box_of.get(producer(ref)), target), {})
            labels[format_dims(fact.shape if fact else None)] = None
        for name in node.control_inputs:
            shapes.setdefault((box_of.get(name), target), {})
    for (source, target), labels in shapes.items():
        if source is not None and source != target:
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
