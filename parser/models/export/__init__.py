"""Writing a graph as a SavedModel."""
