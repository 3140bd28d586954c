"""Where in a text a graph or a node was typed, so that saving can keep its comments and its layout."""

from typing import TypeAlias

import attrs


@attrs.frozen(eq=False, repr=False)
class SourceText:
    """A text exactly as it was given, in any encoding. Nothing looks inside until a graph is written."""

    content: str | bytes

    def __repr__(self) -> str:
        return f"<SourceText of length {len(self.content):,}>"


# The text, and how many nodes come before this one in it, those of functions included.
NodeOrigin: TypeAlias = tuple[SourceText, int]
