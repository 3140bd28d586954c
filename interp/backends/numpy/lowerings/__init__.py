"""How nodes become NumPy calls on buffers, one file per op family.

A lowering takes a `Site` and the node's inputs, each a constant or a view of a buffer. It writes instructions and
gives the results, or gives None to leave the node to its kernel. The kernel has already accepted inputs of these
shapes, so nothing needs checking, but an op that can fail on some values has no lowering.
"""
