"""Random graphs that are valid by construction, and dense in what passes look for.

A graph is a few *moves*. A move is a plain function that adds one op, or a motif of several, to a `Draft`, which
computes each node as it is added, so that a move can look at real shapes and values. Every decision comes from a
`Choices`, behind which stands either a seeded generator or Hypothesis.
"""
