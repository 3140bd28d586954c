"""Turning the Switch and Merge nodes of TensorFlow 1 into If, Case and While."""
