"""Giving inputs other sizes, and making the sizes that are written into the graph follow."""
