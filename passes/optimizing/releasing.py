"""Changing the version of TensorFlow that a graph claims, which decides what the passes may put into it."""

import attrs

from graphdef.ir.graph import CONSUMER_VERSION, Graph, Versions
from graphdef.passes.editing.placeholders import with_placeholders_for


def with_producer(graph: Graph, producer: int = CONSUMER_VERSION) -> Graph:
    """The graph, with the same meaning, as if that GraphDef version had written it."""
    stamped = graph.replace(versions=attrs.evolve(graph.versions or Versions(), producer=producer))
    if stamped.versions == graph.versions:
        return graph
    return with_placeholders_for(graph, stamped).replace(versions=stamped.versions)
