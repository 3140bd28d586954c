"""Which nodes the TensorFlow that wrote a graph can be trusted to run, so that optimising needs no newer one."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

from graphdef.ir.dtypes import DType
from graphdef.ir.graph import CONSUMER_VERSION, Graph, Versions
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature

# An op; or an op and an attribute; or those and a value.
Feature: TypeAlias = tuple[Any, ...]

# For each GraphDef version, what every release with that version or a later one runs on a CPU. Several releases share
# a version, so a feature stands under the first version that began with it. A line is an op, and then attributes that
# may have any value, or `attribute=value`, where * is any but the default.
# What is not listed counts as new, unless the graph has it already.
_ARRIVALS = {
    0: """
        Add T; Sub T; Mul T; Neg T; SquaredDifference T; Relu6 T; Select T; Cast SrcT DstT; Bitcast T type
        Const dtype value; Identity T; NoOp; Reshape T Tshape; Transpose T Tperm; Shape T out_type; Pad T Tpaddings
        ConcatV2 N T Tidx; ReverseV2 T Tidx; ExpandDims T Tdim; Squeeze T squeeze_dims
        BiasAdd T data_format=NHWC data_format=NCHW
        MatMul T transpose_a transpose_b; BatchMatMul T adj_x adj_y
        Conv2D T strides use_cudnn_on_gpu padding=SAME padding=VALID data_format=NHWC data_format=NCHW
        DepthwiseConv2dNative T strides padding=SAME padding=VALID
    """,
    26: "AddV2 T; IdentityN T; Conv2D dilations",  # TensorFlow 1.6
    27: """
        Roll T Tshift Taxis; Conv2D dilations=*
        PartitionedCall Tin Tout f; StatefulPartitionedCall Tin Tout f
    """,  # 1.12
    38: "LeakyRelu T alpha; BatchMatMulV2 T adj_x adj_y; Conv2D padding=EXPLICIT explicit_paddings",  # 1.14
    440: "DepthwiseConv2dNative padding=EXPLICIT explicit_paddings",  # 2.3
}
# No release with a lower version wrote these.
_WITNESSES = {
    ("Conv2D", "dilations"): 26,
    ("AddV2",): 26,
    ("Conv2D", "explicit_paddings"): 38,
    ("BatchMatMulV2",): 38,
    ("FusedBatchNormV3",): 38,
    ("DepthwiseConv2dNative", "explicit_paddings"): 440,
}
# Before TensorFlow 2.1, many kernels had these types alone.
_ALL_TYPES_SINCE = 175
_FIRST_TYPES = (DType.float32, DType.float64, DType.int32, DType.int64)
GROUPED_CONVOLUTIONS_SINCE = 808  # 2.6

_SINCE: dict[Feature, int] = {
    feature: version
    for version, text in reversed(_ARRIVALS.items())
    for op, *words in filter(None, map(str.split, text.replace(";", "\n").splitlines()))
    for feature in [(op,), *((op, *word.split("=")) for word in words)]
}


class Release:
    """The TensorFlow that wrote a graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def version(self) -> int:
        """Old freezing tools dropped `versions`. Such a graph is as old as its nodes allow."""
        declared = (self._graph.versions or Versions()).producer
        return declared or max((_WITNESSES.get(feature, 0) for feature in self._used), default=0)

    def runs(self, node: Node) -> bool:
        if self.version >= CONSUMER_VERSION or op_signature(node.op) is None:
            return True
        return all(self._has(feature) or feature in self._used for feature in _features(node))

    def _has(self, feature: Feature) -> bool:
        if isinstance(feature[-1], DType):
            return feature[-1] in _FIRST_TYPES or self.version >= _ALL_TYPES_SINCE
        return _SINCE.get(feature, CONSUMER_VERSION) <= self.version

    @cached_property
    def _used(self) -> set[Feature]:
        parts = (self._graph.node_list, *(function.node_list for function in self._graph.library.function_list))
        distinct = {(node.op, id(node.attrs)): node for nodes in parts for node in nodes}
        return {feature for node in distinct.values() for feature in _features(node)}


def _features(node: Node) -> Iterator[Feature]:
    yield (node.op,)
    signature = op_signature(node.op)
    for name, value in node.attrs.items():
        spec = signature.attr_specs.get(name) if signature else None
        if spec is None:
            continue
        yield (node.op, name, value.decode("latin-1")) if spec.allowed and type(value) is bytes else (node.op, name)
        if (node.op, name, "*") in _SINCE and value != spec.default:
            yield (node.op, name, "*")
        if spec.allowed and isinstance(value, DType):
            yield (node.op, name, value)
