"""Giving a SavedModel back the assets that loading read into its graph."""

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.analysis.reachability import without_dead_nodes
from graphdef.ir.builder import Builder
from graphdef.ir.graph import Graph
from graphdef.ir.serving import Serving
from graphdef.ir.state.resources import constant_behind
from graphdef.parser.models.assets import ASSETS, EXTRA_ASSETS, lone_string

_TABLE_FILLERS = ("InitializeTable", "InitializeTableV2")


def with_vocabulary_files(graph: Graph, serving: Serving) -> Graph:
    """Each table that still gets what its file held reads that file again."""
    build, known = Builder(graph), {(words.keys, words.values): words for words in serving.vocabularies}
    for node in (graph.nodes[name] for name in sorted(ancestors(graph.nodes, graph.init)) if known):
        if node.op in _TABLE_FILLERS:
            keys, values = (constant_behind(graph.nodes, ref) for ref in node.inputs[1:])
            if keys is not None and values is not None and (words := known.get((keys, values))):
                path = build.const(words.path, name=f"{node.name}/file")
                op = node.op.replace("Table", "TableFromTextFile")
                build.add(node.replace(op=op, inputs=[node.inputs[0], path], attrs=words.reader.attrs))
    return without_dead_nodes(build.graph())


def assets_of(graph: Graph, serving: Serving) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files that the model needs, by their paths, and the file that a loader must feed to each of some nodes."""
    named = {node.name: path for node in graph.node_list if (path := lone_string(node)) in serving.files}
    needed, served = set(named.values()), ancestors(graph.nodes, graph.outputs.values())
    files = {path: data for path, data in serving.files.items() if path in needed or path.startswith(EXTRA_ASSETS)}
    return files, {name: path.removeprefix(ASSETS) for name, path in named.items() if name not in served}
