"""Making ONNX's messages of a finished graph, and writing them."""

from __future__ import annotations

import os
from typing import Any, BinaryIO, NamedTuple

import attrs
import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.names import NameUniquer
from graphdef.parser.atomic import atomic_write
from graphdef.targets.onnx.element_types import onnx_package, type_code
from graphdef.targets.onnx.operations import OnnxOperation, OperationBlock, Result
from graphdef.targets.onnx.schemas import ML_DOMAIN, ML_OPSET, SMALL_CONSTANT, node_proto, tensor_proto, type_proto

# Protobuf reads no message of 2 GiB. Weights beyond this go to a second file, which leaves room for the nodes.
MOST_INLINE_BYTES = 2_000_000_000
_SMALLEST_EXTERNAL_BYTES = 1024
# A runtime can map a tensor into memory if it starts at a multiple of this.
_PAGE_BYTES = 4096


class Terminal(NamedTuple):
    """An input or an output of the model. A string stands for an unknown size, and None for an unknown rank."""

    name: str
    dims: list[int | str] | None
    is_nchw: bool = False
    is_optional: bool = False


@attrs.frozen
class OnnxModel:
    main: OperationBlock
    inputs: list[Terminal]
    outputs: list[Terminal]
    opset: int

    def operations(self) -> list[OnnxOperation]:
        return [operation for block in self.main.walk() for operation in block.operations]

    def read_ports(self) -> set[Result]:
        ports = {port for operation in self.operations() for port in operation.inputs if port}
        return ports.union(*[block.outputs for block in self.main.walk()])

    @property
    def needs_external_data(self) -> bool:
        arrays = [port.operation.array for port in self.read_ports()]
        return sum(array.nbytes for array in arrays if array is not None) > MOST_INLINE_BYTES

    def proto(self) -> Any:
        return _ProtoWriter(self).model()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file, and beside it `NAME.data` if the weights need that. Both are whole before either is moved."""
        with atomic_write(path) as file:
            if not self.needs_external_data:
                file.write(self.proto().SerializeToString())
                return
            location = f"{os.fspath(path)}.data"
            with atomic_write(location) as data:
                file.write(_ProtoWriter(self, data, os.path.basename(location)).model().SerializeToString())
                file.flush()


class _ProtoWriter:
    def __init__(self, model: OnnxModel, data: BinaryIO | None = None, location: str = "") -> None:
        self.source, self.data, self.location = model, data, location
        self.onnx = onnx_package()
        self.uniquer = NameUniquer(taken=[each.name for each in (*model.inputs, *model.outputs)])
        self.node_names = NameUniquer()
        self.names: dict[Result, str] = {}
        self.constants: list[Result] = []
        self.domains, self.read = {""}, model.read_ports()

    def model(self) -> Any:
        helper, source = self.onnx.helper, self.source
        graph = self._graph(source.main, source.inputs, source.outputs)
        versions = {"": source.opset, ML_DOMAIN: ML_OPSET}
        imports = [helper.make_opsetid(domain, versions.get(domain, 1)) for domain in sorted(self.domains)]
        model = helper.make_model(graph, opset_imports=imports, producer_name="graphdef")
        model.ir_version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
        for port in self.constants:
            model.graph.initializer.append(self._initializer(port))
        return model

    def _graph(
        self, block: OperationBlock, inputs: list[Terminal] | None = None, outputs: list[Terminal] | None = None
    ) -> Any:
        helper, own = self.onnx.helper, set(block.operations)
        if inputs is not None:
            self.names.update(zip(block.inputs, (each.name for each in inputs), strict=True))
        # Each output needs a name of its own, which a node of this very graph gives.
        names, copies = [], []
        for index, port in enumerate(block.outputs):
            names.append(self.uniquer.unique(port.operation.name) if outputs is None else outputs[index].name)
            if port.operation in own and port not in self.names:
                self.names[port] = names[-1]
            elif self.names.get(port) != names[-1]:
                copies.append((port, names[-1]))
        nodes, local = [], self._local_constants(block) if inputs is None else {}
        for operation in block.operations:
            taken = [local.get(port) or self._name(port) if port else "" for port in operation.inputs]
            given = [self._name(Result(operation, number)) for number in range(len(operation.results))]
            if operation.op in ("LSTM", "GRU") and Result(operation) not in self.read:
                given[0] = ""  # Then a runtime keeps only the last step's result.
            inner = {
                key: self._graph(each) for key, each in operation.attributes.items() if isinstance(each, OperationBlock)
            }
            nodes.append(node_proto(operation, taken, given, **inner))
            nodes[-1].name = self.node_names.unique(operation.name)
            self.domains.add(operation.domain)
        nodes += [helper.make_node("Identity", [self._name(port)], [name]) for port, name in copies]
        if inputs is not None and outputs is not None:
            taken = list(map(self._declared, block.inputs, inputs))
            return helper.make_graph(nodes, "main", taken, list(map(self._declared, block.outputs, outputs)))
        taken = [helper.make_value_info(self._name(port), type_proto(port.slot)) for port in block.inputs]
        types = [type_proto(port.slot._replace(shape=None)) for port in block.outputs]
        given = list(map(helper.make_value_info, names, types))
        constants = [tensor_proto(np.asarray(port.operation.array), name) for port, name in local.items()]
        return helper.make_graph(nodes, self.node_names.unique("block"), taken, given, constants)

    def _local_constants(self, block: OperationBlock) -> dict[Result, str]:
        """ONNX's shape inference sees the values of a block's own constants only, so it gets copies of small ones."""
        read = dict.fromkeys(port for operation in block.operations for port in operation.inputs if port)
        small = [port for port in read if (array := port.operation.array) is not None and array.size <= SMALL_CONSTANT]
        return {port: self.uniquer.unique(port.operation.name[-200:]) for port in small}

    def _declared(self, port: Result, terminal: Terminal) -> Any:
        helper, proto = self.onnx.helper, type_proto(port.slot._replace(shape=None), terminal.dims)
        return helper.make_value_info(
            terminal.name, helper.make_optional_type_proto(proto) if terminal.is_optional else proto
        )

    def _name(self, port: Result) -> str:
        if port not in self.names:
            self.names[port] = self.uniquer.unique(port.operation.name[-200:])
            if port.operation.array is not None:
                self.constants.append(port)
        return self.names[port]

    def _initializer(self, port: Result) -> Any:
        array: Array = np.asarray(port.operation.array)
        if self.data is None or array.dtype == object or array.nbytes < _SMALLEST_EXTERNAL_BYTES:
            return tensor_proto(array, self.names[port])
        tensor = self.onnx.TensorProto(name=self.names[port], dims=array.shape, data_type=type_code(port.slot.dtype))
        self.data.write(bytes(-self.data.tell() % _PAGE_BYTES))
        tensor.data_location = tensor.EXTERNAL
        for key, value in {"location": self.location, "offset": self.data.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return tensor
