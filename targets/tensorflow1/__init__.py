"""TensorFlow 1.15 as a target."""
