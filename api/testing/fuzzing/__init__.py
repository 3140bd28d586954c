"""Trying a pass or a backend on many graphs, and reporting what was found."""
