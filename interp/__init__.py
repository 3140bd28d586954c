"""Running graphs: the interpreter, its kernels and its backends."""
