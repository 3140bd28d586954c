"""GraphDef text and bytes to graphs and back; MetaGraphs, SavedModels and checkpoints."""
