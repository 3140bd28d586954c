"""GraphDef text and bytes to graphs and back; MetaGraphs, SavedModels and checkpoints."""

from graphdef.parser.files import dumps, load, loads, save

__all__ = ["dumps", "load", "loads", "save"]
