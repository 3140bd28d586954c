"""Deciding whether two graphs do the same, and where they part if they do not."""
