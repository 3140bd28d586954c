"""SavedModels, MetaGraphs and checkpoints, to graphs that stand alone."""
