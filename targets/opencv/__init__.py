"""The module `dnn` of OpenCV 4 as a target."""
