"""The converters, in one file for each op family, named as the kernels' files are.

A converter takes the builder and a `Value` for each input that the op declares, or a list of them where the op takes
a list. It names attributes as a kernel does, and may ask for `op`, `node` and `context`. It returns a `Value`, a list,
or None, and raises GraphError where ONNX cannot keep the op's meaning.

The walk casts each result to its declared type, widens half-precision inputs, and hands an elementwise op its inputs
in whichever layout they lie. A node whose inputs are all constant is computed instead.
"""
