"""The reference backend's kernels, one file per op family.

A kernel is a plain function:

- It takes one positional argument for each input that the op declares: an array, or a list of arrays where the op
  takes a list. It never writes to them, and may return them or views of them.
- It names the attributes that it needs as keyword-only arguments, and gets defaults filled in. A string arrives as
  `str`, or as `bytes` if the argument is annotated with bytes. An argument with a default of its own may be one
  that only some of its ops declare.
- Three more keywords can be asked for: `op` (its name), `node`, and `context` (state, calls and randomness).
- It returns an array (a NumPy scalar will do), a flat list or tuple for any other number of outputs or for a list
  output, or None for no output. The dtypes must be the declared ones; the interpreter checks and never casts.
- It raises GraphError for what TensorFlow refuses. The interpreter adds the node, has checked the attributes
  against the signature, and has silenced NumPy's floating-point warnings.

Strings are object arrays of `bytes`, and quantised types are plain integers.
"""
