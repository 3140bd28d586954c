"""GraphDef text and bytes to graphs and back; MetaGraphs, SavedModels and checkpoints."""

from graphdef.parser.files import dumps, load, load_checkpoint, loads, save

__all__ = ["dumps", "load", "load_checkpoint", "loads", "save"]
