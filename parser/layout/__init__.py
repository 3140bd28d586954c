"""Writes a graph that was read from text with that text's comments, or with its whole layout."""
