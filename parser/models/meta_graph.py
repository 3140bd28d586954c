"""Picking a meta graph, and reading what it says about its graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, did_you_mean, listed
from graphdef.ir.frozen import Message
from graphdef.ir.graph import Graph
from graphdef.ir.ops.traits import VARIABLES
from graphdef.ir.refs import producer
from graphdef.ir.serving import Endpoint
from graphdef.ir.shape import Shape
from graphdef.parser.binary_reader import decode_message

DEFAULT_SIGNATURE = "serving_default"
EVERY_SIGNATURE = "*"
MAIN_OP = "saved_model_main_op"
_INIT_SIGNATURE = "__saved_model_init_op"
SPARSE_PARTS = ("indices", "values", "dense_shape")


@attrs.frozen
class SignatureTensor:
    """One tensor of a signature."""

    tensor: str
    dtype: DType = DType.invalid
    shape: Shape | None = None


@attrs.frozen
class SignatureTensors:
    inputs: Mapping[str, SignatureTensor]
    outputs: Mapping[str, SignatureTensor]


def _get(message: Message | None, *path: str, default: Any = None) -> Any:
    value: Any = message
    for name in path:
        value = None if value is None else value.fields.get(name)
    return default if value is None else value


@attrs.frozen
class MetaGraph:
    message: Message

    @property
    def graph(self) -> Graph:
        graph: Graph = _get(self.message, "graph_def", default=Graph())
        return graph

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(_get(self.message, "meta_info_def", "tags", default=()))

    @property
    def has_objects(self) -> bool:
        """Whether TensorFlow 2 wrote it."""
        return "object_graph_def" in self.message.fields

    @property
    def restore_op(self) -> str:
        return str(_get(self.message, "saver_def", "restore_op_name", default=""))

    @property
    def signatures(self) -> dict[str, SignatureTensors]:
        declared = _get(self.message, "signature_def", default={})
        return {key: _ports(declared[key]) for key in sorted(declared) if not key.startswith("__saved_model_")}

    @property
    def init_ops(self) -> Sequence[str]:
        declared = _get(self.message, "signature_def", default={})
        if _INIT_SIGNATURE in declared:
            return [port.tensor for port in _ports(declared[_INIT_SIGNATURE]).outputs.values()]
        for key in MAIN_OP, "legacy_init_op":
            if names := self._collection(key, "node_list"):
                return names
        # A checkpoint does not hold local variables, such as the totals of a metric.
        return [*self._initializers("local_variables"), *self._collection("table_initializer", "node_list")]

    @property
    def variable_initializers(self) -> set[str]:
        by_name = (f"{node.name}/Assign" for node in self.graph.node_list if node.op in VARIABLES)
        return set(self._initializers("variables") or by_name)

    def _initializers(self, collection: str) -> list[str]:
        names = (_get(record, "initializer_name", default="") for record in self._variables(collection))
        return [name for name in names if name in self.graph.nodes]

    @property
    def saved_variables(self) -> dict[str, tuple[str, str]]:
        """For each global variable: its key in a checkpoint, and which part of that tensor it is, if not all."""
        saved = {}
        for record in self._variables("variables"):
            name, part = producer(_get(record, "variable_name", default="")), _get(record, "save_slice_info_def")
            saved[name] = (_get(part, "full_name", default=""), _spelt_part(part)) if part else (name, "")
        return saved

    def _variables(self, collection: str) -> list[Message]:
        return [decode_message("VariableDef", data) for data in self._collection(collection, "bytes_list")]

    @property
    def assets(self) -> dict[str, str]:
        """For each tensor that stands for an asset, the name of its file."""
        records = _get(self.message, "asset_file_def") or [
            decode_message("AssetFileDef", _get(packed, "value", default=b""))
            for packed in self._collection("saved_model_assets", "any_list")
        ]
        return {_get(r, "tensor_info", "name", default=""): _get(r, "filename", default="") for r in records}

    def _collection(self, key: str, kind: str) -> Sequence[Any]:
        return tuple(_get(_get(self.message, "collection_def", default={}).get(key), kind, "value", default=()))

    def endpoints(self, signature: str | Iterable[str] | None) -> list[Endpoint]:
        """The chosen signatures. Their names are prefixes if they are listed, or with "*" unless the default."""
        known = self.signatures
        default = next(iter(known)) if len(known) == 1 else DEFAULT_SIGNATURE
        if signature == EVERY_SIGNATURE and known:
            prefixes = {name: "" if name == default else f"{name}/" for name in known}
        elif signature is None or signature == EVERY_SIGNATURE:
            if default not in known:
                raise GraphError(f"the model has no default signature. {_choices(known)}")
            prefixes = {default: ""}
        else:
            prefixes = {signature: ""} if isinstance(signature, str) else {name: f"{name}/" for name in signature}
        for name in prefixes:
            if name not in known:
                raise GraphError(f"the model has no signature {name!r}.{did_you_mean(name, known)} {_choices(known)}")
        return [Endpoint(name, prefix, _get(self.message, "signature_def")[name]) for name, prefix in prefixes.items()]


def ports_of(endpoints: Iterable[Endpoint]) -> SignatureTensors:
    """The tensors of some signatures, by their public names."""
    each = [(endpoint.prefix, _ports(endpoint.declared)) for endpoint in endpoints]
    return SignatureTensors(
        {prefix + key: port for prefix, ports in each for key, port in ports.inputs.items()},
        {prefix + key: port for prefix, ports in each for key, port in ports.outputs.items()},
    )


def _spelt_part(part: Message) -> str:
    shape, starts, lengths = (_get(part, key, default=()) for key in ("full_shape", "var_offset", "var_shape"))
    extents = ":".join(f"{start},{length}" for start, length in zip(starts, lengths, strict=False))
    return " ".join([*map(str, shape), extents])


def _choices(signatures: Mapping[str, SignatureTensors]) -> str:
    if signatures:
        return f"Choose among {listed(list(signatures), 20)}."
    return (
        "It has none: name its outputs. If they are computed in a tf.function, export it again with "
        "tf.saved_model.save(model, folder, signatures=function.get_concrete_function(...))."
    )


def meta_graphs(message: Message, kind: str) -> list[MetaGraph]:
    return list(map(MetaGraph, _get(message, "meta_graphs", default=()) if kind == "saved_model" else [message]))


def pick_meta_graph(candidates: Sequence[MetaGraph], tags: str | Iterable[str] | None) -> MetaGraph:
    """The one with exactly these tags. By default the only one, the one for serving, or the one without tags."""
    if not candidates:
        raise GraphError("the model holds no graph")
    if tags is None and len(candidates) == 1:
        return candidates[0]
    wanted = {"serve"} if tags is None else {tags} if isinstance(tags, str) else set(tags)
    matches = [candidate for candidate in candidates if set(candidate.tags) == wanted]
    matches += [candidate for candidate in candidates if tags is None and not candidate.tags]
    if matches:
        return matches[0]
    choices = ", ".join(str(sorted(candidate.tags)) for candidate in candidates[:20])
    raise GraphError(f"the model has no meta graph with the tags {sorted(wanted)}. Choose among {choices}.")


def _ports(signature: Message) -> SignatureTensors:
    return SignatureTensors(
        _flatten(_get(signature, "inputs", default={})), _flatten(_get(signature, "outputs", default={}))
    )


def _flatten(infos: Mapping[str, Message]) -> dict[str, SignatureTensor]:
    """Sparse and other composite tensors become one port for each of their parts."""
    ports: dict[str, SignatureTensor] = {}
    for key in sorted(infos):
        info = infos[key]
        if sparse := _get(info, "coo_sparse"):
            ports |= {
                f"{key}/{part}": SignatureTensor(_get(sparse, f"{part}_tensor_name", default=""))
                for part in SPARSE_PARTS
            }
        elif parts := _get(info, "composite_tensor", "components"):
            ports |= _flatten({f"{key}/{index}": part for index, part in enumerate(parts)})
        else:
            dtype = _get(info, "dtype", default=DType.invalid)
            ports[key] = SignatureTensor(_get(info, "name", default=""), dtype, _get(info, "tensor_shape"))
    return ports
