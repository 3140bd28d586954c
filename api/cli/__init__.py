"""The `graphdef` command."""

from graphdef.cli.app import main

__all__ = ["main"]
