"""Turns the files that people have (pictures, sound, examples as JSON) into the tensor that an input takes."""
