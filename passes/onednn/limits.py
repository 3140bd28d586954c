"""The shapes that TensorFlow's plain kernels take, and its `_Mkl` kernels do not."""

from collections.abc import Callable

from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref
from graphdef.ir.shape import Dims

_MOST_AXES = {"Softmax": 5, "BatchMatMul": 12, "BatchMatMulV2": 12}


def kernel_takes(graph: Graph, node: Node, shape_of: Callable[[Ref], Dims | None]) -> bool:
    """False if the node is known to be beyond the kernel, or may be given a shape in short."""
    # A batch norm in training may be given empty statistics.
    operands = [shape_of(ref) or () for ref in node.inputs[: 1 if "BatchNorm" in node.op else 2]]
    shapes = [*operands, shape_of(node.name) or ()]
    if any(0 in dims for dims in shapes):
        return False
    if node.op in _MOST_AXES:
        return max(map(len, shapes)) <= _MOST_AXES[node.op]
    if node.op == "Conv2DBackpropInput":  # The plain op also takes just a height and a width.
        return operands[0] == (4,)
    if node.op.endswith("Conv3D") and list(map(len, operands)) == [5, 5]:
        x, filters = operands
        channels = {x[1 if graph.attrs_of(node)["data_format"].startswith(b"NC") else -1], filters[-2]}
        return len(channels - {None}) < 2  # Otherwise it works on groups of channels.
    return True
