"""Looking inside variants and resources, so that what they hold can be compared."""

import contextvars
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from graphdef.interp.dataset import Dataset
from graphdef.interp.kernels.iterators import Cursor
from graphdef.interp.kernels.optionals import Optional
from graphdef.interp.kernels.queues import Queue
from graphdef.interp.kernels.ragged_variants import RaggedValue
from graphdef.interp.kernels.serializing import SparsePart
from graphdef.interp.kernels.tables import Table
from graphdef.interp.kernels.tensor_arrays import Stack, TensorArray
from graphdef.interp.kernels.tensor_lists import TensorList
from graphdef.interp.steps import Run, current_run
from graphdef.interp.values import Holder, Variable
from graphdef.ir.dtypes import Array

_MOST_ELEMENTS = 1000


class Contents(dict[str, Any]):
    """Plain tensors by label. A variant or a resource is a string that describes it, and a label for each part.

    `cut_short` has the labels of datasets that go on past what was read, and `opaque` of what cannot be opened.
    `empty` has those of containers that hold nothing.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.cut_short: dict[str, int] = {}
        self.opaque: list[str] = []
        self.empty: list[str] = []
        self._allowance = _MOST_ELEMENTS
        for label, value in values.items():
            if holds_objects(value):
                contextvars.copy_context().run(self._open_in_a_run, label, value)

    def _open_in_a_run(self, label: str, value: Array) -> None:
        """A dataset calls its functions while it is read."""
        current_run.set(Run())
        self._allowance = _MOST_ELEMENTS  # The datasets within a dataset share it.
        with np.errstate(all="ignore"):
            self._open(label, value)

    def _open(self, label: str, value: Array | None) -> None:
        self[label] = value
        if value is None or not holds_objects(value):
            return
        self[label] = descriptions = np.empty(value.shape, object)
        for index in np.ndindex(value.shape):
            place = f"{label} at {list(index)}" if index else label
            description, parts = self._parts(place, value[index])
            descriptions[index] = description.encode()
            self.empty += [place] * (not any(part is not None and part.size for part in parts.values()))
            for name, part in parts.items():
                self._open(f"{place}, {name},", part)

    def _parts(self, label: str, item: object) -> tuple[str, dict[str, Array | None]]:
        match item:
            case Dataset():
                return self._read(label, "a dataset", item)
            case Cursor():
                return self._read(label, "an iterator", item.remaining())
            case TensorList():
                return f"a list of {item.items.size} {item.dtype}", _numbered("item", item.items)
            case Optional():
                return f"an optional of {len(item.values or ())} tensors", _numbered("tensor", item.values or ())
            case RaggedValue():
                splits = _numbered("row splits", item.nested_splits)
                return f"a ragged tensor of ragged rank {len(splits)}", {**splits, "values": item.values}
            case SparsePart():
                return "a part of a sparse tensor", {"tensor": item.tensor}
            case Variable():
                return "a variable", {"value": None if item.buffer is None else item.read().copy()}
            case Table():
                keys, values = item.export()
                order = sorted(range(len(keys)), key=keys.tolist().__getitem__)
                return f"a table of {len(keys)} entries", {"keys": keys[order], "values": values[order]}
            case Queue():
                return f"{'a closed' if item.is_closed else 'a'} queue of {len(item.elements)}", _flat(item.elements)
            case TensorArray():
                return f"an array of {item.size}", _numbered("item", map(item.values.get, range(item.size)))
            case Holder():
                return f"a {type(item).__name__} that holds {', '.join(sorted(item.parts())) or 'nothing'}", {
                    **item.parts()
                }
            case Stack():
                return f"a stack of {len(item.items or ())}", _numbered("item", item.items or ())
        self.opaque.append(label)
        return f"an opaque {type(item).__name__}", {}

    def _read(self, label: str, kind: str, elements: Iterable[Iterable[Array]]) -> tuple[str, dict[str, Array | None]]:
        most = self._allowance
        read = list(islice(elements, most + 1))
        self._allowance -= min(len(read), most)
        if len(read) <= most:
            return f"{kind} of {len(read)} elements", _flat(read)
        self.cut_short[label] = most
        return f"{kind} of more than {most} elements", _flat(read[:most])


def holds_objects(value: Any) -> bool:
    """Whether it is a tensor of variants or resources."""
    return value is not None and value.dtype.kind == "O" and value.size > 0 and not isinstance(value.flat[0], bytes)


def _numbered(name: str, parts: Iterable[Array | None]) -> dict[str, Array | None]:
    return {f"{name} {index}": part for index, part in enumerate(parts)}


def _flat(elements: Iterable[Iterable[Array]]) -> dict[str, Array | None]:
    return {
        f"element {index}" + f", component {position}" * bool(position): component
        for index, element in enumerate(elements)
        for position, component in enumerate(element)
    }
