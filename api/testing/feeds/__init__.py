"""Making up the values that a graph is run on."""
