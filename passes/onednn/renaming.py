"""Rewriting a graph to use TensorFlow's own ops for oneDNN, and back."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from attrs import evolve

from graphdef.ir.dtypes import DType
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.mkl import MKL_OPS, STEPS_AFTER_BIAS
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import producer, split_ref
from graphdef.passes.editing.op_renaming import OpRenaming, rename_ops
from graphdef.passes.onednn.limits import kernel_takes
from graphdef.passes.registry import register
from graphdef.passes.shapes import infer_shapes

Predicate: TypeAlias = Callable[[Graph, Node], bool]
AttrCopier: TypeAlias = Callable[[Graph, Node], dict[str, Any]]

LABEL = b"MklNameChangeOp"
_ONEDNN_ONLY_ATTRS = ("_kernel", "is_filter_const", "workspace_enabled")
_XLA_MARKS = ("_XlaCompile", "_XlaMustCompile", "_xla_compile_id", "_tpu_replicate")
_PLACE = re.compile(r"(job|replica|task):")


def _labelled(graph: Graph, node: Node) -> dict[str, Any]:
    return {**node.attrs, "_kernel": LABEL}


def _labelled_with_filter(graph: Graph, node: Node) -> dict[str, Any]:
    """TensorFlow reorders a constant filter only once."""
    source = graph.nodes.get(producer(node.inputs[1]))
    is_constant = source is not None and source.op == "Const" and source.name not in graph.interface_nodes
    return {**_labelled(graph, node), "is_filter_const": is_constant}


def _pools_over_space(graph: Graph, node: Node) -> bool:
    attrs = graph.attrs_of(node)
    channels = 1 if attrs["data_format"].startswith(b"NC") else -1
    return all(attrs[name][axis] == 1 for name in ("ksize", "strides") for axis in (0, channels))


def _pools_volume(graph: Graph, node: Node) -> bool:
    """With SAME padding, TensorFlow's plain 3-D kernels shift windows that are smaller than their strides."""
    attrs = graph.attrs_of(node)
    is_sparse = any(stride > size + 1 for stride, size in zip(attrs["strides"], attrs["ksize"], strict=False))
    return _pools_over_space(graph, node) and not (is_sparse and attrs["padding"] == b"SAME")


def _convolves_volume(graph: Graph, node: Node) -> bool:
    """The same shift, which needs a stride of at least 3."""
    return bool(node.attrs["padding"] != b"SAME" or max(node.attrs["strides"]) < 3)


def _pads_implicitly(graph: Graph, node: Node) -> bool:
    return bool(node.attrs["padding"] != b"EXPLICIT")


def _hides_outputs_from(first: int) -> Predicate:
    """The last outputs of a batch norm mean nothing, and oneDNN gives them other shapes. Only its gradient may look."""

    def hides_them(graph: Graph, node: Node) -> bool:
        readers = [reader for reader in graph.consumers[node.name] if "FusedBatchNormGrad" not in reader.op]
        refs = [ref for reader in readers for ref in reader.inputs]
        refs += graph.outputs.values() if node.name in graph.interface_nodes else ()
        return all(port < first for name, port in map(split_ref, refs) if name == node.name)

    return hides_them


def _is_known_fusion(graph: Graph, node: Node) -> bool:
    attrs = graph.attrs_of(node)
    first, _, rest = b" ".join(attrs["fused_ops"]).decode(errors="replace").partition(" ")
    is_plain = attrs.get("filter_format", b"HWIO") == b"HWIO" and not attrs.get("transpose_a")
    is_aligned = node.op != "_FusedConv3D" or _convolves_volume(graph, node)
    return is_plain and is_aligned and first == "BiasAdd" and rest in ("", *STEPS_AFTER_BIAS[node.op])


def _row(old: str, applies: Predicate | None = None, copy_attrs: AttrCopier = _labelled) -> OpRenaming:
    def is_eligible(graph: Graph, node: Node) -> bool:
        return _is_float32_on_cpu(graph, node) and (applies is None or applies(graph, node))

    return OpRenaming(old, MKL_OPS[old], applies=is_eligible, copy_attrs=copy_attrs)


TABLE = (
    _row("AvgPool", _pools_over_space),
    _row("AvgPool3D", _pools_volume),
    _row("AvgPool3DGrad", _pools_volume),
    _row("AvgPoolGrad", _pools_over_space),
    _row("BatchMatMul"),
    _row("BatchMatMulV2"),
    _row("Conv2D", None, _labelled_with_filter),
    _row("Conv2DBackpropFilter", _pads_implicitly),
    _row("Conv2DBackpropInput", _pads_implicitly),
    _row("Conv3D", _convolves_volume, _labelled_with_filter),
    _row("Conv3DBackpropFilterV2", _convolves_volume),
    _row("Conv3DBackpropInputV2", _convolves_volume),
    _row("DepthwiseConv2dNative", None, _labelled_with_filter),
    _row("DepthwiseConv2dNativeBackpropFilter"),
    _row("DepthwiseConv2dNativeBackpropInput"),
    _row("Einsum"),
    _row("FusedBatchNorm"),
    _row("FusedBatchNormV2"),
    _row("FusedBatchNormV3", _hides_outputs_from(5)),
    _row("FusedBatchNormGrad", _hides_outputs_from(3)),
    _row("FusedBatchNormGradV2", _hides_outputs_from(3)),
    _row("FusedBatchNormGradV3", _hides_outputs_from(3)),
    _row("MatMul"),
    _row("MaxPool", _pools_over_space),
    _row("MaxPool3D", _pools_volume),
    _row("Softmax"),
    _row("_FusedConv2D", _is_known_fusion, _labelled_with_filter),
    _row("_FusedConv3D", _is_known_fusion, _labelled_with_filter),
    _row("_FusedDepthwiseConv2dNative", _is_known_fusion, _labelled_with_filter),
    _row("_FusedMatMul", _is_known_fusion, _labelled_with_filter),
)


@register
def rewrite_for_onednn(graph: Graph) -> Graph:
    """Give nodes TensorFlow's `_Mkl` ops, wherever those do the same. Nothing else changes."""
    shapes = _ShapeCheck()

    def guarded(row: OpRenaming) -> OpRenaming:
        def applies(scope: Graph, node: Node) -> bool:
            return row.applies is not None and row.applies(scope, node) and shapes.suit(scope, node)

        return evolve(row, applies=applies)

    return rename_ops(graph, map(guarded, TABLE), skip_functions=off_limits_functions(graph))


class _ShapeCheck:
    """Asks whether a node's `_Mkl` kernel takes its shapes, which are inferred once for each scope."""

    def __init__(self) -> None:
        self._scope: Graph | None = None

    def suit(self, scope: Graph, node: Node) -> bool:
        if scope is not self._scope:
            self._shapes, self._scope = infer_shapes(scope), scope
        return kernel_takes(scope, node, lambda ref: self._shapes[ref].shape if ref in self._shapes else None)


@register
def restore_from_onednn(graph: Graph) -> Graph:
    """The inverse of `rewrite_for_onednn`."""
    inverse = [OpRenaming(row.new, row.old, applies=_has_no_workspace, copy_attrs=unlabelled) for row in TABLE]
    return rename_ops(graph, inverse)


def _has_no_workspace(graph: Graph, node: Node) -> bool:
    return not node.attrs.get("workspace_enabled")


def unlabelled(graph: Graph, node: Node) -> dict[str, Any]:
    return {name: value for name, value in node.attrs.items() if name not in _ONEDNN_ONLY_ATTRS}


def _is_float32_on_cpu(graph: Graph, node: Node) -> bool:
    """Whether a node is valid, and sure to find a oneDNN kernel. Those for 16-bit types depend on the processor."""
    signature, attrs = op_signature(node.op), graph.attrs_of(node)
    if signature is None or attrs.get("T") is not DType.float32 or signature.objections(attrs):
        return False
    if len(node.inputs) != len(signature.input_dtypes(attrs)):
        return False
    return "_kernel" not in attrs and not is_off_limits(node)


def is_off_limits(node: Node) -> bool:
    devices = [part.lower().removeprefix("device:") for part in node.device.split("/") if not _PLACE.match(part)]
    is_on_cpu = all(device.partition(":")[0] in ("", "*", "cpu") for device in devices)
    return not is_on_cpu or any(node.attrs.get(mark) for mark in _XLA_MARKS)


def off_limits_functions(graph: Graph) -> set[str]:
    """The functions that TensorFlow may compile, differentiate or run on another device, none of which suits `_Mkl`."""
    library = graph.library

    def callees(nodes: Iterable[Node]) -> list[str]:
        return [name for node in nodes for name in library.callees(node)]

    nodes = [*graph.node_list, *(node for function in library.function_list for node in function.node_list)]
    pending = callees(node for node in nodes if node.op == "SymbolicGradient" or is_off_limits(node))
    pending += [name for name, function in library.functions.items() if any(map(function.attrs.get, _XLA_MARKS))]
    found: set[str] = set()
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += callees(library.functions[name].node_list)
    return found
