"""From a graph's public names to the signatures of a SavedModel."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from graphdef.ir.analysis.order import ancestors
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import REQUIRED_INPUTS
from graphdef.ir.refs import Ref, producer, split_ref, to_ref
from graphdef.ir.serving import Endpoint
from graphdef.ir.shape import Dims, Shape
from graphdef.parser.models.meta_graph import DEFAULT_SIGNATURE, SPARSE_PARTS

DimsOf: TypeAlias = Callable[[Ref], Dims | None]
Fields: TypeAlias = dict[str, Any]

_PREDICT = "tensorflow/serving/predict"


@attrs.frozen
class KeyedTensors:
    """One signature's tensors, by their keys."""

    endpoint: Endpoint
    inputs: Mapping[str, Ref]
    outputs: Mapping[str, Ref]


def split_interface(graph: Graph, endpoints: Sequence[Endpoint]) -> list[KeyedTensors]:
    """A public name belongs to the signatures with the longest prefix that it has, or else to the default one."""
    if not any(endpoint.name == DEFAULT_SIGNATURE or not endpoint.prefix for endpoint in endpoints):
        endpoints = [*endpoints, Endpoint(DEFAULT_SIGNATURE)]
    prefixes = sorted({endpoint.prefix for endpoint in endpoints}, key=len, reverse=True)
    fallback = next(e.prefix for e in endpoints if e.name == DEFAULT_SIGNATURE or not e.prefix)

    def share(names: Mapping[str, str], prefix: str) -> dict[str, Ref]:
        owned = (name for name in names if next(filter(name.startswith, prefixes), fallback) == prefix)
        return {name.removeprefix(prefix): to_ref(names[name]) for name in owned}

    found = [KeyedTensors(e, share(graph.inputs, e.prefix), share(graph.outputs, e.prefix)) for e in endpoints]
    signatures = [_with_needed_inputs(graph, signature) for signature in found if signature.outputs]
    if not signatures:
        raise GraphError("the graph has no outputs to serve. Name them with --output or with_io.")
    return signatures


def _with_needed_inputs(graph: Graph, signature: KeyedTensors) -> KeyedTensors:
    """After an edit, a signature may need an input that has another one's prefix."""
    inputs, fed = dict(signature.inputs), set(signature.inputs.values())
    public = {to_ref(ref): name for name, ref in graph.inputs.items()}
    for name in sorted(ancestors(graph.nodes, set(signature.outputs.values()) - fed, fed) - fed):
        if graph.nodes[name].op in REQUIRED_INPUTS:
            if name not in public or public[name] in inputs:
                raise GraphError(
                    f"the outputs need {graph.describe(graph.nodes[name])}, which is not among the inputs. "
                    "Add it with --input, or give it a value with `edit --fix`."
                )
            inputs[public[name]] = name
    return attrs.evolve(signature, inputs=inputs)


def signature_defs(graph: Graph, signatures: Sequence[KeyedTensors], dims_of: DimsOf) -> tuple[Graph, Fields]:
    """Each SignatureDef by its name, and the graph with any nodes that they need."""
    build, defs = Builder(graph), {}

    def info(ref: Ref, like: Ref) -> Fields:
        name, port = split_ref(ref)
        if graph.output_dtypes(graph.nodes[producer(like)]) == ():
            return {"name": name, "tensor_shape": Shape()}
        dtype = graph.dtype_of(like) or DType.invalid
        return {"name": f"{name}:{port}", "dtype": dtype, "tensor_shape": Shape(dims_of(like))}

    for signature in signatures:
        declared, latest, inputs = signature.endpoint.declared.fields, dict[Ref, Ref](), {}
        for key, ref in signature.inputs.items():
            latest[ref] = _second_way_in(build, latest[ref], dims_of(ref)) if ref in latest else ref
            inputs[key] = info(latest[ref], ref)
        outputs = {key: info(ref, ref) for key, ref in signature.outputs.items()}
        defs[signature.endpoint.name] = {
            "inputs": _with_composites(inputs, declared.get("inputs", {})),
            "outputs": _with_composites(outputs, declared.get("outputs", {})),
            "method_name": declared.get("method_name") or _PREDICT,
            "defaults": {key: value for key, value in declared.get("defaults", {}).items() if key in inputs},
        }
    return build.graph(), defs


def _second_way_in(build: Builder, ref: Ref, dims: Dims | None) -> Ref:
    """A placeholder that feeds `ref`, since tf.saved_model.load refuses a signature that lists a tensor twice."""
    node = build.nodes[producer(ref)]
    if node.op == "PlaceholderWithDefault" and build.nodes[producer(node.inputs[0])].op == "Placeholder":
        return node.inputs[0]
    if node.op != "Placeholder":
        return ref
    attrs = {"dtype": node.attrs["dtype"], "shape": Shape(dims)}
    other = build.add(Node(build.unique_name(node.name), "Placeholder", attrs=attrs))
    build.add(node.replace(op="PlaceholderWithDefault", inputs=[other], attrs=attrs))
    return other


def _with_composites(infos: Fields, declared: Mapping[str, Any]) -> Fields:
    """Put together again the sparse and other composite tensors that loading took apart."""
    infos = dict(infos)
    for key, old in declared.items():
        composite = old.fields.get("composite_tensor")
        parts = range(len(composite.fields.get("components", ()))) if composite else SPARSE_PARTS
        if not (composite or "coo_sparse" in old.fields) or any(f"{key}/{part}" not in infos for part in parts):
            continue
        found = {part: infos.pop(f"{key}/{part}") for part in parts}
        if composite:
            encoding = {"composite_tensor": {**composite.fields, "components": list(found.values())}}
        else:
            encoding = {"coo_sparse": {f"{part}_tensor_name": info["name"] for part, info in found.items()}}
        infos[key] = {**old.fields, **encoding}
    return infos
