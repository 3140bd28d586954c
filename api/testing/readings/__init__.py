"""Running a graph as TensorFlow does: with its control flow lowered, and its nodes in any order that edges allow."""
