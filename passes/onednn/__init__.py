"""Rewriting a graph to use TensorFlow's own ops for oneDNN, and back."""
