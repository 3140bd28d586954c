"""Making many valid graphs out of one example.

A `Specimen` is a graph with feeds on which it runs. A mutation edits it on a `Workbench`, and `mend` then makes the
types and shapes of the other nodes fit. A setting puts the result in other surroundings, such as a loop.
"""
