"""Making a graph and its feeds as small as they can be while something still fails on them."""
