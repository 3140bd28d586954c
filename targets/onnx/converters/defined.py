"""Users' ops that are defined by a graph of other ops."""

from graphdef.ir.attributes import FunctionRef
from graphdef.ir.node import Node
from graphdef.ir.ops import traits
from graphdef.targets.onnx.builder import OnnxBuilder, Value
from graphdef.targets.onnx.conversion import ExportContext
from graphdef.targets.onnx.registry import converter


@converter(traits.DEFINED)
def by_definition(
    build: OnnxBuilder, *arguments: Value | list[Value], node: Node, context: ExportContext
) -> list[Value]:
    inputs = [x for given in arguments for x in (given if isinstance(given, list) else [given])]
    return context.call(FunctionRef(node.op, node.attrs), inputs, context.inputs)
