"""What an input takes, and how a value's axes can be laid out to fit it."""

import re
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.refs import producer
from graphdef.ir.shape import Dims, format_dims


@attrs.frozen
class FedTensor:
    graph: Graph
    name: str
    dtype: DType | None
    dims: Dims | None

    def __str__(self) -> str:
        return f"{self.name!r} takes {self.dtype or 'an unknown type '}{format_dims(self.dims)}"

    def known_dims(self) -> Dims:
        if self.dims is None:
            raise GraphError(
                f"{self.name!r} has no known rank, so there is no telling which axes it takes. "
                "Give it a shape with `graphdef edit --input-shape`, or feed a .npy file."
            )
        return self.dims

    def sizes(self, layout: str) -> dict[str, int | None]:
        """Its sizes by the letters of a layout such as "NHWC"."""
        return dict(zip(layout, self.known_dims(), strict=True))

    def fits(self, layout: str, sizes: Mapping[str, int]) -> bool:
        """Whether its axes can be those of the layout, where some have these sizes and a batch "N" has one item."""
        if len(layout) != len(self.known_dims()):
            return False
        return all(size in (None, {"N": 1, **sizes}.get(axis, size)) for axis, size in self.sizes(layout).items())

    def one_string(self, content: bytes) -> Array:
        """A scalar, or a batch of one."""
        return np.array(content, object).reshape([1] * len(self.dims or ()))


def fed_tensor(name: str, graphs: tuple[Graph, ...]) -> FedTensor:
    """In the first of the graphs that has it."""
    try:
        ref = graphs[0].feed_ref(name)
    except GraphError:
        if len(graphs) == 1:
            raise
        return fed_tensor(name, graphs[1:])
    graph = graphs[0]
    node = graph.nodes[producer(ref)]
    if node.op.startswith("Placeholder"):
        return FedTensor(graph, name, graph.dtype_of(ref), graph.placeholder_dims(node))
    from graphdef.passes.shapes.inference import infer_shapes

    return FedTensor(graph, name, graph.dtype_of(ref), infer_shapes(graph)[ref].shape)


def arranged(array: Array, axes: str, layout: str) -> Array:
    """An array with those axes, in this layout. Axes that only one of them has are of size 1."""
    sizes = dict(zip(axes, array.shape, strict=True))
    order = sorted(range(len(axes)), key=lambda index: layout.find(axes[index]))
    return array.transpose(order).reshape([sizes.get(axis, 1) for axis in layout])


def computed(op: str, *inputs: Any, **attributes: Any) -> Array:
    """The first output of an op, so that a file is decoded just as a graph would decode it."""
    from graphdef.interp.interpreter import PlainInterpreter

    build = Builder()
    build.op(op, *map(build.const, inputs), name="file", **attributes)
    try:
        result: Array = PlainInterpreter(build.graph()).run({}, ["file"])["file"]
    except GraphError as error:
        raise GraphError(re.sub(r"^node 'file' .*?: ", "", str(error))) from None
    return result
